"""Run `jh-graph` in a process of its own against a loopback provider, and measure it (POSIX)."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

from tests.sums import MODEL


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def model_flags(provider):
    return ["--model", MODEL, "--base-url", provider.url]


def start(*args):
    """With none of the caller's keys, JH_* settings or tracing."""
    outside = ("JH_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(outside)}
    return subprocess.Popen(
        [sys.executable, "-m", "jh_graph", *map(str, args)], env=env, stdout=subprocess.DEVNULL
    )


def measure(*args):
    started = time.monotonic()
    process = start(*args)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"jh-graph {args[0]} ended with status {process.returncode}.")
    peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Measured(time.monotonic() - started, used.ru_utime + used.ru_stime, peak)
