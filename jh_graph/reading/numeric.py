"""Numbers as answers."""

import re
from collections import Counter

from jh_graph.reading.answer import Answer
from jh_graph.reading.outline import Outline
from jh_graph.reading.prose import bold_phrases, content_words, trim
from jh_graph.reading.quantities import Quantity, find_quantities, values_in, with_digits
from jh_graph.reading.questions import Question
from jh_graph.reading.replies import gives_no_answer
from jh_graph.reading.units import is_measure

_LEAD_IN = re.compile(
    r"(?:(?:about|approximately|approx\.?|around|roughly|exactly|just|only|simply|equal to"
    r"|a total of|therefore|that|[≈~=]),? ?){0,3}",
    re.IGNORECASE,
)
_RESULT_SIGN = re.compile(r"(?<![<>!])[=≈]")
_BRACKETED = re.compile(r" \([^()]{0,200}\)")
_REMARK = re.compile(r" \(|,? (?:because|since|as|which)\b| (?:in total|in all|left|each|old)$")
_ASKS_COUNT = re.compile(r"\b(?:how many|number of) ((?:\w+ ?){1,3})", re.IGNORECASE)
_SUPPOSES = re.compile(
    r"\W{0,3}(?:if|let|however|but|for example|first|next|now,? (?:we|let))\b", re.I
)


def whole_number(stated: str, question: Question) -> Answer | None:
    """The number, when the stated answer is a quantity and nothing else."""
    text = with_digits(trim(stated))
    text = _after_working(text) if re.search(r"^\w ?=|\d\)? ?[=≈]", text) else text
    quantities = find_quantities(text)
    if not quantities or not _opens(text, quantities[0]):
        return None
    rest = text[quantities[0].end :].rstrip("!")
    return _answer(quantities[0], question) if not rest or _REMARK.match(rest) else None


def stated_number(stated: str, question: Question) -> Answer | None:
    """The number that a stated answer opens with or works out, whatever follows."""
    text = trim(stated)
    for candidate in (text, _after_working(text), with_digits(text)):
        quantities = find_quantities(candidate)
        if quantities and _opens(candidate, quantities[0]):
            calculation_follows = re.match(r"[^,;(]{0,80}[=≈]", candidate[quantities[0].end :])
            if not calculation_follows:
                return _answer(quantities[0], question)
    return None


def concluded_number(reply: Outline, question: Question, *, computed_only: bool) -> Answer | None:
    """The number in the last sentence, if that concludes or repeats the last result."""
    result = _last_result(reply.working)
    answer = number_in_sentence(reply.closing, question, result, reply.marked_closing)
    if not answer or _SUPPOSES.match(reply.closing) or reply.closing.endswith(("?", ":")):
        return None
    if answer.value == result:
        return answer if reply.concludes or not reply.ends_in_list else None
    return answer if reply.concludes and not computed_only else None


def opening_number(reply: Outline, question: Question) -> Answer | None:
    """The count in a reply that answers at once and does no sums: "Mars has two moons. ..."."""
    if "=" in reply.text or reply.retracts or values_in(question.text):
        return None
    counted = [q for q in find_quantities(with_digits(reply.opening)) if _is_asked(q, question)]
    restates = set(content_words(question.ask)) - {"how", "many"} <= set(
        content_words(reply.opening)
    )
    return _answer(counted[0], question) if restates and len(counted) == 1 else None


def number_in_sentence(
    sentence: str, question: Question, result: str | None = None, marked: str = ""
) -> Answer | None:
    """The one number in a sentence that answers the question, if one stands out."""
    text = _after_working(sentence)
    quantities = (
        find_quantities(_BRACKETED.sub("", text))
        or find_quantities(text)
        or find_quantities(with_digits(re.sub(r"(?i)\b(?:no|each|the|this) one|one of", "", text)))
    )
    if not quantities or gives_no_answer(sentence):
        return None
    alone = [q for q in quantities if q.alone]
    if len(alone) == len(quantities) == 1 and alone[0].value == result:
        return _answer(alone[0], question)
    given = values_in(question.text)
    if any(not q.alone and q.value not in given for q in quantities):
        return None
    bold = values_in(" ; ".join(bold_phrases(marked)))
    signs = [
        {q.value for q in alone if q.value not in given or len(quantities) == 1},
        {q.value for q in alone if q.value == result},
        {q.value for q in alone if q.value in bold},
        {q.value for q in alone if _is_asked(q, question)},
    ]
    votes = Counter(next(iter(values)) for values in signs if len(values) == 1).most_common()
    if not votes or (len(votes) > 1 and votes[0][1] == votes[1][1]):
        return None
    if len(signs[0]) > 1 and votes[0][1] < 2:
        return None  # several new numbers may all be part of the answer
    return _answer(next(q for q in alone if q.value == votes[0][0]), question)


def _opens(text: str, quantity: Quantity) -> bool:
    return quantity.alone and bool(_LEAD_IN.fullmatch(text, 0, quantity.start))


def _after_working(text: str) -> str:
    """What follows the last equals sign, unless the text gives several results: x = 2 or x = 3."""
    if re.search(r"(?:,| or| and) \w{1,2} ?=", text):
        return text
    return _RESULT_SIGN.split(text)[-1].strip()


def _last_result(working: str) -> str | None:
    *steps, last = _RESULT_SIGN.split(working)
    quantities = find_quantities(last[:60].strip()) if steps else []
    return quantities[0].value if quantities and quantities[0].start == 0 else None


def _is_asked(quantity: Quantity, question: Question) -> bool:
    asked = _ASKS_COUNT.search(question.ask)
    if not asked or not quantity.unit or not quantity.alone:
        return False
    return not set(content_words(quantity.unit)).isdisjoint(content_words(asked[1]))


def _answer(quantity: Quantity, question: Question) -> Answer:
    """The things that the question itself counts are no unit: 48 eggs are 48."""
    unit = quantity.unit
    if unit and _ASKS_COUNT.search(question.ask) and not is_measure(unit):
        named = any(word in question.text.lower() for word in content_words(unit) if len(word) > 2)
        unit = None if named else unit
    return Answer(quantity.value, "number", unit)
