"""Labels, records, tool calls, prose, and the judge alone."""

import asyncio
import json
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.exceptions import OutputParserException
from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator

from jh_graph import CANT_ANSWER, ChatJekyllHyde, ConfigError, compare, create_jekyll_hyde
from tests.provider import Say, always_first, in_turn, prefer
from tests.sums import MODEL

TASK = {"instructions": "Sort the ticket.", "labels": ["Billing", "bug_report"]}
A, B, C = (f"openai:{name}" for name in "abc")


def favouring(text):
    """A judge that picks the solution that holds `text`."""
    return lambda r: r.labels[text in r.text.rpartition("Second solution's answer")[2]]


@pytest.mark.parametrize(
    "reply", ['{"label": "bug_report"}', "Bug report.", "It crashes.\nFinal answer: bug_report"]
)
def test_a_label_comes_in_the_users_spelling(provider, reply):
    provider.play(neutral=reply, in_role="bug_report")
    result = create_jekyll_hyde(MODEL, **TASK).invoke("It crashes")
    assert (result["value"], result["support"]["level"]) == ("bug_report", "unanimous")
    request = provider.asked("neutral")[0]
    assert request.system.startswith("Sort the ticket.") and request.text == "It crashes"
    assert "bug_report" in json.dumps(request.body["response_format"])


def test_an_invented_label_is_no_answer(provider):
    provider.play(neutral="refund", in_role="refund", correction="refund")
    result = create_jekyll_hyde(MODEL, **TASK).invoke("Pay me back")
    assert (result["answer"], result["reason"]) == (CANT_ANSWER, "unreadable")


@pytest.mark.parametrize("use_async", [False, True])
def test_a_fixed_task_names_its_persona_once(provider, use_async):
    provider.play(neutral="Billing", in_role="Billing")
    graph, rows = create_jekyll_hyde(MODEL, **TASK), [f"Invoice {n}" for n in range(6)]
    results = asyncio.run(graph.abatch(rows)) if use_async else graph.batch(rows)
    assert sorted(result["usage"]["calls"] for result in results) == [2, 2, 2, 2, 2, 3]
    (request,) = provider.asked("persona")
    assert "Sort the ticket." in request.text and "Invoice" not in request.text


def test_the_judge_gets_the_instructions_before_the_question(provider):
    provider.play(neutral="Billing", in_role="bug_report", judge=prefer("Billing"))
    assert create_jekyll_hyde(MODEL, **TASK).invoke("Charged twice")["answer"] == "Billing"
    text = provider.asked("judge")[0].text
    assert text.index("Sort the ticket.") < text.index("Charged twice") and "SAME" not in text


def test_the_log_probability_of_an_answer(provider):
    provider.play(neutral=Say("Billing", logprob=-0.25))
    graph = create_jekyll_hyde(MODEL, method="base", logprobs=True, **TASK)
    assert graph.invoke("Charged twice")["solutions"][0]["logprob"] == -0.25


@pytest.mark.parametrize(("other", "logprob"), [("bug", -0.25), ("card_lost", -2.25)])
def test_the_end_of_a_label_counts_only_where_another_goes_on(provider, other, logprob):
    provider.play(neutral=Say("card", logprob=-0.25, end_logprob=-2.0))
    graph = create_jekyll_hyde(MODEL, method="base", logprobs=True, labels=["card", other])
    assert graph.invoke("My card")["solutions"][0]["logprob"] == logprob


class Vendor(BaseModel):
    name: str
    city: str


class Invoice(BaseModel):
    vendor: Vendor
    net: int
    total: int

    @model_validator(mode="after")
    def _adds_up(self):
        if self.total < self.net:
            raise ValueError("the total is below the net amount")
        return self


def invoice(name="Acme", city="Oslo", net=100, total=120):
    return {"vendor": {"name": name, "city": city}, "net": net, "total": total}


def play_records(provider, *records, **others):
    replies = dict(zip("abc", records, strict=False))
    provider.play(neutral=lambda request: json.dumps(replies[request.model]), **others)


def test_a_record_is_put_together_field_by_field(provider):
    play_records(provider, invoice(city="Bergen"), invoice(net=90), invoice(name="Acne"))
    result = create_jekyll_hyde(solvers=[A, B, C], schema=Invoice).invoke("An invoice")
    assert result["value"] == invoice() == json.loads(result["answer"])
    agreeing = {name: votes["agreeing"] for name, votes in result["fields"].items()}
    assert agreeing == {"vendor.name": 2, "vendor.city": 2, "net": 2, "total": 3}
    assert result["support"]["level"] == "close_vote"


def test_the_judge_is_told_where_two_records_differ(provider):
    play_records(provider, invoice(city="Bergen"), invoice(), judge=favouring("Oslo"))
    result = create_jekyll_hyde(solvers=[A, B], schema=Invoice).invoke("An invoice")
    assert (result["value"], result["decided_by"]) == (invoice(), "judge")
    assert "differ in: vendor.city." in provider.asked("judge")[0].text


def test_a_merged_record_that_fails_its_validators_goes_to_the_judge(provider):
    class Odd(BaseModel):
        a: int
        b: int
        c: int

        @model_validator(mode="after")
        def _not_all_one(self):
            assert self.a + self.b + self.c < 3
            return self

    records = [{name: int(name != zero) for name in "abc"} for zero in "abc"]
    play_records(provider, *records, judge=favouring('"b": 0'))
    result = create_jekyll_hyde(solvers=[A, B, C], schema=Odd).invoke("Three bits")
    assert (result["value"], result["decided_by"]) == (records[1], "judge")


@pytest.mark.parametrize("second,answered", [(invoice(), True), (invoice(total=2), False)])
def test_an_invalid_record_is_asked_for_again_with_the_error(provider, second, answered):
    play_records(provider, invoice(total=1), correction=json.dumps(second))
    result = create_jekyll_hyde(A, method="base", schema=Invoice).invoke("An invoice")
    assert "below the net amount" in provider.asked("correction")[0].text
    assert result["value"] == result["solutions"][0]["value"] == (invoice() if answered else None)


def test_a_record_that_was_cut_off_is_not_mended(provider):
    provider.play(neutral=Say('{"total": 12', finish="length"))
    graph = create_jekyll_hyde(MODEL, method="base", schema={"type": "object"})
    assert graph.invoke("An invoice")["reason"] == "truncated"


class Line(TypedDict):
    item: Annotated[str, ..., "What was sold"]
    count: Annotated[int, 1, "How many"]


class Order(TypedDict):
    lines: list[Line]
    first: Line | None


@pytest.mark.parametrize(
    "schema,record",
    [
        (Invoice, invoice()),
        (Invoice.model_json_schema(), invoice()),
        (Order, {"lines": [{"item": "jar", "count": 2}], "first": None}),
    ],
)
def test_structured_output(provider, schema, record):
    provider.play(neutral=f"```json\n{json.dumps(record)}\n```", in_role=json.dumps(record))
    parsed = ChatJekyllHyde(MODEL).with_structured_output(schema).invoke("A document")
    assert parsed == (Invoice(**record) if schema is Invoice else record)


def test_structured_output_that_is_unsettled_raises(provider):
    play_records(provider, invoice(net=1), invoice(), judge=always_first)
    chat = ChatJekyllHyde(solvers=[A, B], max_attempts=1)
    with pytest.raises(OutputParserException, match=CANT_ANSWER):
        chat.with_structured_output(Invoice).invoke("An invoice")
    raw = chat.with_structured_output(Invoice, include_raw=True).invoke("An invoice")
    assert raw["parsed"] is None and raw["parsing_error"]


@pytest.mark.parametrize(
    "options,message",
    [
        ({"labels": ["only"]}, "2 to"),
        ({"labels": "a,b", "answer_format": "number"}, "only one of"),
        ({"schema": {"type": "array"}}, "object"),
        ({"schema": {"type": "objcet"}}, "Bad JSON Schema"),
        ({"schema": {"$ref": "http://127.0.0.1:1/other.json"}}, "does not define"),
        ({"schema": {"total": "number"}}, "Give a JSON Schema"),
        ({"schema": int}, "Pydantic model"),
        ({"tools": [{"type": "web_search"}]}, "function with a name"),
    ],
)
def test_a_bad_task_is_refused(provider, options, message):
    with pytest.raises(ConfigError, match=message):
        create_jekyll_hyde(MODEL, **options)


def run_agent(provider, **replies):
    runs = []

    def multiply(a: int, b: int) -> int:
        """Multiply two numbers."""
        runs.append((a, b))
        return a * b

    def step(first):
        return lambda r: f"It is {r.text}." if r.messages[-1]["role"] == "tool" else first

    provider.play(**{k: v if k in ("judge", "correction") else step(v) for k, v in replies.items()})
    agent = create_agent(ChatJekyllHyde(MODEL, max_attempts=1), [multiply])
    return agent.invoke({"messages": [("user", "6 times 7?")]})["messages"][-1].text, runs


def multiplying(**arguments):
    return Say(None, calls=[("multiply", arguments)])


def test_equal_calls_run_once(provider):
    twice = Say(None, calls=[("multiply", {"b": 7, "a": 6})] * 2)
    assert run_agent(provider, neutral=multiplying(a=6, b=7), in_role=twice) == (
        "It is 42.",
        [(6, 7)],
    )
    assert not provider.asked("judge")


def test_the_judge_settles_different_calls(provider):
    calls = {"neutral": multiplying(a=6, b=8), "in_role": multiplying(a=6, b=7)}
    assert run_agent(provider, **calls, judge=favouring('"b": 7')) == ("It is 42.", [(6, 7)])
    assert "Multiply two numbers." in provider.asked("judge")[0].text


def test_an_unsettled_call_does_not_run(provider):
    calls = {"neutral": multiplying(a=6, b=8), "in_role": multiplying(a=6, b=7)}
    assert run_agent(provider, **calls, judge=always_first) == (CANT_ANSWER, [])


def test_an_invalid_call_is_asked_for_again(provider):
    calls = {"neutral": multiplying(a=6), "in_role": multiplying(a=6, b=7)}
    assert run_agent(provider, **calls, correction=calls["in_role"])[1] == [(6, 7)]
    assert "'b' is a required property" in provider.asked("correction")[0].text


def test_no_call_wins_a_tie_or_is_guessed(provider):
    provider.play(neutral=in_turn(*(Say(None, calls=[("f", {"n": n})]) for n in (1, 2))))
    tools = [{"name": "f", "parameters": {"type": "object"}}]
    graph = create_jekyll_hyde(MODEL, method="base_voting", samples=2, tools=tools, best_guess=True)
    result = graph.invoke("Go")
    assert (result["status"], result["tool_calls"]) == ("cant_answer", [])


@pytest.mark.parametrize(
    "reply", ['{"a": 1}', "  SELECT 1;\n", "Roses are red,\n<reasoning>so</reasoning> be it."]
)
@pytest.mark.parametrize("method", ["jekyll_hyde", "panel", "base"])
def test_an_app_gets_the_reply_that_it_asked_for(provider, reply, method):
    provider.play(neutral=reply, in_role=reply, extraction="I don't know.")
    assert ChatJekyllHyde(MODEL, method=method).invoke("Write it.").text == reply
    assert provider.asked("neutral")[0].text == "Write it."


@pytest.mark.parametrize("method", ["jekyll_hyde", "panel"])
def test_a_shared_yes_does_not_make_two_texts_unanimous(provider, method):
    replies = [f"You can return it within {days} days. The answer is yes." for days in (90, 30)]
    provider.play(neutral=replies[0], in_role=replies[1], judge=favouring("30"))
    reply = ChatJekyllHyde(MODEL, method=method).invoke("Can I return it?")
    assert reply.response_metadata["jekyll_hyde"]["support"]["level"] != "unanimous"
    assert method == "panel" or reply.text == replies[1]


@pytest.mark.parametrize("second", ["[[SAME]]", "[[FIRST]]"])
def test_two_paraphrases_take_five_calls(provider, second):
    provider.play(
        neutral="It rains.", in_role="Rain is falling.", judge=in_turn("[[SAME]]", second)
    )
    result = create_jekyll_hyde(MODEL, answer_format="prose").invoke("The weather?")
    assert (result["usage"]["calls"], result["support"]["level"]) == (5, "judge")
    assert result["answer"] == result["explanation"]
    assert provider.asked("neutral")[0].text == "The weather?"


@pytest.mark.parametrize(
    "judge,winner,calls",
    [
        (prefer("41"), "a", 2),
        (prefer("42"), "b", 2),
        ("[[SAME]]", "same", 2),
        (always_first, None, 4),
    ],
)
def test_compare(provider, judge, winner, calls):
    provider.play(judge=judge)
    result = compare("What is 6 times 7?", "41", "42", MODEL, max_attempts=2)
    assert (result["winner"], result["usage"]["calls"]) == (winner, calls)


@pytest.mark.parametrize("labels,reply", [(["A+", "A", "B"], "A-"), (["0", "1"], "-1")])
def test_a_sign_is_part_of_a_label(provider, labels, reply):
    provider.play(neutral=reply, correction=reply)
    assert (
        create_jekyll_hyde(MODEL, method="base", labels=labels).invoke("Mark it")["value"] is None
    )


class Converted(BaseModel):
    cents: int = Field(0, validation_alias="Euros")
    iban: SecretStr

    @field_validator("cents")
    @classmethod
    def _in_cents(cls, euros):
        return euros * 100


def test_a_record_is_compared_as_written_and_converted_once(provider):
    records = ({"Euros": 4, "iban": iban} for iban in ("DE1", "FR2"))
    play_records(provider, *records, judge=favouring("FR2"))
    parsed = ChatJekyllHyde(solvers=[A, B]).with_structured_output(Converted).invoke("A bill")
    assert (parsed.cents, parsed.iban.get_secret_value()) == (400, "FR2")


@pytest.mark.parametrize(
    "reply,value",
    [
        ("{'total': 15,}", {"total": 15}),
        ('Here it is: {"total": 15}. Done.', {"total": 15}),
        ('{"total": 10 + 5}', None),
        ('[{"total": 15}]', None),
        ('{"x": 15}', None),
    ],
)
def test_only_the_layout_of_a_record_is_mended(provider, reply, value):
    provider.play(neutral=reply, correction=reply)
    schema = {"name": "bill", "schema": {"type": "object", "required": ["total"]}}
    assert (
        create_jekyll_hyde(MODEL, method="base", schema=schema).invoke("A bill")["value"] == value
    )


def test_one_null_does_not_end_the_vote_inside_an_object(provider):
    records = [{"v": None}, {"v": {"a": 1, "b": 1}}, {"v": {"a": 1, "b": 1}}]
    play_records(provider, *records)
    result = create_jekyll_hyde(solvers=[A, B, C], schema={"type": "object"}).invoke("A bill")
    assert (result["value"], list(result["fields"])) == (records[1], ["v.a", "v.b"])


def test_an_agents_response_format_is_a_record(provider):
    play_records(provider, invoice(city="Bergen"), invoice(net=90), invoice(name="Acne"))
    agent = create_agent(ChatJekyllHyde(solvers=[A, B, C]), [], response_format=Invoice)
    assert agent.invoke({"messages": ["An invoice"]})["structured_response"] == Invoice(**invoice())


def test_a_call_does_not_run_on_one_solvers_word_against_a_refusal(provider):
    calls = {"neutral": multiplying(a=6, b=7), "in_role": Say("", finish="content_filter")}
    assert run_agent(provider, **calls) == (CANT_ANSWER, [])


def test_equal_replies_that_the_app_cut_short_are_returned(provider):
    provider.play(neutral=Say("Roses are", "length"), in_role=Say("Roses are", "length"))
    reply = ChatJekyllHyde(MODEL).invoke("A poem", max_tokens=2)
    assert (reply.text, reply.response_metadata["finish_reason"]) == ("Roses are", "length")
