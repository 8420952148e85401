import os
import subprocess
import sys

import pytest

from tests.provider import Provider

_OUTSIDE_SETTINGS = ("JH_", "OPENAI_", "ANTHROPIC_", "OLLAMA_", "LANGSMITH_", "LANGCHAIN_")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """No test sees the developer's keys, models or tracing."""
    for name in list(os.environ):
        if name.startswith(_OUTSIDE_SETTINGS):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture
def provider(monkeypatch, _own_environment):
    """A loopback provider, which every `openai:`, `anthropic:` and `ollama:` model reaches."""
    with Provider() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", running.origin)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789abcdef")
        monkeypatch.setenv("OLLAMA_HOST", running.origin)
        yield running


@pytest.fixture
def cli(capsys):
    """Run `jh-graph` in this process, which spares each test the seconds that imports take."""

    def run(*args):
        from jh_graph.cli import main

        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        return subprocess.CompletedProcess(args, status, *capsys.readouterr())

    return run


@pytest.fixture
def command():
    """The start of a `jh-graph` command line, for tests that need a real process."""
    return [sys.executable, "-m", "jh_graph"]
