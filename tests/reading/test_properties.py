"""What holds for every reply."""

import re
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from jh_graph import reading

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)

PIECES = [
    *"{}[]()\"'\\$%*_-–−+=/^.,:;?! \n\t\x00\ud800019ABaeİſ٣²½",
    *["The answer is ", "\\boxed{", "\\frac{", "<think>", "</think>", '{"answer": ', '{"job": "'],
    *[
        "[[A]]",
        "verdict: ",
        "(A) ",
        "(B) ",
        "yes",
        "So ",
        " million",
        "1e99",
        " and ",
        "five",
        " m",
    ],
    *["May 1, 2021", "13/13/2021", "first score: ", "\\u00", "Is it ", "How many "],
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=30)
questions = texts | st.sampled_from(["How many?", "Is it red?", "Which? (A) 1 (B) red", "Who?"])
formats = st.sampled_from(["auto", "number", "choice", "yes_no", "text"])
SHAPES = {"number": r"-?[0-9]+(\.[0-9]+)?", "choice": "[A-Z]", "yes_no": "yes|no", "text": "(?s).+"}


@seeded
@given(texts, questions, formats, st.booleans())
def test_any_text_gives_nothing_or_a_well_formed_answer(text, question, answer_format, truncated):
    answers = [
        reading.read_solution(text, question, answer_format, truncated=truncated),
        reading.read_extraction(text, question, answer_format, truncated=truncated),
        reading.read_gold(text, question, answer_format),
    ]
    for answer in filter(None, answers):
        assert answer_format in ("auto", answer.kind)
        assert re.fullmatch(SHAPES[answer.kind], answer.value)
        assert reading.same_answer(answer, answer)


@seeded
@given(texts, texts)
def test_agreement_is_symmetric_and_counts_as_correct(first, second):
    a, b = (
        reading.read_gold(text, "What?") or reading.Answer("x", "text") for text in (first, second)
    )
    assert reading.same_answer(a, b) == reading.same_answer(b, a)
    assert reading.is_correct(a, b) >= reading.same_answer(a, b)


@seeded
@given(texts, st.booleans())
def test_any_text_gives_valid_verdicts_scores_and_personas(text, truncated):
    assert reading.read_verdict(text, ("A", "B"), truncated=truncated) in ("A", "B", None)
    assert all(1 <= score <= 10 for score in reading.read_scores(text) or ())
    assert len(reading.read_reasoning(text)) <= len(text)
    for title in reading.read_personas(text, truncated=truncated):
        assert len(title) <= 80
        assert title.isprintable()


@seeded
@given(
    st.integers(-(10**24), 10**24),
    st.integers(0, 4),
    st.sampled_from(["The answer is {:,f}.", "\\boxed{{{:f}}}", "So it is **{:,f}** kg."]),
)
def test_a_number_survives_its_notation(digits, places, template):
    number = Decimal(digits).scaleb(-places)
    assert Decimal(reading.read_solution(template.format(number), "How much?").value) == number


@seeded
@given(st.integers(0, 60))
def test_a_reply_cut_anywhere_never_gives_another_answer(length):
    reply = "First 12 * 9 = 108. So it is more. The answer is 1,108.25. Done."
    answer = reading.read_solution(reply[:length], "How much?", truncated=True)
    assert answer is None or answer.value == "1108.25"
