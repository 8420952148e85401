"""A model provider on loopback, driven by a function, for tests and benchmarks.

It speaks the chat protocols of OpenAI, Anthropic and Ollama. Run `python -m tests.provider` for
one in a process of its own.
"""

import argparse
import asyncio
import json
import re
import threading
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Say:
    """A reply, with the ways in which one can go wrong."""

    text: str | None = ""
    finish: str = "stop"
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0
    usage: bool = True
    raw: str | None = None  # Sent as the whole body.
    drop: bool = False  # Close the connection in the middle of the body.
    calls: list = field(default_factory=list)  # Tool calls, as (name, arguments).
    logprob: float | None = None  # Of the whole text, as one token.
    end_logprob: float | None = None  # Of the empty token with which llama.cpp ends a reply.


class Request:
    def __init__(self, body, headers):
        self.body, self.headers = body, headers
        turns = body["messages"] if "messages" in body else map(_as_turn, body["input"])
        self.messages = [{**m, "content": _text(m.get("content"))} for m in turns]
        if body.get("system"):
            self.messages.insert(0, {"role": "system", "content": _text(body["system"])})
        self.text = self.messages[-1]["content"]
        # Without the paragraph that asks for a last line with the answer.
        self.question = re.sub(r"\n\n[^\n]*Final answer:[^\n]*$", "", self.text)
        self.system = self.messages[0]["content"] if self.messages[0]["role"] == "system" else ""
        self.model = body["model"]
        self.temperature = body.get("options", body).get("temperature")
        self.role = self._role()

    def _role(self):
        if "'s explanation:" in self.text or ", part 1:" in self.text:
            return "score" if "]] score:" in self.text else "judge"
        if '{"job' in self.text:
            return "personas" if '{"jobs"' in self.text else "persona"
        if self.text.startswith("That reply can't be used"):
            return "correction"
        if re.search(r"\nTherefore, [^\n]* is$", self.text):
            return "extraction"
        return "in_role" if self.system.startswith(("You are a ", "Your task")) else "neutral"

    @property
    def labels(self):
        return list(dict.fromkeys(re.findall(r"\[\[\w+\]\]", self.text)))

    @property
    def answers(self):
        """The two answers that a judge is shown, in order."""
        return re.findall(r"'s answer: (.*)", self.text)[-2:]


def _as_turn(item):
    """An input item of OpenAI's Responses API, as a chat message."""
    if item.get("type") == "function_call_output":
        return {"role": "tool", "content": item["output"]}
    return {"role": "assistant", **item}


def _text(content):
    return (
        content if isinstance(content, str) else "".join(b.get("text", "") for b in content or ())
    )


def prefer(answer):
    """A judge with no position bias, which picks `answer` wherever it stands."""

    def judge(request):
        second = request.answers[1] == answer
        if request.role == "score":
            return f"[[FIRST]] score: {3 if second else 9}\n[[SECOND]] score: {9 if second else 3}"
        return f"I worked it out. {request.labels[second]}"

    return judge


def always_first(request):
    return f"The first reads better. {request.labels[0]}"


def repeat_solution(request):
    """An extraction that gives the last word of the solution."""
    return request.text.rsplit("\n", 1)[0].split()[-1]


def script(**replies):
    """Replies by role; each is a string, a Say, or a function from the request to one."""
    replies = {
        "persona": '{"job": "Mathematician"}',
        "personas": json.dumps({"jobs": [f"Expert {letter}" for letter in "BCDEFGHI"]}),
        "neutral": "6 times 7 is 42. The answer is 42.",
        "in_role": "Six sevens make 42. The answer is 42.",
        "extraction": repeat_solution,
        "correction": "I can't do better.",
        "judge": prefer("42"),
        "score": prefer("42"),
        **replies,
    }

    def respond(request):
        reply = replies[request.role]
        return reply(request) if callable(reply) else reply

    return respond


def in_turn(*replies):
    """Each reply once, and then the last one for ever."""
    queue = list(replies)
    return lambda request: queue.pop(0) if len(queue) > 1 else queue[0]


def count_tokens(text):
    return (len(text) + 3) // 4


class Provider:
    """Use as a context manager. Set `respond` to a function from a Request to a reply."""

    def __init__(self, respond=None, latency=0.0, port=0, record=True):
        self.respond, self.latency = respond or script(), latency
        self.requests, self.in_flight, self.most_in_flight, self.served = [], 0, 0, 0
        self._port, self._record = port, record

    def play(self, **replies):
        self.respond = script(**replies)

    def asked(self, role):
        return [request for request in self.requests if request.role == role]

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        for path in _BODIES:
            app.router.add_post(path, self._handle)
        app.router.add_get("/served", self._served)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=2048).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.origin}/v1"

    async def _served(self, _):
        return web.json_response(self.served)

    async def _handle(self, http):
        request = Request(await http.json(), http.headers)
        if self._record:
            self.requests.append(request)
        self.served += 1
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            say = self.respond(request)
            say = Say(say) if isinstance(say, str) else say
            await asyncio.sleep(self.latency + say.delay)
        finally:
            self.in_flight -= 1
        if say.status != 200:
            error = {"error": {"message": say.text or "failed", "type": "error"}}
            return web.json_response(error, status=say.status, headers=say.headers)
        prompt = "".join(message["content"] for message in request.messages)
        tokens = count_tokens(prompt), count_tokens(say.text or "")
        body = json.dumps(_BODIES[http.path](request, say, *tokens)) if say.raw is None else say.raw
        if not say.drop:
            return web.Response(text=body, content_type="application/json")
        response = web.StreamResponse(headers={"Content-Length": str(len(body))})
        await response.prepare(http)
        await response.write(body[: len(body) // 2].encode())
        http.transport.abort()
        return response


def _openai(request, say, sent, written):
    choice = {"message": {"role": "assistant", "content": say.text}, "finish_reason": say.finish}
    if say.calls:
        choice["finish_reason"] = "tool_calls"
        choice["message"]["tool_calls"] = [
            {
                "id": f"call_{n}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for n, (name, arguments) in enumerate(say.calls)
        ]
    if say.logprob is not None and request.body.get("logprobs"):
        token = {"token": say.text, "logprob": say.logprob, "bytes": None, "top_logprobs": []}
        end = [] if say.end_logprob is None else [token | {"token": "", "logprob": say.end_logprob}]
        choice["logprobs"] = {"content": [token, *end]}
    usage = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": request.model,
        "choices": [{"index": n, **choice} for n in range(request.body.get("n") or 1)],
        **({"usage": usage} if say.usage else {}),
    }


def _responses(request, say, sent, written):
    text = {"type": "output_text", "text": say.text, "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    calls = [
        {
            "type": "function_call",
            "call_id": f"call_{n}",
            "name": name,
            "arguments": json.dumps(args),
        }
        for n, (name, args) in enumerate(say.calls)
    ]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 0,
        "model": request.model,
        "status": "completed",
        "output": [{"status": "completed", **item} for item in calls or [message]],
        "usage": {"input_tokens": sent, "output_tokens": written, "total_tokens": sent + written},
    }


def _anthropic(request, say, sent, written):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": [
            {"type": "thinking", "thinking": "Maybe the answer is 41.", "signature": "s"},
            {"type": "text", "text": say.text},
        ],
        "stop_reason": {"stop": "end_turn", "length": "max_tokens"}.get(say.finish, say.finish),
        "usage": {"input_tokens": sent, "output_tokens": written},
    }


def _ollama(request, say, sent, written):
    return {
        "model": request.model,
        "message": {"role": "assistant", "content": say.text},
        "done": True,
        "done_reason": say.finish,
        "prompt_eval_count": sent,
        "eval_count": written,
    }


_BODIES = {
    "/v1/chat/completions": _openai,
    "/v1/responses": _responses,
    "/v1/messages": _anthropic,
    "/api/chat": _ollama,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Print a base URL, then serve until stopped.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0)
    args = parser.parse_args()
    with Provider(latency=args.latency, port=args.port, record=False) as provider:
        print(provider.url, flush=True)
        threading.Event().wait()
