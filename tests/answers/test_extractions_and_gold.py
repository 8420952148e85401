"""Replies to the answer trigger, and gold labels."""

import pytest

from jh_graph.answers import Answer, read_extraction, read_gold

PLANET = "Which planet is largest? (A) Mars (B) Venus (C) Jupiter"
PRIMES = "Which of these are prime? (A) 2 (B) 4 (C) 5"
ESSAY = "Blue light scatters most.\n\nAt dusk the path is longer, so the sky turns red."


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        ("How many eggs?", " 48 eggs.", Answer("48", "number", "eggs")),
        ("How many eggs?", "48, because 4 * 12 = 48", Answer("48", "number")),
        ("How many eggs?", "4 * 12 = 48", Answer("48", "number")),
        ("How many floors up?", "On the 18th floor.", Answer("On the 18th floor", "text")),
        ("Who wrote Hamlet?", "Shakespeare. He wrote it in 1600.", Answer("Shakespeare", "text")),
        ("Who sang it?", "Therefore, the final answer is No Doubt.", Answer("No Doubt", "text")),
        ("Which language?", "C++", Answer("C++", "text")),
        ("Why is the sky blue?", ESSAY, Answer(ESSAY.rstrip("."), "text")),
        ("Is 9 prime?", "No, I am not sure why you ask.", Answer("no", "yes_no")),
        ("Is there a word for it?", "Petrichor.", Answer("Petrichor", "text")),
        (PLANET, "(C) Jupiter.", Answer("C", "choice")),
        (PLANET, "(C) Jupiter and (B) Venus.", Answer("B, C", "choices")),
        (PRIMES, "(A) 2 and (C) 5.", Answer("A, C", "choices")),
        (PLANET, "(B) Venus or (C) Jupiter.", None),
        (PLANET, "None of the options.", None),
        ("Is 9 prime?", "It depends on the base.", None),
        ("Who wrote Hamlet?", "I don't know.", None),
        ("How many eggs?", "Ann keeps 48 eggs.", Answer("48", "number", "eggs")),
        ("Join the letters.", 'The new word is "nk".', Answer("nk", "exact")),
        ("¿Cuántos millones?", "4 millones", None),
        ("How far?", '{"answer": 5, "unit": "cm"}', Answer("5", "number", "cm")),
        ("¿Cuánto pesa?", '{"answer": 1.125, "unit": null}', Answer("1.125", "number")),
        ("Wie viel kostet es?", '{"answer": 1.250, "unit": "Euro"}', None),
        ("Сколько жителей?", '{"answer": 4, "unit": "миллиона"}', None),
        ("Who?", '{"answer": null, "unit": null}', None),
        (PRIMES, '{"answer": ["C", "A"]}', Answer("A, C", "choices")),
        (PRIMES, '{"answer": []}', None),
        (PRIMES, '{"answer": ["A", "B", "C"]}', None),
        ("Who wrote Hamlet?", "I'm sorry, but I can't assist with that.", None),
        ("Who wrote Hamlet?", "Therefore, the final answer is", None),
    ],
)
def test_extraction(question, reply, expected):
    assert read_extraction(reply, question) == expected


def test_a_number_may_name_what_the_question_counts():
    answer = read_extraction("Son unas 12 manzanas.", "¿Cuántas manzanas hay?", "number")
    assert answer == Answer("12", "number", "manzanas")


def test_a_cut_extraction_keeps_only_a_finished_answer():
    assert read_extraction("48. This is bec", "How many?", truncated=True).value == "48"
    assert read_extraction("4", "How many?", truncated=True) is None


@pytest.mark.parametrize(
    ("label", "question", "answer_format", "expected"),
    [
        ("1,500", "How many?", "auto", Answer("1500", "number")),
        ("0", "How many?", "number", Answer("0", "number")),
        ("43.0", "How many?", "number", Answer("43", "number")),
        ("3 + 4 = 7\n#### 7", "How many?", "auto", Answer("7", "number")),
        ("many", "How many?", "number", None),
        ("Yes", "Tell me.", "auto", Answer("yes", "yes_no")),
        ("TRUE", "Is 7 prime?", "auto", Answer("yes", "yes_no")),
        ("0", "Is 9 prime?", "auto", Answer("no", "yes_no")),
        ("c", PLANET, "auto", Answer("C", "choice")),
        ("jupiter", PLANET, "auto", Answer("C", "choice")),
        ("Pluto", PLANET, "auto", None),
        ("2021-05-01", "When?", "auto", Answer("2021-05-01", "text")),
        ("2021-05-01 00:00:00", "When, in MM/DD/YYYY?", "auto", Answer("05/01/2021", "text")),
        ("1,500", "Which label?", "text", Answer("1,500", "text")),
        ("unknown", "Who was he?", "auto", Answer("unknown", "text")),
        ("  ", "Who was he?", "auto", None),
    ],
)
def test_gold(label, question, answer_format, expected):
    assert read_gold(label, question, answer_format) == expected
