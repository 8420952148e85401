"""Our CPU time for each job through each interface, and the wait for a row of labels.

    python -m benchmarks.jobs

The provider is simulated, and its solvers agree. A small row has 60 characters and a large one
100,000. Start-up is left out, as in `benchmarks.overhead`.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from langchain_openai import ChatOpenAI

from benchmarks.commands import forget_outside_settings
from benchmarks.overhead import BARE, BATCH, FEW, OURS, SERVE, cpu_seconds
from jh_graph import create_jekyll_hyde
from jh_graph.graph.settings import Settings
from tests.provider import Provider, Say, script

MODEL = "openai:mine"
LABELS = [f"label_{n}" for n in range(12)]
RECORD = {f"field_{n}": "some text" for n in range(20)}
SCHEMA = {"type": "object", "properties": {name: {"type": "string"} for name in RECORD}}
TOOLS = [{"name": f"tool_{n}", "description": "A tool.", "parameters": SCHEMA} for n in range(8)]
LABELLING = f'instructions = "Sort the message."\nlabels = {json.dumps(LABELS)}\n'
TUNED = f"""{LABELLING}solvers = ["openai:a", "openai:b"]
[policy]
tuned_for = "DIGEST"
min_confidence = 0.5
stages = [{{weights = [1, 1], logprob_weights = [0.5, 0.5]}}]
"""
# By name: the config, and what the solvers say.
JOBS = {
    "a question": ("", "Six sevens make 42.\nFinal answer: 42"),
    "labels": (LABELLING, LABELS[0]),
    "a record of 20 fields": (f"schema = '{json.dumps(SCHEMA)}'", json.dumps(RECORD)),
    "a call to one of 8 tools": (
        f"tools = '{json.dumps(TOOLS)}'",
        Say(None, calls=[("tool_1", RECORD)]),
    ),
    "prose": ('answer_format = "prose"', "It is 42, as six sevens make that. " * 30),
    "labels, with a tuned config": (TUNED, Say(LABELS[0], logprob=-0.01)),
}
INTERFACES = ([*BARE, "library", "{file}", "--ours"], [*OURS, *BATCH], [*OURS, *SERVE])
SIZES = {"small": 60, "large": 100_000}


def write_config(folder, text):
    path = Path(folder, "job.toml")
    path.write_text(f'model = "{MODEL}"\n{text}')
    digest = Settings.check(config=path).tuning_digest
    path.write_text(path.read_text().replace("DIGEST", digest))
    return path


def cpu_table(rows):
    print("| Job | Row | Library, ms | Command line, ms | HTTP, ms |")
    print("|---|---|---|---|---|")
    for name, (text, reply) in JOBS.items():
        with (
            tempfile.TemporaryDirectory() as folder,
            Provider(script(neutral=reply, in_role=reply), record=False) as provider,
        ):
            config = write_config(folder, text)
            start_up = [cpu_seconds(provider, c, FEW, config) for c in INTERFACES]
            for size, length in SIZES.items():
                spent = (cpu_seconds(provider, c, FEW + rows, config, length) for c in INTERFACES)
                each = (1000 * (a - b) / rows for a, b in zip(spent, start_up, strict=True))
                print(f"| {name} | {size} | {' | '.join(f'{ms:.1f}' for ms in each)} |", flush=True)


async def label_latency(rows, seconds_a_call):
    reply = LABELS[0]
    with Provider(script(neutral=reply, in_role=reply), seconds_a_call, record=False) as provider:
        os.environ.update(OPENAI_BASE_URL=provider.url, OPENAI_API_KEY="unused")
        plain = ChatOpenAI(model="mine")
        graph = create_jekyll_hyde(MODEL, instructions="Sort the message.", labels=LABELS)
        waits = {"plain": [], "ours": []}
        for n in range(rows):
            for name, runnable in (("plain", plain), ("ours", graph)):
                started = time.perf_counter()
                await runnable.ainvoke(f"Message {n}")
                waits[name].append(time.perf_counter() - started)
        await plain.root_async_client.close()
    plain, ours = median(waits["plain"]), median(waits["ours"])
    print(f"A row of labels: {ours:.3f} s, and one plain call {plain:.3f} s ({ours / plain:.2f}x).")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--only", choices=("cpu", "latency"))
    args = parser.parse_args()
    forget_outside_settings()
    if args.only != "cpu":
        asyncio.run(label_latency(30, 0.3))
    if args.only != "latency":
        cpu_table(args.rows)


if __name__ == "__main__":
    main()
