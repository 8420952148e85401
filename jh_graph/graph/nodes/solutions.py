"""From a solver's reply to its solution."""

import json
import re

from jh_graph.answers import (
    Answer,
    is_refusal,
    read_extraction,
    read_solution,
    strip_thinking,
    typed_value,
)
from jh_graph.answers.labels import Labels
from jh_graph.graph.context import Context
from jh_graph.graph.seating import Seat
from jh_graph.graph.state import Problem, Solution
from jh_graph.models.reply import Reply

_LEADING_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


def needs_correction(context: Context) -> bool:
    """Whether a reply that can't be used is asked for again, rather than extracted from."""
    return context.structure is not None or context.tools is not None


def read_reply(context: Context, seat: Seat, persona: str | None, reply: Reply) -> Solution:
    """With neither an answer nor a problem, the solution is left for a second call."""
    blank = Solution(
        solver=seat.name,
        model=seat.client.name,
        persona=persona,
        persona_given=bool(persona) and persona == context.state["given_persona"],
        explanation="",
        answer=None,
        value=None,
        unit=None,
        kind=None,
        logprob=None,
        truncated=False,
        problem=None,
    )
    return _read(context, blank, reply)


def read_second_reply(context: Context, solution: Solution, reply: Reply) -> Solution:
    if needs_correction(context):
        corrected = _read(context, {**solution, "value": None}, reply)
        if corrected["answer"] is None:
            return {**corrected, "value": None, "problem": corrected["problem"] or "unreadable"}
        return corrected
    answer = None
    if reply.finish != "refused":
        answer = read_extraction(
            reply.text,
            context.state["question"],
            context.answer_type,
            truncated=reply.truncated,
            solution="" if solution["truncated"] else solution["explanation"],
        )
    if answer is None and context.app_owns_reply and not solution["truncated"]:
        answer = Answer(solution["explanation"], "prose")
    if answer is None:
        return {**solution, "problem": "truncated" if solution["truncated"] else "unreadable"}
    return _answered(solution, answer)


def _read(context: Context, blank: Solution, reply: Reply) -> Solution:
    if context.app_owns_reply or context.is_prose:
        text = _LEADING_THOUGHTS.sub("", reply.text)
    elif context.structure:  # A record's strings may hold anything, tags too.
        text = _LEADING_THOUGHTS.sub("", reply.text).strip()
    else:
        text = strip_thinking(reply.text)
    solution: Solution = {**blank, "explanation": text, "truncated": reply.truncated}
    if reply.finish == "refused":
        return {**solution, "problem": "refused"}
    try:
        answer = _stated_answer(context, reply, text)
    except ValueError as error:
        if reply.truncated:
            return {**solution, "problem": "truncated"}
        calls = [{"name": call["name"], "args": call["args"]} for call in reply.tool_calls]
        said = f"{text}\n{json.dumps(calls)}".strip() if calls else text
        # Until it is corrected, the value holds what is wrong.
        return {**solution, "explanation": said, "value": str(error).rstrip(".")}
    if answer is not None:
        return {**_answered(solution, answer), "logprob": _logprob(context, reply, answer)}
    return {**solution, "problem": _problem(context, reply, text)}


def _stated_answer(context: Context, reply: Reply, text: str) -> Answer | None:
    """Raises ValueError for a label, record or tool call that is not valid."""
    tools, structure = context.tools, context.structure
    is_call = tools is not None and (bool(reply.tool_calls) or tools.must_call)
    if reply.truncated and (is_call or structure):
        return None
    if tools and is_call:
        return tools.read(reply.tool_calls)
    if structure:
        return structure.read(text)
    is_whole = context.compares_whole_replies and bool(text.strip()) and not reply.truncated
    if context.is_prose:
        return Answer(text, "prose") if is_whole else None
    answer = None
    if not context.settings.always_extracts or context.compares_whole_replies:
        question = context.state["question"]
        answer = read_solution(reply.text, question, context.answer_type, truncated=reply.truncated)
    if answer is None and is_whole:
        return Answer(text, "prose")
    if answer is None and tools and text.strip() and not reply.truncated:
        raise ValueError("it states no final answer")
    return answer


def _problem(context: Context, reply: Reply, text: str) -> Problem | None:
    """What keeps a second call from helping. It would have to guess an answer never reached."""
    extracts_anyway = context.settings.always_extracts and not context.compares_whole_replies
    if reply.truncated and (needs_correction(context) or not (extracts_anyway and text)):
        return "truncated"
    if not text.strip():
        return "unreadable"
    return "refused" if is_refusal(text) and not context.app_owns_reply else None


def _answered(solution: Solution, answer: Answer) -> Solution:
    text, kind = answer.value, answer.kind
    if not isinstance(text, str):  # From a user's own type.
        text, kind = json.dumps(answer.value, ensure_ascii=False, default=str), "json"
    value = typed_value(answer)
    return {**solution, "answer": text, "value": value, "unit": answer.unit, "kind": kind}


def _logprob(context: Context, reply: Reply, answer: Answer) -> float | None:
    """Of the answer's own tokens, or else of the reply's last line."""
    if not reply.logprobs:
        return None
    text = "".join(token for token, _ in reply.logprobs)
    start = text.rfind(str(answer.value))
    if start < 0 and answer.kind == "label":
        start = text.lower().rfind(answer.value.lower())
    end = start + len(str(answer.value))
    # The token after 4 tells it from 42. After most labels it only shows a wish to explain.
    labels = context.structure
    if not isinstance(labels, Labels) or labels.could_go_on(answer.value):
        end += 1
    if answer.kind in ("record", "prose"):
        start, end = 0, len(text)
    elif start < 0:
        start, end = text.rstrip().rfind("\n") + 1, len(text)
    total, position = 0.0, 0
    for token, logprob in reply.logprobs:
        if position < end and position + len(token) > start:
            total += logprob
        position += len(token)
    return total
