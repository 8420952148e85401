"""The compiled graph: LangGraph's own, made to behave the same on every call path."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.runnables.graph import Graph
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from jh_graph.graph.channels import State
from jh_graph.graph.context import RunOptions
from jh_graph.graph.drawing import LoopSafeGraph, draw_svg
from jh_graph.graph.inputs import check_input
from jh_graph.graph.seating import Seating
from jh_graph.graph.settings import Settings
from jh_graph.graph.state import Input, Result

# Every loop ends by its own count. `batch` and chains would otherwise stop at 25 steps.
_NO_STEP_LIMIT = 1_000_000_000


class JekyllHydeGraph(CompiledStateGraph[State, None, Input, Result]):
    """`invoke`, `batch` and the event streams all run through `stream` or `astream`."""

    @property
    def seating(self) -> Seating:
        first: Any = self.builder.nodes["prepare"].runnable  # Copies of the graph share this.
        seating: Seating = first.seating
        return seating

    @property
    def settings(self) -> Settings:
        return self.seating.settings

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        return super().stream(*_checked(input, config), **self._durable(options))

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        return super().astream(*_checked(input, config), **self._durable(options))

    def _durable(self, options: dict[str, Any]) -> dict[str, Any]:
        """LangGraph's default saves a step during the next, so a crash could lose paid replies."""
        is_chosen = options.get("durability") or "checkpoint_during" in options
        if is_chosen or not isinstance(self.checkpointer, BaseCheckpointSaver):
            return options
        return {**options, "durability": "sync"}

    # In a streamed chain, the next step needs the result, and not each node's update.

    def transform(
        self, input: Iterator[Any], config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        return self._as_one_step(options).transform(input, config)

    def atransform(
        self, input: AsyncIterator[Any], config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        return self._as_one_step(options).atransform(input, config)

    def _as_one_step(self, options: dict[str, Any]) -> RunnableLambda[Any, Any]:
        ask, aask = partial(self.invoke, **options), partial(self.ainvoke, **options)
        return RunnableLambda(ask, aask, name=f"{self.name} result")

    def as_tool(self, args_schema: Any = None, **options: Any) -> BaseTool:
        # LangChain would make every input key a required argument.
        defaults = {"arg_types": {"question": str}, "description": "Answer a question carefully."}
        return super().as_tool(args_schema, **{**defaults, **options})

    def get_graph(self, config: RunnableConfig | None = None, *, xray: int | bool = False) -> Graph:
        graph = super().get_graph(config, xray=xray)
        return LoopSafeGraph(graph.nodes, graph.edges)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        # LangGraph's own sends the graph to a public rendering service.
        return {"text/plain": f"<{self.name} graph>", "image/svg+xml": draw_svg(self.get_graph())}


def _checked(input: Any, config: RunnableConfig | None) -> tuple[Any, RunnableConfig]:
    if input is not None and not isinstance(input, Command):  # Those two resume a run.
        nested = bool((config or {}).get("configurable", {}).get("checkpoint_ns"))
        # With every key present, none is left over from a reused thread.
        input = check_input(input, nested=nested)
        if not isinstance(input["answer_format"], str):  # The state holds only JSON.
            run = replace(RunOptions.of(config), answer_type=input["answer_format"]).config()
            configurable = {**(config or {}).get("configurable", {}), **run["configurable"]}
            config, input["answer_format"] = (
                {**(config or {}), "configurable": configurable},
                "auto",
            )
    return input, {**(config or {}), "recursion_limit": _NO_STEP_LIMIT}
