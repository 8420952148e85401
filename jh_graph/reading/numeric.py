"""Numbers as answers."""

import re
from collections import Counter
from itertools import pairwise

from jh_graph.reading.answer import Answer
from jh_graph.reading.outline import Outline
from jh_graph.reading.prose import NEGATION, bold_phrases, content_words, sentences, trim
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
_SEVERAL_RESULTS = re.compile(r"= ?\S{1,20}(?:,|,? or|,? and) \w{1,3} ?=")
_TWO_ROOTS = re.compile(
    r"\b(\w)\S{0,2} = (-?[\d./]{1,20})\s{1,9}\1\S{0,2} = (?!\2)-?[\d./]{1,20}\Z"
)
_BRACKETED = re.compile(r" \([^()]{0,200}\)")
_NAME_IN_BRACKETS = re.compile(r" ?\([A-Z][a-z]")
_REMARK = re.compile(
    r" \(|,? (?:because|since|as|which)\b|, an? (?:saving|discount)"
    r"| (?:in total|in all|left|each|old)$"
)
_REFERS_BACK = re.compile(r"\b(?:the remaining|the other|all|the|these|those) \Z")
_SUMS_UP = re.compile(r"(?:,|, for|making|giving|resulting in) a total of \Z")
_PRONOUN_ONE = re.compile(r"\b(?:no|each|the|this) one\b|\bone of\b", re.IGNORECASE)
_ASKS_COUNT = re.compile(r"\b(?:how many|number of) ((?:\w+ ?){1,3})", re.IGNORECASE)
_CLAUSE_END = re.compile(r",? (?:and(?! \W?\d)|while|whereas|so) |[,;] ")
_CONTINUES = re.compile(r"\W?\d|or |which ")  # "30 eggs, 18 eggs", "68 dimes, which is $6.80"
_ASKS_PERCENT = re.compile(r"\b(?:what(?: is the)?|(?:find|calculate) the|as a) percent", re.I)
# Words that make the number `#` a bound, and the questions that ask for such a bound.
_BOUNDS = [
    (re.compile(bound, re.IGNORECASE), re.compile(asked, re.IGNORECASE))
    for bound, asked in [
        (r"(?:at least|^over|is over) #|# or more", r"least|minim|fewest|need|must|should|have to"),
        (r"(?:at most|^up to|^under|is under) #|# or (?:fewer|less)", r"most|maxim|\bcan\b|could"),
    ]
]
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
    if _NAME_IN_BRACKETS.match(rest) and not question.wants_quantity:
        return None  # "5 (Alice)" and "5 (Bob)" are different answers
    return _answer(quantities[0], question) if not rest or _REMARK.match(rest) else None


def stated_number(stated: str, question: Question) -> Answer | None:
    """The number that a stated answer opens with or works out, whatever follows."""
    text = trim(stated)
    for candidate in (text, _after_working(text), with_digits(text)):
        quantities = find_quantities(candidate)
        if quantities and _opens(candidate, quantities[0]):
            calculation_follows = re.match(r"[^,;(]{0,80}[=≈]", candidate[quantities[0].end :])
            if not calculation_follows and not _is_bound(candidate, quantities[0], question):
                return _answer(quantities[0], question)
    return None


def concluded_number(reply: Outline, question: Question, *, computed_only: bool) -> Answer | None:
    """The number in the last sentence, if that concludes or repeats the last result."""
    working = reply.working
    if _TWO_ROOTS.search(working[-60:]):
        return None
    result = _last_result(working)
    answer = number_in_sentence(reply.closing, question, result, reply.marked_closing)
    if _SUPPOSES.match(reply.closing) or reply.closing.endswith(("?", ":")):
        return None
    restated = None if computed_only else _restated_number(reply, question)
    if not answer:
        return restated
    if not reply.concludes and NEGATION.search(reply.closing):
        return None
    if answer.value == result:
        return answer if reply.concludes or not reply.ends_in_list else None
    return answer if reply.concludes and not computed_only else restated


def _restated_number(reply: Outline, question: Question) -> Answer | None:
    """The number in the one closing clause that repeats the question's words."""
    topic = question.topic
    if len(topic) < 2 or reply.ends_in_list or NEGATION.search(reply.closing):
        return None
    earlier = sentences(reply.working)[:-1]
    if not reply.concludes and any(topic <= set(content_words(part)) for part in earlier):
        return None  # it has answered already, so the closing may be about another case
    clauses = _CLAUSE_END.split(reply.closing)
    about = [i for i, clause in enumerate(clauses) if topic <= set(content_words(clause))]
    if len(about) != 1 or any(_CONTINUES.match(clause) for clause in clauses[about[0] + 1 :]):
        return None
    return number_in_sentence(clauses[about[0]], question)


def opening_number(reply: Outline, question: Question) -> Answer | None:
    """The count in a reply that answers at once and does no sums: "Mars has two moons. ..."."""
    if "=" in reply.text or reply.retracts or values_in(question.text):
        return None
    counted = [q for q in find_quantities(with_digits(reply.opening)) if _is_asked(q, question)]
    if len(counted) != 1 or not question.topic <= set(content_words(reply.opening)):
        return None
    bound = _is_bound(with_digits(reply.opening), counted[0], question)
    return None if bound else _answer(counted[0], question)


def number_in_sentence(
    sentence: str, question: Question, result: str | None = None, marked: str = ""
) -> Answer | None:
    """The one number in a sentence that answers the question, if one stands out."""
    text, quantities = _quantities_in(_after_working(sentence))
    if not quantities or _SEVERAL_RESULTS.search(sentence) or gives_no_answer(sentence):
        return None
    given = values_in(question.text)
    if any(_is_bound(text, q, question) for q in quantities if q.value not in given):
        return None
    if len(quantities) == 1:
        return _answer(quantities[0], question) if quantities[0].alone else None
    last = quantities[-1]
    if last.alone and _SUMS_UP.search(text, max(last.start - 30, 0), last.start):
        return _answer(last, question)
    alone = [q for q in quantities if q.alone and not _refers_back(text, q)]
    holds_compound = any(not q.alone and q.value not in given for q in quantities)
    if holds_compound or _lists_parts(text, alone, given):
        return None
    bold = values_in(" ; ".join(bold_phrases(marked)))
    value = _most_marked(
        new={q.value for q in alone if q.value not in given},
        computed={q.value for q in alone if q.value == result},
        bold={q.value for q in alone if q.value in bold},
        asked={q.value for q in alone if _is_asked(q, question)},
    )
    chosen = sorted((q for q in alone if q.value == value), key=lambda q: not q.unit)
    return _answer(chosen[0], question) if chosen else None


def _quantities_in(sentence: str) -> tuple[str, list[Quantity]]:
    """Digits outside brackets count first, then those inside, then spelled numbers."""
    for text in (_BRACKETED.sub("", sentence), sentence):
        if quantities := find_quantities(text):
            return text, quantities
    text = with_digits(_PRONOUN_ONE.sub("", sentence))
    return text, find_quantities(text)


def _is_bound(text: str, quantity: Quantity, question: Question) -> bool:
    around = f"{text[: quantity.start][-20:]}#{text[quantity.end :][:10]}"
    return any(bound.search(around) and not asked.search(question.ask) for bound, asked in _BOUNDS)


def _refers_back(text: str, quantity: Quantity) -> bool:
    return bool(_REFERS_BACK.search(text, max(quantity.start - 16, 0), quantity.start))


def _lists_parts(text: str, quantities: list[Quantity], given: set[str]) -> bool:
    """Whether the sentence gives two results: "6 rows of red and 3 rows of blue"."""
    return any(
        a.value != b.value and text.endswith((" and ", " or "), 0, b.start)
        for a, b in pairwise(quantities)
        if a.unit == b.unit and not {a.value, b.value} <= given
    )


def _most_marked(new: set[str], **signs: set[str]) -> str | None:
    """The value that most signs single out. Among several new numbers it takes two signs."""
    votes = Counter(min(values) for values in (new, *signs.values()) if len(values) == 1)
    (value, count), (_, runner_up), *_ = [*votes.most_common(), (None, 0), (None, 0)]
    return value if count > runner_up and (len(new) <= 1 or count > 1) else None


def _opens(text: str, quantity: Quantity) -> bool:
    return quantity.alone and bool(_LEAD_IN.fullmatch(text, 0, quantity.start))


def _after_working(text: str) -> str:
    """What follows the last equals sign, unless the text gives several results: x = 2 or x = 3."""
    return text if _SEVERAL_RESULTS.search(text) else _RESULT_SIGN.split(text)[-1].strip()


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
    if not unit and _ASKS_PERCENT.search(question.ask) and abs(float(quantity.value)) > 1:
        unit = "%"
    if unit and _ASKS_COUNT.search(question.ask) and not is_measure(unit):
        named = any(word in question.text.lower() for word in content_words(unit) if len(word) > 2)
        unit = None if named else unit
    return Answer(quantity.value, "number", unit)
