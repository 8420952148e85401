"""Caches, checkpoints and a config that releases wrote. Never regenerate them."""

import shutil
from pathlib import Path

from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.sqlite import SqliteSaver

from jh_graph import create_jekyll_hyde

STORED = Path(__file__).parent.parent / "fixtures" / "format-1"
SECOND = STORED.with_name("format-2")


def test_the_cache_still_answers_the_prompts_that_it_holds(tmp_path):
    cache = shutil.copy(STORED / "replies.sqlite", tmp_path)
    # Nothing listens at this address, which is part of what the cache knows a model by.
    graph = create_jekyll_hyde(
        "openai:gpt-4o-mini",
        base_url="http://127.0.0.1:18765/v1",
        cache=cache,
        max_retries=0,
        prompts={"final_answer": ""},
    )
    result = graph.invoke("What is 6 times 7?")
    assert (result["answer"], result["usage"]["cached_calls"]) == ("42", 5)


def test_a_run_that_stopped_before_the_judge_still_resumes(tmp_path):
    model = FakeListChatModel(responses=["[[SAME]]"])
    with SqliteSaver.from_conn_string(
        shutil.copy(STORED / "checkpoints.sqlite", tmp_path)
    ) as saver:
        graph = create_jekyll_hyde(model, checkpointer=saver)
        result = graph.invoke(None, {"configurable": {"thread_id": "1"}})
    assert [solution["answer"] for solution in result["solutions"]] == ["41", "42"]
    assert (result["decided_by"], result["usage"]["calls"]) == ("judge", 5)


def test_a_cache_still_holds_tool_calls_and_log_probabilities(tmp_path):
    cache = shutil.copy(SECOND / "replies.sqlite", tmp_path)
    options = {"base_url": "http://127.0.0.1:18765/v1", "method": "base", "cache": cache}
    tools = [{"name": "add", "parameters": {"type": "object"}}]
    called = create_jekyll_hyde("openai:a", tools=tools, **options).invoke("Add one.")
    assert called["value"] == [{"name": "add", "args": {"a": 1}}]
    labelling = create_jekyll_hyde("openai:a", labels=["yes", "no"], logprobs=True, **options)
    assert labelling.invoke("Well?")["solutions"][0]["logprob"] == -0.25


def test_a_run_that_stopped_at_a_failed_solver_asks_only_that_one(provider, tmp_path):
    with SqliteSaver.from_conn_string(
        shutil.copy(SECOND / "checkpoints.sqlite", tmp_path)
    ) as saver:
        graph = create_jekyll_hyde("openai:a", checkpointer=saver)
        result = graph.invoke(None, {"configurable": {"thread_id": "1"}})
    assert (result["answer"], [request.role for request in provider.requests]) == (
        "42",
        ["neutral"],
    )


def test_a_config_of_an_older_rule_runs_without_its_promise(provider, caplog):
    result = create_jekyll_hyde(config=SECOND / "policy.toml").invoke("What is 6 times 7?")
    assert (result["answer"], result["confidence"]) == ("42", None)
    assert "Tune it again" in caplog.text


def test_a_tuned_config_keeps_its_promise(provider):
    graph = create_jekyll_hyde(config=STORED.with_name("rule-2") / "policy.toml")
    provider.respond = lambda request: "billing"
    assert graph.invoke("I was charged twice")["confidence"] > 0.9
    provider.respond = lambda request: "other"
    assert graph.invoke("Hello")["reason"] == "low_confidence"
