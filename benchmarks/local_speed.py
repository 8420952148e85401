"""Generation speed of the embedded model, as a ratio to a `llama-server` on the same file.

python benchmarks/local_speed.py path/to/llama-server [--model local] [--rounds 5]
"""

import argparse
import secrets
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import openai

from jh_graph.models.local import CALLS_AT_ONCE, CONTEXT_TOKENS, Endpoint, start
from jh_graph.models.weights import fetch, source_of

TARGET = 0.8


def client(endpoint: Endpoint) -> openai.OpenAI:
    return openai.OpenAI(base_url=endpoint.base_url, api_key=endpoint.api_key, max_retries=0)


@contextmanager
def llama_server(binary: Path, model: Path) -> Iterator[Endpoint]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    endpoint = Endpoint(f"http://127.0.0.1:{port}/v1", secrets.token_hex(), "any")
    command = [binary, "-m", model, "--host", "127.0.0.1", "--port", port, "--offline"]
    command += ["--api-key", endpoint.api_key, "-np", CALLS_AT_ONCE]
    command += ["-c", CALLS_AT_ONCE * CONTEXT_TOKENS]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                try:
                    generate(endpoint, "Hello", 1)
                    break
                except (openai.APIConnectionError, openai.InternalServerError):
                    time.sleep(0.2)
            else:
                raise SystemExit(f"{binary} exited with status {process.returncode}.")
            yield endpoint
        finally:
            process.terminate()


def generate(endpoint: Endpoint, prompt: str, tokens: int) -> tuple[int, int]:
    """Prompt tokens that were computed, and tokens generated."""
    usage = (
        client(endpoint)
        .chat.completions.create(
            model=endpoint.model,
            messages=[{"role": "user", "content": prompt}],
            temperature=0,
            max_completion_tokens=tokens,
            extra_body={"ignore_eos": True},
        )
        .usage
    )
    return usage.prompt_tokens - usage.prompt_tokens_details.cached_tokens, usage.completion_tokens


def generation_speed(endpoint: Endpoint, calls: int) -> float:
    def all_at_once(tokens: int) -> int:
        with ThreadPoolExecutor(calls) as pool:
            replies = pool.map(lambda _: generate(endpoint, "Tell a story.", tokens), range(calls))
            return sum(generated for _, generated in replies)

    all_at_once(1)  # The prompt is then cached, so only generation is timed.
    began = time.perf_counter()
    return all_at_once(64) / (time.perf_counter() - began)


def prompt_speed(endpoint: Endpoint) -> float:
    began = time.perf_counter()
    computed, _ = generate(endpoint, secrets.token_hex(4) + " one more line" * 50, 1)
    return computed / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_server", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    measures = {
        "generation, one call": lambda each: generation_speed(each, 1),
        f"generation, {CALLS_AT_ONCE} calls": lambda each: generation_speed(each, CALLS_AT_ONCE),
        "prompt": prompt_speed,
    }
    ours = start(args.model)
    print(f"Median tokens a second of {args.rounds} rounds. Target for generation: {TARGET}.")
    with llama_server(args.llama_server.resolve(), fetch(source_of(args.model))) as theirs:
        for name, measure in measures.items():
            # In turns, so that other load on the machine falls on both.
            rounds = [(measure(ours), measure(theirs)) for _ in range(args.rounds)]
            embedded, native = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{name}: ours {embedded:.1f}, llama-server {native:.1f}, {embedded / native:.2f}x"
            )


if __name__ == "__main__":
    main()
