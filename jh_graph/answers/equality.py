"""Which answers agree. When in doubt, two answers differ."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache

from jh_graph.answers.answer import Answer, AnswerType
from jh_graph.answers.formats import BuiltIn, answer_type, number_key
from jh_graph.answers.markup import plain
from jh_graph.answers.maths import same_value
from jh_graph.answers.quantities import parse_quantity
from jh_graph.answers.texts import exact_key
from jh_graph.answers.units import can_be_implied, unit_keys


def group_answers(
    answers: Sequence[Answer], answer_format: str | AnswerType = "auto"
) -> list[list[int]]:
    """The indexes of answers that agree, largest group first. No group depends on the order."""
    kind_of_answer = answer_type(answer_format)
    if isinstance(kind_of_answer, BuiltIn):
        if answers and all(answer == answers[0] for answer in answers):  # The usual case.
            return [list(range(len(answers)))]
        keys = _keys(answers, kind_of_answer)
    else:
        keys = [kind_of_answer.key(answer) for answer in answers]
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return sorted(groups.values(), key=len, reverse=True)


def same_answer(a: Answer, b: Answer, answer_format: str | AnswerType = "auto") -> bool:
    """Whether two solvers agree. A doubtful pair goes to the judge."""
    return len(group_answers([a, b], answer_format)) == 1


def _keys(answers: Sequence[Answer], built_in: BuiltIn) -> list[Hashable]:
    numbers = _number_keys([answer for answer in answers if answer.kind == "number"])
    expressions = _math_keys([answer.value for answer in answers if answer.kind == "math"])
    # Text that is written just as another solver's quoted answer is that answer.
    quoted = {exact_key(answer.value) for answer in answers if answer.kind == "exact"}
    keys: list[Hashable] = []
    for answer in answers:
        if answer.kind == "number":
            keys.append(numbers[answer])
        elif answer.kind == "math":
            keys.append(("math", expressions[answer.value]))
        elif answer.kind == "text" and answer.value in quoted:
            keys.append(("exact", answer.value))
        else:
            keys.append(built_in.key(answer))
    return keys


def _number_keys(answers: list[Answer]) -> dict[Answer, Hashable]:
    """A bare 5 counts with 5 m only while no solver gives 5 in another unit."""
    by_value = defaultdict(list)
    for answer in answers:
        by_value[number_key(answer.value)].append(answer)
    keys: dict[Answer, Hashable] = {}
    for value, equal in by_value.items():
        units = unit_keys(answer.unit for answer in equal if answer.unit)
        is_one_unit = len(set(units.values())) == 1 and all(map(can_be_implied, units))
        for answer in equal:
            unit = units[answer.unit] if answer.unit and not is_one_unit else ()
            keys[answer] = ("number", value, unit)
    return keys


def _math_keys(expressions: list[str]) -> dict[str, Hashable]:
    """Expressions have no canonical form, so they are grouped pairwise, in sorted order."""
    groups: list[list[str]] = []
    for expression in sorted(set(expressions)):
        for group in groups:
            if all(_same_expression(expression, member) for member in group):
                group.append(expression)
                break
        else:
            groups.append([expression])
    return {expression: group[0] for group in groups for expression in group}


@lru_cache(maxsize=4096)  # Tuning groups the same answers many times.
def _same_expression(first: str, second: str) -> bool:
    # math-verify drops units and percent signs.
    a, b = (parse_quantity(plain(text[:1001])) for text in (first, second))
    return same_answer(a, b) if a and b else same_value(first, second)
