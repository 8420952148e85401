"""Time and peak memory of a run, a resume and a report: `python -m benchmarks.scale`.

`jh-graph eval` with its three default methods, against a simulated provider with no latency.
The solvers differ on a quarter of the questions. The resume finds everything done, and like the
run it ends with the report.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.commands import measure, model_flags
from tests.provider import Provider
from tests.sums import adder, solver, write_sums


def steps(size):
    with (
        tempfile.TemporaryDirectory() as folder,
        Provider(adder(in_role=solver(None)), record=False) as provider,
    ):
        questions, run = write_sums(Path(folder, "q.jsonl"), size), Path(folder, "run")
        command = ["eval", questions, "--output", run, "--concurrency", 32, *model_flags(provider)]
        yield "run", measure(*command)
        paid = provider.served
        yield "resume", measure(*command)
        yield "report", measure("report", run)
        assert provider.served == paid
        print(
            f"{size:,}: {paid:,} calls, {(run / 'run.sqlite').stat().st_size / 2**20:.0f} MB stored"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=(2_000, 20_000))
    small, large = parser.parse_args().sizes
    found = {}
    for size in (small, large):
        for step, took in steps(size):
            found[step, size] = took
            print(
                f"{size:,} {step}: {took.seconds:.1f} s, {took.cpu_seconds:.1f} s of CPU, "
                f"{took.peak_mb:.0f} MB",
                flush=True,
            )
    for step in ("run", "resume", "report"):
        a, b = found[step, small], found[step, large]
        print(
            f"{step}, for {large / small:g}x the questions: {b.seconds / a.seconds:.1f}x the time, "
            f"{b.cpu_seconds / a.cpu_seconds:.1f}x the CPU, {b.peak_mb / a.peak_mb:.1f}x the memory"
        )


if __name__ == "__main__":
    main()
