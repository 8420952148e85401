"""Answers, verdicts and job titles out of model replies, and answer equality. Pure functions."""

from jh_graph.reading.answer import Answer, AnswerFormat, AnswerKind
from jh_graph.reading.equality import is_correct, is_countable, same_answer
from jh_graph.reading.personas import read_persona, read_personas
from jh_graph.reading.questions import find_options, resolve_format
from jh_graph.reading.readers import read_extraction, read_gold, read_solution
from jh_graph.reading.replies import is_refusal, strip_thinking
from jh_graph.reading.verdicts import read_reasoning, read_scores, read_verdict

__all__ = [
    "Answer",
    "AnswerFormat",
    "AnswerKind",
    "find_options",
    "is_correct",
    "is_countable",
    "is_refusal",
    "read_extraction",
    "read_gold",
    "read_persona",
    "read_personas",
    "read_reasoning",
    "read_scores",
    "read_solution",
    "read_verdict",
    "resolve_format",
    "same_answer",
    "strip_thinking",
]
