"""What could be read two ways is not read, and what could differ does not agree."""

import pytest

from jh_graph.answers import is_correct, read_gold, read_solution, read_verdict, same_answer

QUESTION = "What is the result?"
PLANET = "Which planet is largest?\nA) Jupiter\nB) Venus\nC) Mars"
LABELS = ("FIRST", "SECOND", "SAME")


def stated(text, answer_format="auto"):
    return read_solution(f"Work.\nFinal answer: {text}", QUESTION, answer_format)


@pytest.mark.parametrize("truncated", [False, True])
@pytest.mark.parametrize(
    ("question", "ending"),
    [
        (QUESTION, "41\n\nHmm, 41 is wrong. It should be 42."),
        (QUESTION, "41\n\nSorry, I meant forty-two."),
        (QUESTION, "41\n\nHmm, 41 is wrong."),
        (QUESTION, "41\n\nNo, it is not 41."),
        (QUESTION, "41\n\nSorry, I meant -41."),
        (QUESTION, "41\n\nSorry, I meant 41.5."),
        (QUESTION, "41\n\nSorry, I meant 41%."),
        (QUESTION, "41\n\nSorry, I meant 41 thousand."),
        (QUESTION, "41\n\nSorry, I meant 41 and a half."),
        (QUESTION, "41\n\nSorry, I meant 141."),
        (QUESTION, "41 m\n\nSorry, I meant 41 cm."),
        (QUESTION, "41 m\n\nSorry, I meant 41 mm."),
        (QUESTION, "41\n\n应该是四十二。"),
        (QUESTION, "Sydney\n\nSorry, I meant Canberra."),
        ("Is 91 prime?", "yes\n\nSorry, I meant no."),
        (PLANET, "B\n\nNo, sorry: it is A."),
        (PLANET, "B\n\n应该是A。"),
        (QUESTION, "3\nor -3"),
        (QUESTION, "Paris\nLyon\nMarseille."),
    ],
)
def test_words_after_a_statement_may_change_it(question, ending, truncated):
    assert read_solution(f"Final answer: {ending}", question, truncated=truncated) is None


@pytest.mark.parametrize(("question", "value"), [(QUESTION, "42"), (PLANET, "A")])
def test_a_remark_with_no_rival_changes_nothing(question, value):
    reply = f"Final answer: {value}\n\nLet me know if you need more help!"
    assert read_solution(reply, question).value == value


@pytest.mark.parametrize(
    "ending",
    [
        "42\n\nThe shop sold 42 bottles in all.",
        "42\n\nShe spent $42.",
        "42\n\nThe total is **42**.",
        "42 minutes.\n\nThe trip takes 42 minutes.",
        "42\n\nEn total son 42 botellas.",
    ],
)
def test_a_remark_may_repeat_the_number(ending):
    assert stated(ending).value == "42"


@pytest.mark.parametrize(
    "formula",
    [
        r"x = \pm \boxed{3}",
        r"x = \pm\,\boxed{3}",
        r"x = ±\boxed{3}",
        r"x \neq \boxed{3}",
        r"\pi \cdot \boxed{3}",
        r"\sqrt{\boxed{2}}",
    ],
)
def test_a_box_inside_a_formula_is_not_the_answer(formula):
    assert read_solution(f"Work.\nSo ${formula}$", QUESTION) is None


@pytest.mark.parametrize(
    "reply",
    [
        "Verdict: [[SECOND]]\nLosing choice: [[FIRST]]",
        "Final verdict: [[FIRST]] contains an error, so [[SECOND]] wins.",
        "The wrong choice is [[FIRST]].",
        "Wrong: [[FIRST]]\nThe other one is right.",
        "Falsch ist: [[FIRST]].\nDie zweite Lösung ist richtig.",
        "错误的是：[[FIRST]]。第二个是对的。",
        "One might think the first solution is better, but it has an error.",
        "Verdict: [[SAME]] does not apply. [[SECOND]]",
        "Verdict: [[FIRST]]\n\nSorry, I meant [[SECOND]].",
        "Verdict: [[FIRST]] loses.",
        "Richtig: [[SECOND]]\nFalsch: [[FIRST]]",
    ],
)
def test_conflicting_or_doubtful_labels_are_no_verdict(reply):
    assert read_verdict(reply, LABELS) is None


def test_a_bare_label_after_a_sentence_is_the_verdict():
    assert read_verdict("I worked it out. [[FIRST]]", LABELS) == "FIRST"


@pytest.mark.parametrize(
    ("answer_format", "a", "b"),
    [
        ("math", r"\text{Amy}", r"\text{May}"),
        ("math", r"12\text{ a.m.}", r"12\text{ p.m.}"),
        ("math", "4:30", "2:15"),
        ("math", r"\{1,2\}", "(1,2)"),
        ("math", "1,1,2", "1,2,2"),
        ("math", "seat", "east"),
        ("auto", "3 eighths", "3"),
        ("auto", "3 quarters", "3"),
        ("auto", "2 quadrillion", "2"),
        ("auto", "5 grand", "5"),
        ("auto", "5 fewer", "5"),
        ("auto", "2 ab", "2"),
        ("auto", "4 r^2", "4"),
        ("auto", "120/80", "150/100"),
        ("auto", r"2^\frac{1}{2}", "2^1/2"),
        ("auto", "n!", "n"),
        ("auto", "2. or 3.", "2"),
        ("exact", "[1, 0]", "[True, False]"),
        ("exact", "{1: 2}", "{True: 2}"),
        ("exact", "[ABC]", "[abc]"),
        ("exact", "[a b]", "[a  b]"),
        ("exact", "00", "0"),
    ],
)
def test_lookalikes_neither_agree_nor_score(answer_format, a, b):
    first, second = (read_gold(text, QUESTION, answer_format) for text in (a, b))
    assert not same_answer(first, second, answer_format)
    assert not is_correct(first, second, answer_format)


@pytest.mark.parametrize("unit", ["apples", "people", "months", "sq ft", "m^2", "hr", "km/h"])
def test_what_a_number_counts_may_be_left_off(unit):
    assert same_answer(stated(f"5 {unit}"), stated("5"))
    assert is_correct(stated(f"5 {unit}"), stated("5"))


def test_an_unreduced_fraction_agrees_only_with_itself_and_scores_by_value():
    assert same_answer(stated("6/8"), stated(r"\frac{6}{8}"))
    assert not same_answer(stated("6/8"), stated("3/4"))
    assert is_correct(stated("6/8"), stated("3/4"))
