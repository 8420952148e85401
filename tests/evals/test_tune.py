"""`jh-graph tune` and the config that it writes, over HTTP."""

import csv
import json
import logging
import math
import re
import sqlite3
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from jh_graph import (
    GENERATED,
    ConfigError,
    GoalNotMet,
    ProviderError,
    Solver,
    create_jekyll_hyde,
    tune,
)
from jh_graph.evals.tuning import Job
from jh_graph.evals.tuning.replies import Replies
from jh_graph.evals.tuning.rules import JUDGE, Replay
from jh_graph.evals.tuning.search import Search
from jh_graph.files.cases import load_cases
from tests.provider import Say

PRICES = {"openai:small": (0.1, 0.1), "openai:medium": (0.3, 0.3), "openai:large": (9, 9)}
MISSES = {"small": 0.5, "medium": 0.5, "large": 0.1, "broken": 2.0}
FLAGS = ["--prices", " ".join(f"{model}={a},{b}" for model, (a, b) in PRICES.items())]
SOLVERS = [flag for model in PRICES for flag in ("--solver", model)]


def sums(count):
    return [{"question": f"What is {n} plus 1000?", "answer": n + 1000} for n in range(count)]


def number_in(request):
    return int(re.search(r"What is (\d+) plus", request.text)[1])


def draw(request):
    """Whether a model is right, and its noise. Hard questions are hard for every model."""
    n = number_in(request)
    random = Random(f"{n} {request.model} {request.system} {request.temperature}")
    hardness = 1.0 if MISSES[request.model] > 1 else Random(n).random() ** 2
    return random.random() > MISSES[request.model] * hardness, random


def solve(request):
    if request.role == "persona":
        return '{"job": "Accountant"}'
    if request.role == "judge":
        return request.labels[request.answers[1] == str(number_in(request) + 1000)]
    right, random = draw(request)
    answer = number_in(request) + 1000 + (0 if right else random.randint(1, 9))
    return f"{'Add. ' * random.randint(3, 6 if right else 9)}\nFinal answer: {answer}"


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(autouse=True)
def _models(provider, tmp_path, monkeypatch):
    provider.respond = solve
    monkeypatch.chdir(tmp_path)


def replayed(rows, options, limit):
    """Where the search believes that each row ends."""
    goal = {"max_error": limit, "match": None, "within": None, "output": None}
    job = Job.check(lambda **loading: load_cases(rows, **loading), options, **goal)
    replies = Replies(job.stored_rows("policy.toml.run"), job.candidates.settings().answer_type)
    search = Search(replies, replace(job.goal, opening=job.candidates.generating))
    rule = search.best(limit)
    return job.cases, replies, rule, Replay(replies, search.weights, slice(None)).run(rule)


def assert_runs_as_searched(rows, options, limit):
    cases, replies, rule, ends = replayed(rows, options, limit)
    results = create_jekyll_hyde(config="policy.toml").batch([case.as_input() for case in cases])
    assert [r["status"] == "answered" for r in results] == list(ends.answered(rule.threshold))
    assert [r["best_guess"] or r["answer"] for r in results] == [
        row.solutions[n]["answer"] for row, n in zip(replies.rows, ends.chosen, strict=True)
    ]
    assert [r["usage"]["cost"] for r in results] == pytest.approx(list(ends.cost), abs=1e-10)
    assert all(0 < result["confidence"] < 1 for result in results)
    return rule, results


def test_the_config_runs_row_for_row_as_it_was_searched(cli, provider, tmp_path, caplog):
    rows = sums(120)
    command = ["tune", write_rows(tmp_path / "rows.csv", rows), *SOLVERS, *FLAGS]
    done = cli(*command, "--max-error", "0.06")
    assert done.returncode == 0, done.stderr
    assert len(provider.requests) == 3 * 120
    assert "at most 6% of the answers are wrong" in done.stdout
    assert re.search(r"\d+% +\$[\d.]+ +[\d.]+%.* <- tuned", done.stdout)
    text = (tmp_path / "policy.toml").read_text()
    assert "sk-test" not in text

    # The same goal gives the same file, and another needs no call.
    looser = json.loads(cli(*command, "--max-error", "40%", "--json").stdout)
    assert (looser["solvers"], looser["answered"]) == (["openai:small"], 1)
    assert cli(*command, "--max-error", "0.06").returncode == 0
    assert (tmp_path / "policy.toml").read_text() == text
    assert len(provider.requests) == 3 * 120

    options = {"solvers": list(PRICES), "prices": PRICES}
    _, results = assert_runs_as_searched(rows, options, 0.06)
    assert len({len(result["solutions"]) for result in results}) > 1
    assert not caplog.records

    question = {"question": rows[0]["question"]}
    with caplog.at_level(logging.WARNING):
        other = create_jekyll_hyde(config="policy.toml", instructions="Be brief.").invoke(question)
    assert other["confidence"] is None
    assert "lost its promise" in caplog.text
    strict = create_jekyll_hyde(config="policy.toml", min_confidence=1).invoke(question)
    assert (strict["status"], strict["reason"]) == ("cant_answer", "low_confidence")

    provider.respond = lambda r: Say(status=500) if r.model == "medium" else solve(r)
    with pytest.raises(ProviderError):
        create_jekyll_hyde(config="policy.toml", min_confidence=1, max_retries=0).invoke(question)


def test_one_model_is_tried_in_a_role_sampled_and_judged(provider):
    rows, options = sums(80), {"model": "openai:small", "prices": PRICES, "samples": 1}
    options["instructions"] = "Add the numbers."

    def respond(request):  # Samples are no help, so only the judge can settle a difference.
        is_sample = request.role == "neutral" and request.temperature
        return "Final answer: 0" if is_sample else solve(request)

    provider.respond = respond
    tuning = tune(rows, max_error=0.1, output="policy.toml", **options)
    assert len(provider.asked("persona")) == 1
    assert tuning.solvers == ["openai:small", "openai:small as Accountant"]
    assert "the judge" in str(tuning)

    assert 'persona = "Accountant"' in tuning.path.read_text()
    rule, results = assert_runs_as_searched(rows, options | {"persona": "Accountant"}, 0.1)
    assert JUDGE in rule.order
    assert any(result["rounds"] for result in results)
    assert len(provider.asked("persona")) == 1


def test_a_generated_persona_is_named_as_it_was_in_tuning(provider):
    solvers = ["openai:small", "openai:medium", Solver("openai:large", GENERATED)]
    rows, options = sums(60), {"solvers": solvers, "prices": PRICES}
    tuning = tune(rows, max_error=0.1, output="policy.toml", **options)
    assert "openai:large in a role" in tuning.solvers
    graph = create_jekyll_hyde(config="policy.toml")
    results = graph.batch([{"question": row["question"]} for row in rows[:10]])
    assert {result["persona"] for result in results} == {"Accountant"}
    assert not provider.asked("personas")


def test_log_probabilities_pick_out_labels_and_their_loss_holds_back(provider):
    def label(request):
        right, random = draw(request)
        parity = ["even", "odd"][(number_in(request) + (not right)) % 2]
        chance = random.uniform(0.97, 0.999) if right else random.uniform(0.5, 0.9)
        return Say(json.dumps({"label": parity}), logprob=math.log(chance))

    provider.respond = label
    rows = [{**row, "answer": ["even", "odd"][n % 2]} for n, row in enumerate(sums(100))]
    labels = {"even": "A multiple of two", "odd": 'Not "even"'}
    options = {"solvers": ["openai:small", "openai:large"], "prices": PRICES, "labels": labels}
    tuning = tune(rows, max_error=0.06, output="policy.toml", **options)
    assert tuning.policy.uses_logprobs
    _, results = assert_runs_as_searched(rows, options, 0.06)
    assert sum(result["status"] == "answered" for result in results) > 75

    provider.respond = lambda request: label(request).text
    blind = create_jekyll_hyde(config="policy.toml").invoke({"question": rows[0]["question"]})
    assert blind["reason"] == "low_confidence"


def test_a_label_that_models_fall_back_on_is_held_back_even_when_they_agree(provider):
    labels = ["reset password", 'a "b".c', "other"]

    def label(request):
        n = number_in(request)
        return json.dumps({"label": "other" if n % 4 == 0 else labels[n % 3]})

    provider.respond = label
    rows = [{**row, "answer": labels[n % 3]} for n, row in enumerate(sums(200))]
    options = {"solvers": ["openai:small", "openai:large"], "prices": PRICES, "labels": labels}
    tune(rows, max_error=0.05, output="policy.toml", **options)
    _, results = assert_runs_as_searched(rows, options, 0.05)
    assert {result["value"] for result in results} == {*labels[:2], None}
    assert {result["best_guess"] for result in results} == {"other", None}


def test_replies_that_an_older_release_read_are_read_again_for_nothing(provider):
    options = {"solvers": list(PRICES), "prices": PRICES, "max_error": 0.2, "output": "policy.toml"}
    first, paid = tune(sums(60), **options), len(provider.requests)
    with closing(sqlite3.connect("policy.toml.run/run.sqlite")) as db, db:
        db.execute("UPDATE meta SET value = '2' WHERE name = 'reader'")
        db.execute("UPDATE records SET result = json_set(result, '$.solutions[0].answer', '0')")
    assert tune(sums(60), **options).policy == first.policy
    assert len(provider.requests) == paid


def test_records_with_models_that_have_no_price(provider):
    schema = {
        "type": "object",
        "properties": {"sum": {"type": "integer"}, "note": {"type": "null", "default": None}},
        "required": ["sum"],
    }
    provider.respond = lambda request: json.dumps({"sum": int(solve(request).split()[-1])})
    rows = [{**row, "answer": {"sum": row["answer"]}} for row in sums(40)]
    solvers = ["openai:small", "openai:large"]
    tuning = tune(rows, solvers=solvers, schema=schema, max_error=0.3, output="policy.toml")
    assert tuning.cost_unit == "tokens"
    assert "A price is unknown" in str(tuning)
    result = create_jekyll_hyde(config="policy.toml").invoke({"question": rows[1]["question"]})
    assert result["value"] == {"sum": 1001}
    assert result["confidence"] > 0.5


def test_too_few_rows_exit_1_with_what_they_support(cli, provider, tmp_path):
    command = ["tune", write_rows(tmp_path / "rows.csv", sums(40)), *SOLVERS, *FLAGS, "--max-error"]
    done = cli(*command, "0.01")
    assert done.returncode == 1
    assert int(re.search(r"About ([\d,]+) more rows", done.stdout)[1].replace(",", "")) > 260
    assert not (tmp_path / "policy.toml").exists()
    assert cli(*command, re.search(r"They support (\d+%)", done.stdout)[1]).returncode == 0

    # Copies are no new evidence, and are not paid for.
    write_rows(tmp_path / "rows.csv", sums(40) * 20)
    done = cli(*command, "0.01")
    assert done.returncode == 1
    assert "counted once" in done.stdout
    assert len(provider.requests) == 3 * 40


def test_match_needs_no_labels_and_falls_back_to_the_model(cli, tmp_path):
    rows = write_rows(tmp_path / "rows.csv", [{"question": row["question"]} for row in sums(60)])
    command = ["tune", rows, *SOLVERS[:4], *FLAGS, "--match", "openai:large", "--json"]
    alone = json.loads(cli(*command).stdout)
    assert alone["solvers"] == ["openai:large"]
    cheaper = json.loads(cli(*command, "--within", "0.15").stdout)
    assert "measures agreement with that model" in cheaper["promise"]
    assert cheaper["answered"] == 1
    assert cheaper["cost"] < alone["cost"] / 2


def test_a_budget_stops_the_run_and_the_same_command_goes_on(cli, provider, tmp_path):
    rows = write_rows(tmp_path / "rows.csv", sums(40))
    command = ["tune", rows, *SOLVERS[2:], *FLAGS, "--max-error", "0.4"]
    assert "No model was called" in cli(*command, "--dry-run").stdout
    done = cli(*command, "--max-calls", "50")
    assert done.returncode == 3
    assert re.search(r"The budget covered 2\d of 40 rows", done.stdout)
    assert cli(*command).returncode == 0
    assert len(provider.requests) == 80


def test_failed_rows_are_not_wrong_answers(provider):
    def failing_below(limit):
        return lambda request: (
            Say(status=400)
            if request.model == "large" and number_in(request) < limit
            else f"Final answer: {number_in(request) + 1000}"
        )

    options = {"solvers": ["openai:small", "openai:large"], "max_retries": 0, "run_dir": "run"}
    provider.respond = failing_below(6)
    with pytest.raises(GoalNotMet, match="A call failed on 6 of 40 rows"):
        tune(sums(40), max_error=0.1, **options)
    provider.respond = failing_below(1)
    tuning = tune(sums(40), max_error=0.1, **options)
    assert (tuning.rows, tuning.measured.error) == (39, 0)


def test_the_shared_server_stays_with_its_model_and_no_key_is_written(provider, tmp_path):
    solvers = ["openai:broken", "openai:large"]
    options = {"base_url": provider.url, "api_key": "sk-own-0123456789", "output": "policy.toml"}
    tune(sums(24), solvers=solvers, max_error=0.3, **options)
    text = (tmp_path / "policy.toml").read_text()
    assert "sk-own" not in text
    assert tomllib.loads(text)["model"] == "openai:broken"
    assert tomllib.loads(text)["solvers"] == [{"model": "openai:large"}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name one goal"),
        ({"max_error": 0.1, "match": "openai:large"}, "Name one goal"),
        ({"max_error": 5}, "such as 0.05 for 5%"),
        ({"max_error": math.nan}, "such as 0.05 for 5%"),
        ({"max_error": 0.1, "within": 0.1}, "goes with --match"),
        ({"match": "openai:small"}, "Name cheaper models"),
        ({"max_error": 0.1, "output": "mine.toml"}, "tune did not write it"),
        ({"max_error": 0.1, "solvers": [Solver("openai:small", api_key="k")]}, "holds no key"),
        (
            {"max_error": 0.1, "model_options": {"default_headers": {"x-api-key": "k"}}},
            "holds no key",
        ),
    ],
)
def test_what_is_wrong_is_refused_before_any_call(provider, tmp_path, options, message):
    (tmp_path / "mine.toml").write_text('model = "local"\n')
    with pytest.raises(ConfigError, match=message):
        tune(sums(20), **{"solvers": ["openai:small"], "output": "policy.toml", **options})
    assert not provider.requests
    assert (tmp_path / "mine.toml").read_text() == 'model = "local"\n'


def test_the_packaged_tickets_load():
    cases = load_cases("tickets", labels=["billing", "delivery", "account", "bug", "returns"])
    assert len({case.question for case in cases}) == 180


STORED_POLICY = Path(__file__).parents[1] / "fixtures/format-2/policy.toml"


def test_an_edited_threshold_loses_the_promise(provider, tmp_path, caplog):
    edited = re.sub(r"min_confidence = .*", "min_confidence = 0.01", STORED_POLICY.read_text())
    (path := tmp_path / "edited.toml").write_text(edited)
    provider.play()
    assert create_jekyll_hyde(config=path).invoke("What is 6 times 7?")["confidence"] is None
    assert "lost its promise" in caplog.text


@pytest.mark.parametrize("before", [[("system", "Use Roman numerals.")], ["Hi", ("ai", "Hello")]])
def test_a_kind_of_input_that_the_rows_lacked_has_no_confidence(provider, before):
    provider.play()
    result = create_jekyll_hyde(config=STORED_POLICY).invoke([*before, "What is 6 times 7?"])
    assert (result["answer"], result["confidence"]) == ("42", None)


def test_a_common_question_that_is_answered_wrongly_counts_each_time(provider):
    rows = sums(60) + [{**sums(61)[-1], "answer": "1"}] * 50 + sums(1) * 200
    provider.respond = lambda request: f"Final answer: {number_in(request) + 1000}"
    with pytest.raises(GoalNotMet):
        tune(rows, solvers=["openai:a", "openai:b"], max_error=0.1)
