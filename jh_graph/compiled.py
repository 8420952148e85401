"""The compiled graph: LangGraph's own, made to behave the same on every call path."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.graph import Graph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from jh_graph.drawing import LoopSafeGraph, draw_svg
from jh_graph.inputs import check_input
from jh_graph.state import Input, Result, State

# Every loop ends by its own count. `batch` and chains would otherwise stop at 25 steps.
_NO_STEP_LIMIT = 1_000_000_000


class JekyllHydeGraph(CompiledStateGraph[State, None, Input, Result]):
    """`invoke`, `batch` and the event streams all run through `stream` or `astream`."""

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        return super().stream(*_checked(input, config), **options)

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        return super().astream(*_checked(input, config), **options)

    def get_graph(self, config: RunnableConfig | None = None, *, xray: int | bool = False) -> Graph:
        graph = super().get_graph(config, xray=xray)
        return LoopSafeGraph(graph.nodes, graph.edges)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        # LangGraph's own sends the graph to a public rendering service.
        return {"text/plain": f"<{self.name} graph>", "image/svg+xml": draw_svg(self.get_graph())}


def _checked(input: Any, config: RunnableConfig | None) -> tuple[Any, RunnableConfig]:
    if input is not None and not isinstance(input, Command):  # Those two resume a run.
        nested = bool(ensure_config(config)["configurable"].get("checkpoint_ns"))
        # With every key present, none is left over from a reused thread.
        input = check_input(input, nested=nested)
    return input, {**(config or {}), "recursion_limit": _NO_STEP_LIMIT}
