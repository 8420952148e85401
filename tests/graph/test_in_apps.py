"""Chains, subgraphs, callbacks, checkpointers and the reply cache."""

import asyncio
import subprocess
import sys
import time
from dataclasses import make_dataclass
from operator import itemgetter

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from jh_graph import ConfigError, ProviderError, Result, create_jekyll_hyde
from tests.provider import Say, always_first, in_turn

MODEL = "openai:gpt-4o-mini"
QUESTION = {"question": "What is 6 times 7?"}
WRONG = "The answer is 41."
THREAD = {"configurable": {"thread_id": "1"}}


class Calls(BaseCallbackHandler):
    def __init__(self):
        self.tags = []

    def on_chat_model_start(self, serialized, messages, *, tags, **_):
        self.tags.append(tags)


def test_a_prompts_system_message_and_history_reach_solvers_and_judge(provider):
    provider.play(neutral=WRONG)
    prompt = ChatPromptTemplate(
        [("system", "Context: {context}"), ("user", "Hi"), ("ai", "Hello"), ("user", "6 times 7?")]
    )
    (prompt | create_jekyll_hyde(MODEL)).invoke({"context": "the tables"})
    assert provider.asked("neutral")[0].system == "Context: the tables"
    assert provider.asked("in_role")[0].system == "You are a Mathematician\n\nContext: the tables"
    for role in ("neutral", "in_role", "judge"):
        assert all(said in str(provider.asked(role)[0].messages) for said in ("tables", "Hello"))


@pytest.mark.parametrize("use_async", [False, True])
def test_callbacks_and_tags_reach_every_inner_call(provider, use_async):
    provider.play(neutral=WRONG)
    graph, calls = create_jekyll_hyde(MODEL), Calls()
    config = {"callbacks": [calls], "tags": ["mine"]}
    asyncio.run(graph.ainvoke(QUESTION, config)) if use_async else graph.invoke(QUESTION, config)
    assert len(calls.tags) == 5 and all("mine" in tags for tags in calls.tags)
    assert sum("jh:judge" in tags for tags in calls.tags) == 2


def test_as_a_subgraph_over_several_turns(provider, tmp_path):
    class App(MessagesState):
        answer: str
        persona: str
        solutions: list
        usage: dict
        other: int

    app = StateGraph(App).add_node("solve", create_jekyll_hyde(MODEL)).add_edge(START, "solve")
    with SqliteSaver.from_conn_string(str(tmp_path / "c.db")) as saver:
        graph = app.compile(saver)
        graph.invoke({"messages": [("user", "What is 6 times 7?")], "other": 1}, THREAD)
        provider.play(persona='{"job": "Baker"}', neutral=WRONG, in_role=WRONG)
        state = graph.invoke({"messages": [("user", "And one less?")]}, THREAD)
    assert (state["answer"], state["persona"], state["usage"]["calls"]) == ("41", "Baker", 3)
    assert len(state["messages"]) == 2


@pytest.mark.parametrize("kind", ["pydantic", "dataclass", "result"])
def test_other_kinds_of_parent_state_start_each_question_clean(provider, kind):
    class Model(BaseModel):
        question: str
        answer: str = ""
        persona: str | None = None

    class WithResult(Result):
        question: str

    fields = [("question", str), ("answer", str, ""), ("persona", str, "")]
    state = {"pydantic": Model, "dataclass": make_dataclass("S", fields), "result": WithResult}[
        kind
    ]
    app = StateGraph(state).add_node("solve", create_jekyll_hyde(MODEL)).add_edge(START, "solve")
    graph = app.compile(InMemorySaver())
    graph.invoke(QUESTION, THREAD)
    provider.play(persona='{"job": "Baker"}')
    again = graph.invoke(QUESTION, THREAD)
    assert (again["answer"], again["persona"]) == ("42", "Baker")
    assert kind != "result" or again["usage"]["calls"] == 3


def test_a_parents_own_persona_is_kept_on_every_turn(provider):
    class App(Result):
        question: str

    app = StateGraph(App).add_node("solve", create_jekyll_hyde(MODEL)).add_edge(START, "solve")
    graph = app.compile(InMemorySaver())
    turns = [graph.invoke({**QUESTION, "persona": "Pilot"}, THREAD) for _ in range(3)]
    assert [turn["persona"] for turn in turns] == ["Pilot"] * 3


async def test_a_streamed_chain_gets_the_result(provider):
    chain = RunnableLambda(dict) | create_jekyll_hyde(MODEL) | itemgetter("answer")
    assert [chunk async for chunk in chain.astream(QUESTION)] == ["42"]
    assert await asyncio.to_thread(list, chain.stream(QUESTION)) == ["42"]


@pytest.mark.filterwarnings("ignore:.*beta")
def test_as_tool(provider):
    assert create_jekyll_hyde(MODEL).as_tool().invoke(QUESTION)["answer"] == "42"


@pytest.mark.parametrize("use_async", [False, True])
def test_max_concurrency_holds_for_votes(provider, use_async):
    provider.latency = 0.02
    graph, config = create_jekyll_hyde(MODEL, method="base_voting"), {"max_concurrency": 1}
    asyncio.run(graph.ainvoke(QUESTION, config)) if use_async else graph.invoke(QUESTION, config)
    assert provider.most_in_flight == 1


def test_the_cache_tells_apart_models_that_differ_in_a_bound_option(provider, tmp_path):
    provider.play(neutral=lambda request: "The answer is 43." if request.model == "big" else WRONG)
    model = ChatOpenAI(model="small")
    graph = create_jekyll_hyde(
        model.with_fallbacks([model]),
        method="cascade",
        strong_model=model.bind(model="big").with_fallbacks([model]),
        cache=tmp_path / "c.db",
    )
    assert graph.invoke(QUESTION)["answer"] == "43"


def test_a_reused_thread_starts_clean(provider, tmp_path, caplog):
    provider.play(neutral=WRONG, judge=always_first)
    with SqliteSaver.from_conn_string(str(tmp_path / "c.db")) as saver:
        graph = create_jekyll_hyde(MODEL, checkpointer=saver)
        graph.invoke({**QUESTION, "persona": "Baker", "answer_format": "text"}, THREAD)
        provider.play()
        again = graph.invoke({"messages": [("user", "What is 7 times 6?")]}, THREAD)
    assert again == create_jekyll_hyde(MODEL).invoke("What is 7 times 6?")
    assert not caplog.records


async def test_a_failed_run_resumes_without_repaying(provider, tmp_path):
    provider.play(neutral=WRONG, in_role=in_turn(Say(status=401, delay=0.3), "The answer is 42."))
    async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "c.db")) as saver:
        graph = create_jekyll_hyde(MODEL, checkpointer=saver)
        with pytest.raises(ProviderError):
            await graph.ainvoke(QUESTION, THREAD)
        result = await graph.ainvoke(None, THREAD)
    assert (result["answer"], result["usage"]["calls"], len(provider.requests)) == ("42", 5, 6)


class SlowSaver(InMemorySaver):
    def put(self, *args):
        time.sleep(0.1)
        return super().put(*args)


def test_a_step_is_saved_before_the_next_one_pays(provider):
    graph, saved = create_jekyll_hyde(MODEL, checkpointer=SlowSaver(), max_attempts=1), []

    def judge(request):
        saved.append(len(graph.get_state(THREAD).values.get("solutions", [])))
        return always_first(request)

    provider.play(neutral=WRONG, judge=judge)
    graph.invoke(QUESTION, THREAD)
    assert saved == [2, 2]


KILLED = """
import sys
from langgraph.checkpoint.sqlite import SqliteSaver
from jh_graph import create_jekyll_hyde
with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
    graph = create_jekyll_hyde("openai:gpt-4o-mini", checkpointer=saver)
    graph.invoke("What is 6 times 7?", {"configurable": {"thread_id": "1"}})
"""


def test_a_killed_run_resumes_without_repaying(provider, tmp_path):
    provider.play(neutral=WRONG, judge=Say(delay=60))
    path = str(tmp_path / "c.db")
    with subprocess.Popen([sys.executable, "-c", KILLED, path]) as process:
        while len(provider.asked("judge")) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    provider.requests.clear()
    provider.play()
    with SqliteSaver.from_conn_string(path) as saver:
        result = create_jekyll_hyde(MODEL, checkpointer=saver).invoke(None, THREAD)
    assert (result["answer"], result["usage"]["calls"]) == ("42", 5)
    assert [request.role for request in provider.requests] == ["judge", "judge"]


@pytest.mark.filterwarnings("error")
def test_the_cache_keeps_attempts_distinct_and_hits_are_free(provider, tmp_path):
    provider.play(neutral=WRONG, judge=lambda r: f"Try {len(provider.requests)}. [[FIRST]]")
    first = create_jekyll_hyde(MODEL, cache=tmp_path / "c.db").invoke(QUESTION)
    second = create_jekyll_hyde(MODEL, cache=tmp_path / "c.db").invoke(QUESTION)
    assert len({v["reasoning"] for r in first["rounds"] for v in r["verdicts"]}) == 10
    assert (second["rounds"], len(provider.requests)) == (first["rounds"], 13)
    spend = {key: second["usage"][key] for key in ("calls", "cached_calls", "input_tokens", "cost")}
    assert spend == {"calls": 0, "cached_calls": 13, "input_tokens": 0, "cost": 0}


def test_the_cache_keeps_samples_and_models_distinct(provider, tmp_path):
    for model in (MODEL, "openai:gpt-4o", MODEL):
        create_jekyll_hyde(model, method="base_voting", cache=tmp_path / "c.db").invoke(QUESTION)
    assert len(provider.requests) == 10


@pytest.mark.parametrize("use_async", [False, True])
def test_the_cache_under_concurrent_identical_questions(provider, tmp_path, use_async):
    graph, same = create_jekyll_hyde(MODEL, cache=tmp_path / "c.db"), [QUESTION] * 24
    results = asyncio.run(graph.abatch(same)) if use_async else graph.batch(same)
    assert {result["answer"] for result in results} == {"42"}
    assert sum(result["usage"]["calls"] for result in results) == len(provider.requests)


def test_the_cache_leaves_another_file_alone(provider, tmp_path):
    (tmp_path / "notes.txt").write_text("my notes, not a database")
    with pytest.raises(ConfigError, match="as a cache"):
        create_jekyll_hyde(MODEL, cache=tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "my notes, not a database"
