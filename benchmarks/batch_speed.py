"""`jh-graph batch` beside the time that latency alone needs: `python -m benchmarks.batch_speed`.

The provider is simulated, in another process than the command. The solvers differ on a quarter
of the questions, which the judge settles in one attempt.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.commands import measure, model_flags
from tests.provider import Provider
from tests.sums import adder, read_rows, solver, write_sums

TARGET = 1.2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=2048)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--latency", type=float, default=0.5)
    args = parser.parse_args()
    answer, arrivals = adder(in_role=solver(None)), []

    def respond(request):
        arrivals.append(time.monotonic())
        return answer(request)

    with (
        tempfile.TemporaryDirectory() as folder,
        Provider(respond, args.latency, record=False) as provider,
    ):
        questions, out = (
            write_sums(Path(folder, "q.jsonl"), args.questions),
            Path(folder, "a.jsonl"),
        )
        flags = ["--output", out, "--concurrency", args.concurrency, *model_flags(provider)]
        took = measure("batch", questions, *flags)
        working = time.monotonic() - arrivals[0]
        rows = read_rows(out)
    assert [row["answer"] for row in rows] == [row["input_answer"] for row in rows]
    # The persona, then both solvers at once, then each judge attempt with both orders at once.
    floor = sum(2 + len(row["rounds"]) for row in rows) * args.latency / args.concurrency
    print(f"{len(rows):,} questions, {len(arrivals):,} calls; latency alone needs {floor:.1f} s")
    print(
        f"whole command:       {took.seconds:.1f} s, {took.seconds / floor:.2f}x (target {TARGET}x)"
    )
    print(f"from the first call: {working:.1f} s, {working / floor:.2f}x")
    print(f"CPU: {took.cpu_seconds:.1f} s; peak memory: {took.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
