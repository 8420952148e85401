"""The graphs on real engines. Not in the normal suite: docs/deployment.md has the commands."""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter

import httpx
import pytest
from langgraph_sdk import get_sync_client

from jh_graph import Result
from tests.deployment.engines import KEY, MODEL_KEY, ROOT, aegra_workers, dev_server, wait_until
from tests.provider import Provider, Say, always_first, script

QUESTION = {"question": "What is 6 times 7?"}
WRONG = "The answer is 41."
ATTEMPTS = 30  # More steps than the limit of 25 that some call paths set.


@pytest.fixture(scope="module")
def shared_provider():
    with Provider() as running:
        yield running


@pytest.fixture
def provider(shared_provider):
    shared_provider.play()
    shared_provider.requests.clear()
    return shared_provider


@pytest.fixture(scope="module", params=["langgraph_dev", "aegra"])
def server(request, shared_provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    variables = {"JH_METHOD": "base", "JH_MAX_ATTEMPTS": str(ATTEMPTS), "JH_API_KEY": KEY}
    if request.param == "aegra":
        with aegra_workers(folder, shared_provider, 1, **variables) as (worker,):
            yield worker
    else:
        with dev_server(folder, shared_provider, **variables) as running:
            yield running


@pytest.fixture
def client(server):
    with get_sync_client(url=server.url, api_key=KEY) as connected:
        yield connected


def ask(client, question, thread_id=None, graph="jekyll_hyde"):
    return client.runs.wait(thread_id, graph, input=question, raise_error=False)


@pytest.mark.parametrize(("graph", "calls"), [("jekyll_hyde", 3), ("panel", 3), ("configured", 1)])
def test_each_graph_answers(client, provider, graph, calls):
    result = ask(client, QUESTION, graph=graph)
    assert result.keys() == Result.__annotations__.keys(), result
    assert result["answer"] == "42"
    assert result["usage"]["calls"] == len(provider.requests) == calls
    assert result["usage"]["cost"] > 0


def test_schemas_and_drawing(client):
    assistant = client.assistants.search(graph_id="jekyll_hyde")[0]["assistant_id"]
    schemas = client.assistants.get_schemas(assistant)
    assert {"question", "messages"} <= schemas["input_schema"]["properties"].keys()
    assert schemas["output_schema"]["properties"].keys() == Result.__annotations__.keys()
    assert "judge" in [node["id"] for node in client.assistants.get_graph(assistant)["nodes"]]


def test_steps_are_streamed(client, provider):
    provider.play(in_role=WRONG)
    parts = client.runs.stream(None, "jekyll_hyde", input=QUESTION, stream_mode="updates")
    steps = [step for part in parts if part.event == "updates" for step in part.data]
    assert steps[-3:] == ["extract_answers", "judge", "finish"]


def test_a_long_judge_loop_meets_no_step_limit(client, provider):
    provider.play(in_role=WRONG, judge=always_first)
    result = ask(client, QUESTION)
    assert (result["status"], len(result["rounds"])) == ("cant_answer", ATTEMPTS)


def test_a_reused_thread_starts_clean(client, provider):
    thread_id = client.threads.create()["thread_id"]
    provider.play(in_role=WRONG)
    assert ask(client, {**QUESTION, "persona": "Pirate"}, thread_id)["decided_by"] == "judge"
    provider.play()
    second = ask(client, {"messages": [{"role": "user", "content": "Six sevens?"}]}, thread_id)
    assert (second["persona"], second["rounds"]) == ("Mathematician", [])
    assert second["usage"]["calls"] == 3
    assert provider.requests[-1].text == (
        "Six sevens?\n\n"
        'Explain, then end with "Final answer:" and only the answer (numbers in plain digits).'
    )


@pytest.mark.parametrize(
    ("bad", "cause"),
    [({"question": " "}, "blank"), ({"qestion": "Why?"}, "qestion"), ({"question": 7}, "string")],
)
def test_bad_input_is_an_error_and_never_the_last_answer(client, provider, bad, cause):
    thread_id = client.threads.create()["thread_id"]
    ask(client, QUESTION, thread_id)
    result = ask(client, bad, thread_id)
    assert "answer" not in result
    assert cause in result["__error__"]["message"]
    assert len(provider.requests) == 3


def test_a_provider_failure_is_an_error_without_the_key(server, client, provider):
    provider.play(neutral=Say(f"Wrong key {MODEL_KEY}", status=401))
    result = ask(client, QUESTION)
    assert list(result) == ["__error__"]
    assert MODEL_KEY not in json.dumps(result) + server.log.read_text()


def test_a_failed_run_resumes_from_its_last_step(client, provider):
    thread_id = client.threads.create()["thread_id"]
    provider.play(in_role=WRONG, judge=Say(status=400))
    assert "__error__" in ask(client, QUESTION, thread_id)
    provider.play()
    checkpoint = client.threads.get_state(thread_id)["checkpoint"]
    assert client.runs.wait(thread_id, "jekyll_hyde", checkpoint=checkpoint)["answer"] == "42"
    assert len(provider.asked("neutral")) == len(provider.asked("in_role")) == 1


@pytest.mark.parametrize("headers", [{}, {"x-api-key": "wrong"}, {"x-auth-scheme": "langsmith"}])
def test_a_run_needs_the_key(server, provider, headers):
    assert post_run(server, headers).status_code == 401
    assert provider.requests == []


def test_the_example_keeps_failures_apart(server, provider, tmp_path):
    provider.play(neutral=lambda r: Say(status=400) if "fail" in r.text else "The answer is 42.")
    (tmp_path / "q.csv").write_text("question\nWhat is 6 times 7?\nWill this fail?\n")
    example = [sys.executable, ROOT / "examples/send_to_deployment.py", tmp_path / "q.csv"]
    environment = {**os.environ, "JH_API_KEY": KEY}
    done = subprocess.run([*example, "--url", server.url], env=environment, capture_output=True)
    assert b"1 of 2 runs succeeded" in done.stderr, done.stderr.decode()
    good, failed = map(json.loads, done.stdout.splitlines())
    assert (good["answer"], good["error"], done.returncode) == ("42", None, 1)
    assert failed["error"] and "answer" not in failed


def post_run(server, headers):
    body = {"assistant_id": "jekyll_hyde", "input": QUESTION}
    url = f"{server.url}/runs/wait"
    return httpx.post(url, json=body, headers=headers, timeout=60, trust_env=False)


def test_langgraph_dev_without_a_key_serves_only_its_own_machine(provider, tmp_path):
    with dev_server(tmp_path, provider) as server:
        assert post_run(server, {"origin": "https://page.example"}).status_code == 401
        assert post_run(server, {"host": "page.example"}).status_code == 401
        assert provider.requests == []
        assert post_run(server, {}).json()["answer"] == "42"


def test_aegra_loses_no_run_when_a_worker_is_killed(provider, tmp_path):
    """Each worker takes 4 of 12 runs and is held at the judge, with the others still queued."""
    runs, slots, calls_a_run = 12, 4, {"persona": 1, "neutral": 1, "in_role": 1, "judge": 2}
    killed_at = None

    def number(request):
        return re.search(r"What is (\d+) plus 0", request.text)[1]

    def solve(request):
        return f"The answer is {number(request)}."

    def judge(request):
        verdict = request.labels[request.answers[1] == number(request)]
        return Say(verdict, delay=0 if killed_at else 15)

    provider.respond = script(neutral=solve, in_role=WRONG, judge=judge)
    variables = {"JH_API_KEY": KEY, "WORKER_COUNT": "1", "N_JOBS_PER_WORKER": str(slots)}
    with aegra_workers(tmp_path, provider, 2, **variables) as (doomed, survivor):
        sender = get_sync_client(url=doomed.url, api_key=KEY)
        queued = [
            sender.runs.create(
                sender.threads.create()["thread_id"],
                "jekyll_hyde",
                input={"question": f"What is {n} plus 0?"},
            )
            for n in range(runs)
        ]
        wait_until(lambda: len(provider.asked("judge")) == 2 * slots * 2, "both workers' judges")
        doomed.kill()
        killed_at = time.monotonic()

        client = get_sync_client(url=survivor.url, api_key=KEY)
        results = [client.runs.join(run["thread_id"], run["run_id"]) for run in queued]
        waited = time.monotonic() - killed_at
        statuses = [client.runs.get(run["thread_id"], run["run_id"])["status"] for run in queued]

    needed = Counter({role: calls * runs for role, calls in calls_a_run.items()})
    repaid = Counter(request.role for request in provider.requests) - needed
    print(f"\n{runs} runs done {waited:.0f} s after the kill. Repaid calls: {dict(repaid)}")
    assert statuses == ["success"] * runs
    assert [result["answer"] for result in results] == [str(n) for n in range(runs)]
    assert [result["usage"]["calls"] for result in results] == [5] * runs
    assert repaid == {"judge": 2 * slots}, "Only the calls in flight may be made again."
