"""Start LangGraph servers, PostgreSQL and Redis on free loopback ports, in a scratch folder."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
KEY = "deployment-test-key"
MODEL_KEY = "sk-test-0123456789abcdef"


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path

    def kill(self):
        """kill -9, for the launcher and the server that it started."""
        os.killpg(self.process.pid, signal.SIGKILL)


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.1)


@contextmanager
def dev_server(folder, provider, **variables):
    port = _free_port()
    command = [_program("langgraph"), "dev", "--no-browser", "--no-reload"]
    with _server(command, port, folder, _environment(provider, **variables), "/ok") as server:
        yield server


@contextmanager
def aegra_workers(folder, provider, count, **variables):
    with _postgres() as database, _redis(folder) as redis, ExitStack() as running:
        environment = _environment(
            provider,
            DATABASE_URL=database,
            REDIS_URL=redis,
            REDIS_BROKER_ENABLED="true",
            **variables,
        )
        command = [_program("aegra"), "serve"]
        # One after the other, since the first creates the tables.
        yield [
            running.enter_context(_server(command, _free_port(), folder, environment, "/health"))
            for _ in range(count)
        ]


def _environment(provider, **variables):
    """Built from nothing, so that no key, tracing target or proxy of the developer gets in."""
    return {
        "PATH": os.environ["PATH"],
        "JH_MODEL": "openai:gpt-4o-mini",
        "OPENAI_BASE_URL": provider.url,
        "OPENAI_API_KEY": MODEL_KEY,
        "LANGGRAPH_CLI_NO_ANALYTICS": "1",
        "LANGGRAPH_NO_VERSION_CHECK": "true",
        "LANGSMITH_TRACING": "false",
        **variables,
    }


@contextmanager
def _server(command, port, folder, environment, health_path):
    # A copy keeps the engines' state out of the checkout, and its .env out of the engines.
    shutil.copytree(ROOT / "graphs", folder / "graphs", dirs_exist_ok=True)
    for name in ("langgraph.json", "aegra.json"):
        shutil.copy(ROOT / name, folder)
    url, log = f"http://127.0.0.1:{port}", folder / f"server-{port}.log"

    def healthy():
        with suppress(httpx.TransportError):
            return httpx.get(url + health_path, trust_env=False).is_success

    address = ["--host", "127.0.0.1", "--port", str(port)]
    with _running([*command, *address], log, healthy, cwd=folder, env=environment) as process:
        yield Server(url, process, log)


@contextmanager
def _postgres():
    # PostgreSQL refuses to run as root, and pytest's folders are closed to other users.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)
        data, port, log = Path(folder, "data"), str(_free_port()), Path(folder, "log")
        initdb = [_program("initdb"), data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=folder, **user)
        address = ["-h", "127.0.0.1", "-p", port]

        def ready():
            return subprocess.run([_program("pg_isready"), "-q", *address]).returncode == 0

        command = [_program("postgres"), "-D", data, "-k", "", *address]
        with _running(command, log, ready, cwd=folder, **user):
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"


@contextmanager
def _redis(folder):
    port, log = str(_free_port()), folder / "redis.log"
    command = [_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with _running(command, log, lambda: "Ready to accept" in log.read_text(), cwd=folder):
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def _running(command, log, ready, **options):
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        wait_until(lambda: process.poll() is not None or ready(), f"{command[0]} (see {log})")
        assert process.poll() is None, log.read_text()[-4000:]
        yield process
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [Path(sys.executable).parent, os.environ["PATH"], *debian]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert found, f"{name} is not installed. See docs/deployment.md."
    return found


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
