"""The graph over HTTP: LangServe, the OpenAI chat protocol and a page."""

from jh_graph.errors import needs_extra

with needs_extra("server"):
    from jh_graph.server.app import create_app

__all__ = ["create_app"]
