"""The report's templates. Everything put into one is escaped."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from jh_graph.errors import needs_extra
from jh_graph.evals.report import words
from jh_graph.usage import dollars

if TYPE_CHECKING:
    from jinja2 import Environment, Template


def template(name: str) -> Template:
    return _environment().get_template(name)


@cache
def _environment() -> Environment:
    with needs_extra("eval"):
        from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("jh_graph.evals.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=words.percent,
        points=words.points,
        span=words.span,
        gain_span=words.gain_span,
        p_value=words.p_value,
        counted=words.count,
        dollars=dollars,
        per_thousand=words.per_thousand,
        number="{:,.0f}".format,
    )
    return environment
