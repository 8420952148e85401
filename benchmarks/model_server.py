"""Serve the embedded model's weights for long benchmark runs, on the OpenAI protocol.

With many calls at once it is several times as fast as llama.cpp on a CPU. It needs an
environment of its own, and listens on loopback only, without a key:

    pip install openvino-genai aiohttp && pip uninstall -y openvino-telemetry
    python benchmarks/model_server.py MODEL.gguf WORK_FOLDER --port 8089
"""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openvino_genai as genai
from aiohttp import web
from batch_engine import Job, prepare, serve

CONTEXT_TOKENS = 8192
DEFAULT_REPLY_TOKENS = 512


class Worker:
    """An engine in a process of its own, and the calls that it owes."""

    def __init__(self, *engine_args) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        context.Process(target=serve, args=(far_end, *engine_args), daemon=True).start()
        # A full pipe must not block the loop that takes the engine's replies.
        self._sender = ThreadPoolExecutor(1)
        self._replies: dict[int, asyncio.Future[Job]] = {}
        self.prompts: Counter[tuple[int, ...]] = Counter()
        asyncio.get_running_loop().add_reader(self._pipe, self._receive)

    async def run(self, job: Job) -> Job:
        reply = self._replies[job.id] = asyncio.get_running_loop().create_future()
        self.prompts[job.prompt] += 1
        self._sender.submit(self._pipe.send, job)
        return await reply

    def _receive(self) -> None:
        try:
            job = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise SystemExit("An engine has stopped.") from None
        self.prompts -= Counter([job.prompt])
        if not (reply := self._replies.pop(job.id)).cancelled():
            reply.set_result(job)


def job_of(body: dict, number: int, tokenizer: genai.Tokenizer) -> Job:
    if body.get("stream") or body.get("logprobs") or body.get("n") not in (None, 1):
        raise ValueError("stream, logprobs and n are not supported.")
    messages = [{"role": each["role"], "content": each["content"]} for each in body["messages"]]
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True)
    prompt = tokenizer.encode(text, add_special_tokens=False).input_ids.data[0].tolist()
    if len(prompt) >= CONTEXT_TOKENS:
        raise ValueError(f"The maximum context length is {CONTEXT_TOKENS} tokens.")
    cap = body.get("max_completion_tokens") or body.get("max_tokens") or DEFAULT_REPLY_TOKENS
    stop = body.get("stop") or []
    schema = (body.get("response_format") or {}).get("json_schema")
    return Job(
        id=number,
        prompt=tuple(prompt),
        max_tokens=min(int(cap), CONTEXT_TOKENS - len(prompt)),
        temperature=float(body.get("temperature", 1)),
        stops=[stop] if isinstance(stop, str) else [str(each) for each in stop],
        json_schema=json.dumps(schema["schema"]) if schema else None,
    )


def completion_of(job: Job, model: str, tokenizer: genai.Tokenizer) -> dict:
    text = tokenizer.decode(job.tokens) if job.tokens else ""
    for stop in job.stops:
        text = text.partition(stop)[0]
    message = {"role": "assistant", "content": text}
    return {
        "id": f"chatcmpl-{job.id}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": job.finish_reason}],
        "usage": {
            "prompt_tokens": len(job.prompt),
            "completion_tokens": len(job.tokens),
            "total_tokens": len(job.prompt) + len(job.tokens),
        },
    }


def failure(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message}}, status=status)


async def create_app(args: argparse.Namespace) -> web.Application:
    workers = [
        Worker(args.gguf, args.folder, args.threads, args.cache_gb) for _ in range(args.engines)
    ]
    tokenizer = genai.Tokenizer(args.gguf)
    numbers = itertools.count()

    async def complete(request: web.Request) -> web.Response:
        try:
            body = await request.json()
            job = job_of(body, next(numbers), tokenizer)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            return failure(400, repr(error))
        # The engine that holds this prompt already, or else the least busy.
        worker = min(workers, key=lambda w: (job.prompt not in w.prompts, w.prompts.total()))
        job = await worker.run(job)
        if job.error:
            return failure(500, job.error)
        return web.json_response(completion_of(job, body.get("model", "local"), tokenizer))

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path, help="a Q4_0 or Q8_0 file")
    parser.add_argument("folder", type=Path, help="this file's OpenVINO form; made if missing")
    parser.add_argument("--port", type=int, default=8089)
    # Threads of one engine wait for each other, so they stall when a core is busy elsewhere.
    parser.add_argument("--engines", type=int, default=os.cpu_count())
    parser.add_argument("--threads", type=int, default=1, help="of each engine")
    parser.add_argument("--cache-gb", type=int, default=3, help="of each engine")
    args = parser.parse_args()
    if not args.folder.exists():
        prepare(args.gguf, args.folder)
    web.run_app(
        create_app(args), host="127.0.0.1", port=args.port, backlog=1024, shutdown_timeout=0.1
    )


if __name__ == "__main__":
    main()
