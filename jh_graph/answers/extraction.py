"""The extraction call: its schema, and the answer in its reply."""

import re
from decimal import Decimal
from typing import Any

from jh_graph.answers.answer import Answer, AnswerType
from jh_graph.answers.formats import LONGEST_PHRASE, answer_type, built_in_name
from jh_graph.answers.markup import plain
from jh_graph.answers.quantities import parse_quantity
from jh_graph.answers.questions import asks_quantity, find_options, is_english
from jh_graph.answers.readers import SENTENCE_END, is_sentence, parse, read_solution
from jh_graph.answers.replies import gives_no_answer, is_refusal, load_json, strip_thinking
from jh_graph.answers.statements import as_text
from jh_graph.answers.units import SCALE_WORD

_ECHOED_TRIGGER = re.compile(
    r"\A\W{0,3}?(?:(?:therefore, )?(?:among \w through \w, )?the (?:final |correct )?answer"
    r"(?: \([^()]{1,30}\))? is\b:?|(?:final )?answer:)|\A(?::|…|\.\.\.)",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(r"(?:\w+ ){1,5}above|(?:see )?the above \w+", re.IGNORECASE)
_YES_OR_NO = re.compile(r"(yes|no|true|false)(?:$|[,.;:!]| [-–—(]| because)(?!\W*and no)", re.I)
_LETTER = re.compile(r"(?<![A-Za-z0-9'’°])(?![AI] [a-z])[A-Z](?![A-Za-z0-9'’])")
_NUMBER = re.compile(r"(?<![A-Za-z\d_^/.,:-])-?\$?\d(?:[\d.,/]*\d)?")
_JOINED = re.compile(r"(?:[A-Z]\w* |[^\w\s,] ?|\band )$")  # Before a number, as in "Apollo 11".
# With one of these, the number or letter in a sentence may not be all that it says.
_QUALIFIED = re.compile(
    r"\b(?:not|no|none|neither|or|than|least|most|between|if|by|los[st]|gain\w*|profit|up"
    r"|down|less|below|under|over|negative|minus|(?:in|de)crease\w*)\b|n['’]t\b| - |[<>≤≥\\]",
    re.IGNORECASE,
)


def extraction_schema(
    question: str, answer_format: str | AnswerType = "auto"
) -> dict[str, Any] | None:
    """The JSON Schema that constrains the extraction call. Its `answer` may be null."""
    name, letters = built_in_name(answer_type(answer_format)), list(find_options(question))
    if name == "prose":
        return None
    values: list[dict[str, Any]] = [{"type": "string"}]
    if letters and name in ("auto", "choices"):
        values = [{"type": "array", "items": {"type": "string", "enum": letters}}]
    elif letters and name == "choice":
        values = [{"type": "string", "enum": letters}]
    elif name == "yes_no":
        values = [{"type": "string", "enum": ["yes", "no"]}]
    elif name == "number":
        values = [{"type": "number"}]
    elif name == "auto":
        values = [{"type": "number"}, {"type": "string"}]
    fields = {"answer": {"anyOf": [*values, {"type": "null"}]}}
    if {"type": "number"} in values:
        fields["unit"] = {"anyOf": [{"type": "string"}, {"type": "null"}]}
    return {
        "title": "answer",
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def read_extraction(
    text: str,
    question: str = "",
    answer_format: str | AnswerType = "auto",
    *,
    truncated: bool = False,
    solution: str = "",
) -> Answer | None:
    """The answer in the extraction's JSON, or in a continuation of "Therefore, the answer is".

    Free text that the reply only points back to ("the poem above") is the whole `solution`.
    """
    own_type, reply = answer_type(answer_format), strip_thinking(text)
    record = load_json(reply, parse_float=Decimal)
    if isinstance(record, dict) and record.keys() - {"unit"} == {"answer"}:
        return _from_json(own_type, record, question)
    reply = _ECHOED_TRIGGER.sub("", reply).strip()
    is_free = built_in_name(own_type) in ("auto", "text")
    if is_free and _POINTS_BACK.fullmatch(reply[:200].rstrip(".")):
        return Answer(solution) if solution else None
    answer = read_solution(reply, question, own_type, truncated=truncated)
    if answer or is_refusal(reply) or reply.startswith(("{", "```")):
        return answer
    return _from_continuation(own_type, reply, question, truncated=truncated)


def _from_json(own_type: AnswerType, record: dict[str, Any], question: str) -> Answer | None:
    value, options = record["answer"], find_options(question)
    names_all = isinstance(value, list) and options.keys() <= set(map(as_text, value))
    if options and names_all and built_in_name(own_type) == "auto":
        return None  # A model that finds no answer may copy the schema's letters.
    if isinstance(value, list) and (options or built_in_name(own_type) == "choices"):
        value = ", ".join(map(as_text, value))
    stated = str(value) if isinstance(value, Decimal) else as_text(value)
    answer = None if gives_no_answer(stated) else parse(own_type, stated, question)
    if built_in_name(own_type) not in ("auto", "number"):
        return answer
    if answer is None and isinstance(value, Decimal) and not options and stated[-1] != "0":
        answer = parse_quantity(stated)  # In JSON a point is a decimal point.
    return _with_unit(answer, as_text(record.get("unit")).strip()[:60], question)


def _with_unit(answer: Answer | None, unit: str, question: str) -> Answer | None:
    if answer is None or answer.kind != "number" or answer.unit:
        return answer
    if SCALE_WORD.search(unit):
        return parse_quantity(f"{answer.value} {unit}", english=is_english(question))
    is_absent = unit.lower() in ("", "none", "null", "n/a", "number")
    return answer if is_absent else Answer(answer.value, "number", unit)


def _from_continuation(
    own_type: AnswerType, reply: str, question: str, *, truncated: bool
) -> Answer | None:
    name, end = built_in_name(own_type), SENTENCE_END.search(reply)
    opening, rest = (reply[: end.start()], reply[end.end() :]) if end else (reply, "")
    if truncated and not end:
        return None
    if name in ("auto", "choice", "choices") and find_options(question):
        return _option(own_type, reply[:LONGEST_PHRASE], opening[:LONGEST_PHRASE], question)
    sentence = plain(opening) if len(opening) <= LONGEST_PHRASE else ""
    word = _YES_OR_NO.match(sentence)
    has_parts = re.search(r"(?:\?.*|\bor \w+|, and .*)\?", question[-300:])
    if word and (name == "yes_no" or (name == "auto" and not has_parts)):
        return parse(own_type, word[1], question)
    if gives_no_answer(reply):
        return None
    if name == "number" or (name == "auto" and asks_quantity(question)):
        number = _only_number(sentence, question)
        if number or name == "number":
            return number
    if name not in ("auto", "text"):
        return parse(own_type, opening, question)
    quoted = re.search(r'\bis:? (["“][^"“”]+["”])$', sentence)
    if not rest:
        return parse(own_type, quoted[1] if quoted else opening, question)
    # A short answer stands apart from its reasons. Other free text is kept whole.
    starts_list = end and end[0] == "\n" and not opening.endswith(".") and rest[0] != "\n"
    if not (starts_list or word or is_sentence(f"{opening}.", question)):
        return parse(own_type, opening, question)
    return None if truncated or "\\boxed" in reply else parse(own_type, reply, question)


def _option(own_type: AnswerType, reply: str, opening: str, question: str) -> Answer | None:
    options = find_options(question)
    if re.match(r"\n\W{0,3}[A-Z][).]", reply[len(opening) :]):  # A list of several.
        return parse(own_type, reply.partition("\n\n")[0], question)
    letters = set(_LETTER.findall(opening)) & options.keys()
    is_plain = re.match(r"\W{0,3}[A-Z]\)", opening) or not _QUALIFIED.search(opening)
    answer = parse(own_type, opening, question)
    if answer is None and len(letters) == 1 and is_plain:
        return parse(own_type, letters.pop(), question)
    return answer


def _only_number(sentence: str, question: str) -> Answer | None:
    """The one number that a sentence gives, with the word after it."""
    number_type = answer_type("number")
    claim = re.split(r",? (?:because|since)\b", sentence, maxsplit=1)[0]
    if (whole := parse(number_type, claim, question)) or _QUALIFIED.search(claim):
        return whole
    result = claim.rpartition("=")[2] if re.fullmatch(r"[^=,]*=[^=]*", claim) else claim
    found = list(_NUMBER.finditer(result))
    if len(found) != 1 or _JOINED.search(result, 0, found[0].start()):
        return None
    number, *after = result[found[0].start() :].replace(", ", " , ").split()
    unit = after[0] if after and after[0] not in (",", "in", "to", "at", "is", "are") else ""
    if unit.isalpha() and unit in question and not is_english(question):  # What it counts.
        return _with_unit(parse(number_type, number, question), unit, question)
    return parse(number_type, f"{number} {unit}", question)
