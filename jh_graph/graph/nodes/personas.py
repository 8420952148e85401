"""Nodes that name the jobs best suited to a question, or once to a fixed task."""

import json
from typing import Any

from jh_graph.answers import read_persona, read_personas
from jh_graph.errors import FATAL, ProviderError
from jh_graph.graph.calls import Ending, Stage, failed_call
from jh_graph.graph.channels import Update
from jh_graph.graph.context import Context, ModelCall
from jh_graph.graph.nodes.wording import object_schema, with_history
from jh_graph.graph.prompts import Prompts, fill
from jh_graph.graph.seating import SAMPLING_TEMPERATURE
from jh_graph.models.reply import Reply
from jh_graph.models.request import Request

_JOB = json.dumps(object_schema(job={"type": "string"}))


def _ask_persona(context: Context) -> list[ModelCall]:
    return [_ask_one(context, 0)] if _needs_one(context) else []


def _take_persona(context: Context, endings: list[Ending]) -> Update:
    return {"persona": _title(endings[0]), **_failures(context, endings)}


def _ask_voters(context: Context) -> list[ModelCall]:
    voters = context.seating.opening_voters if _needs_one(context) else []
    return [_ask_one(context, sample) for sample in range(len(voters))]


def _take_voters(context: Context, endings: list[Ending]) -> Update:
    return {"personas": list(map(_title, endings)), **_failures(context, endings)}


def _ask_panel(context: Context) -> list[ModelCall]:
    """One call names a persona for every solver that could still be added."""
    if not context.settings.uses_personas:
        return []
    count = len(context.seating.recruits)
    jobs: dict[str, Any] = {"type": "array", "items": {"type": "string"}, "maxItems": count}
    built_in = context.prompts.personas == Prompts.personas
    schema = json.dumps(object_schema(jobs=jobs)) if built_in else None
    return [_call(context, context.prompts.personas, "", schema, count=count)]


def _take_panel(context: Context, endings: list[Ending]) -> Update:
    reply, taken = endings[0], (context.state["persona"] or "").casefold()
    titles = (
        read_personas(reply.text, truncated=reply.truncated) if isinstance(reply, Reply) else []
    )
    others = [title for title in titles if title.casefold() != taken]
    return {"personas": others, **_failures(context, endings)}


GENERATE_PERSONA = Stage(_ask_persona, _take_persona)
GENERATE_PERSONAS = Stage(_ask_voters, _take_voters)
RECRUIT_PANEL = Stage(_ask_panel, _take_panel)


def _needs_one(context: Context) -> bool:
    return context.settings.uses_personas and not context.state["given_persona"]


def _ask_one(context: Context, sample: int) -> ModelCall:
    # A user's own prompt may ask for another shape.
    schema = _JOB if context.prompts.persona == Prompts.persona else None
    return _call(context, context.prompts.persona, str(sample), schema)


def _call(
    context: Context, template: str, sample: str, schema: str | None, **values: object
) -> ModelCall:
    state, task = context.state, context.fixed_task
    # The last exchange is enough to place a follow-up question, and costs little.
    recent = [turn for turn in state["messages"] if turn["role"] in ("user", "assistant")][-2:]
    question = task or with_history(state["question"], recent)
    turns = {
        "system": context.prompts.persona_system,
        "user": fill(template, question=question, input=question, **values),
    }
    messages = [{"role": role, "content": content} for role, content in turns.items() if content]
    # An object that was given for this very role keeps its own temperature.
    by_name = isinstance(context.settings.persona_model, str | None)
    temperature = SAMPLING_TEMPERATURE if by_name else None
    request = Request(messages, temperature, sample, schema, needs_text=False)
    return ModelCall(context.seating.persona_generator, "persona", request, shared=bool(task))


def _title(ending: Ending) -> str | None:
    if isinstance(ending, ProviderError) or ending.finish == "refused":
        return None
    return read_persona(ending.text, truncated=ending.truncated)


def _failures(context: Context, endings: list[Ending]) -> Update:
    """A solver can do without its persona: it is sampled instead."""
    errors = [ending for ending in endings if isinstance(ending, ProviderError)]
    fatal = [error for error in errors if error.kind in FATAL or context.settings.policy]
    if fatal:
        raise fatal[0]
    model = context.seating.persona_generator.name
    return {"failures": [failed_call(e, "persona", model, None) for e in errors]} if errors else {}
