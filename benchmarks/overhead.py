"""CPU a question through each interface, beside a bare LangGraph graph that makes the same calls.

Each side runs in a process of its own against a loopback provider. The CPU time of a run with a
few questions is taken from that of a long run, which leaves start-up out; start-up is shown too.
Both sides run at once on one core, so that other work slows them alike. Linux only.

    python -m benchmarks.overhead
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median_low

import aiohttp

from tests.provider import Provider

FEW, AT_ONCE = 16, 16
BARE, OURS = ["-m", "benchmarks.bare"], ["-m", "jh_graph"]
BATCH = ["batch", "{file}", "--output", "{file}.out.jsonl", "--concurrency", str(AT_ONCE)]
SERVE = ["serve", "--port", "{port}"]
INTERFACES = {
    "library, async": ([*BARE, "library", "{file}"], [*BARE, "library", "{file}", "--ours"]),
    "library, sync": ([*BARE, "sync", "{file}"], [*BARE, "sync", "{file}", "--ours"]),
    # Our commands tune the garbage collector, so the bare graph gets that tuning too.
    "command line": ([*BARE, *BATCH, "--tuned"], [*OURS, *BATCH]),
    "HTTP": ([*BARE, *SERVE, "--tuned"], [*OURS, *SERVE]),
}


async def post_all(port, questions):
    url = f"http://127.0.0.1:{port}/jekyll-hyde"
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=AT_ONCE), raise_for_status=True
    ) as http:
        for _ in range(600):
            try:
                await (await http.get(f"{url}/input_schema")).read()
                break
            except aiohttp.ClientConnectorError:
                await asyncio.sleep(0.1)

        async def post(question):
            await (await http.post(f"{url}/invoke", json={"input": question})).read()

        await asyncio.gather(*map(post, questions))


def cpu_seconds(provider, command, count, config=None, length=0, core=None):
    context = ("Some context. " * length)[:length]
    questions = [{"question": f"{context}What is {n} times 7?"} for n in range(count)]
    with tempfile.TemporaryDirectory() as folder, socket.socket() as spare:
        file = Path(folder, "questions.jsonl")
        file.write_text("".join(json.dumps(question) + "\n" for question in questions))
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
        spare.close()
        served = provider.served
        process = subprocess.Popen(
            [sys.executable, *(part.format(file=file, port=port) for part in command)],
            env={
                "PATH": os.environ["PATH"],
                "OPENAI_BASE_URL": provider.url,
                "OPENAI_API_KEY": "unused",
                **({"JH_CONFIG": str(config)} if config else {"JH_MODEL": "openai:gpt-4o-mini"}),
            },
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        if core is not None:
            os.sched_setaffinity(process.pid, {core})
        if "serve" in command:
            try:
                asyncio.run(post_all(port, questions))
            finally:
                process.terminate()
        _, _, usage = os.wait4(process.pid, 0)
    calls = provider.served - served
    if not (2 if config else 3) * count <= calls <= 3 * count:
        raise SystemExit(f"{command} made {calls} calls for {count} questions")
    return usage.ru_utime + usage.ru_stime


def side_by_side(commands, count):
    def run(command):
        with Provider(record=False) as provider:
            return cpu_seconds(provider, command, count, core=min(os.sched_getaffinity(0)))

    with ThreadPoolExecutor() as pool:
        return list(pool.map(run, commands))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("| Interface | Bare, ms | Ours, ms | Ratio | Start-up, bare and ours, s |")
    print("|---|---|---|---|---|")
    for name, commands in INTERFACES.items():
        runs = []
        for _ in range(args.repeats):
            starts, totals = (side_by_side(commands, n) for n in (FEW, FEW + args.questions))
            bare, ours = (
                1000 * (total - start) / args.questions
                for start, total in zip(starts, totals, strict=True)
            )
            runs.append((ours / bare, bare, ours, *starts))
        ratio, bare, ours, bare_start, start = median_low(runs)
        print(
            f"| {name} | {bare:.1f} | {ours:.1f} | {ratio:.2f}x "
            f"({min(runs)[0]:.2f} to {max(runs)[0]:.2f}) | {bare_start:.1f}, {start:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
