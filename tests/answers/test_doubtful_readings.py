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


SHOP = "A shop sold 40 bottles, and then 2 more. How many bottles were sold in total?"


@pytest.mark.parametrize(
    ("question", "remark"),
    [
        (SHOP, "The shop sold 42 bottles altogether."),
        (SHOP, "The total is **42**."),
        ("Olivia had $50 and has $8 left. How much has she spent?", "Olivia spent $42."),
        ("¿Cuántas botellas vendió la tienda?", "La tienda vendió 42 botellas."),
    ],
)
def test_a_remark_may_restate_the_number_in_the_words_of_the_question(question, remark):
    assert read_solution(f"Final answer: 42\n\n{remark}", question).value == "42"


@pytest.mark.parametrize(
    "remark",
    [
        "Not 42.",
        "Hmm, 42 is wrong.",
        "Nein, nicht 42.",
        "Sorry, I meant negative 42.",
        "The true count must be more than 42.",
        "The total is -42.",
        "The total is -$42.",
        "The total is 42.5.",
        "The total is 142.",
        "The total is 42 + 42.",
        "The shop sold 42% of the bottles.",
        "The shop sold 42 percent of the bottles.",
        "The shop sold 42 dozen bottles.",
        "The shop sold 42 thousand bottles.",
        "The shop sold 42 bottles, and then 2 more.",
    ],
)
def test_any_other_remark_with_the_number_may_change_it(remark):
    assert read_solution(f"Final answer: 42\n\n{remark}", SHOP) is None


def test_tiny_numbers_differ_beside_a_percent_sign():
    tiny, other = stated(r"\frac{1}{10^{7}}\text{ \%}", "math"), stated("0.0000003", "math")
    assert not is_correct(tiny, other, "math")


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
