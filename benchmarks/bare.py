"""The yardstick for `benchmarks.overhead`: a bare LangGraph graph of the default method's shape.

It makes the same calls through the same HTTP client, and reads, checks and counts nothing.
"""

import argparse
import asyncio
import json
from pathlib import Path

import openai
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from pydantic import BaseModel
from typing_extensions import TypedDict

from jh_graph.collector import collect_less
from jh_graph.graph.prompts import Prompts


class State(TypedDict, total=False):
    question: str
    persona: str
    neutral: str
    in_role: str
    answer: str


class Question(BaseModel):
    question: str


def bare_graph(use_async=True):
    http = openai.DefaultAioHttpClient() if use_async else None
    model = ChatOpenAI(model="gpt-4o-mini", http_async_client=http)

    def calls(key, system, user="{question}"):
        def messages(state):
            turns = [("system", system.replace("{persona}", state.get("persona", "")))]
            return [*turns[: bool(system)], ("user", user.replace("{question}", state["question"]))]

        async def anode(state):
            return {key: (await model.ainvoke(messages(state))).text}

        return anode if use_async else lambda state: {key: model.invoke(messages(state)).text}

    def plain(function):
        async def afunction(state):
            return function(state)

        return afunction if use_async else function

    graph = StateGraph(State)
    graph.add_node("prepare", plain(lambda state: {}))
    graph.add_node("generate_persona", calls("persona", Prompts.persona_system, Prompts.persona))
    graph.add_node("solve_neutral", calls("neutral", ""))
    graph.add_node("solve_persona", calls("in_role", Prompts.role))
    graph.add_node("extract_answers", plain(lambda state: {}))
    graph.add_node("judge", calls("answer", ""))
    graph.add_node("finish", plain(lambda state: {"answer": state["neutral"]}))
    graph.add_edge(START, "prepare").add_edge("prepare", "generate_persona")
    graph.add_edge("generate_persona", "solve_neutral").add_edge(
        "generate_persona", "solve_persona"
    )
    graph.add_edge(["solve_neutral", "solve_persona"], "extract_answers")
    graph.add_conditional_edges("extract_answers", plain(lambda _: "finish"), ["judge", "finish"])
    return graph.add_edge("judge", "finish").compile()


async def answer_all(graph, questions, concurrency):
    slots = asyncio.Semaphore(concurrency)

    async def answer(question):
        async with slots:
            return await graph.ainvoke(question)

    return await asyncio.gather(*map(answer, questions))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["library", "sync", "batch", "serve"])
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--output", type=Path)
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--port", type=int)
    parser.add_argument("--ours", action="store_true", help="run jh_graph's graph instead")
    parser.add_argument("--tuned", action="store_true", help="collect garbage as our commands do")
    args = parser.parse_args()
    if args.ours:
        from jh_graph import create_jekyll_hyde
        from jh_graph.cli.options import graph_options

        graph = create_jekyll_hyde(**graph_options())
    else:
        graph = bare_graph(use_async=args.command != "sync")
    if args.tuned:
        collect_less()
    if args.command == "serve":
        import uvicorn
        from fastapi import FastAPI
        from langserve import add_routes

        app = FastAPI()
        add_routes(app, graph, path="/jekyll-hyde", input_type=Question, output_type=dict)
        return uvicorn.run(app, host="127.0.0.1", port=args.port, log_level="error")
    questions = [json.loads(line) for line in args.file.read_text().splitlines()]
    if args.command == "sync":
        results = [graph.invoke(question) for question in questions]
    else:
        results = asyncio.run(answer_all(graph, questions, args.concurrency))
    if args.output:
        args.output.write_text("".join(json.dumps(result) + "\n" for result in results))
    return None


if __name__ == "__main__":
    main()
