"""Every option, declared once. Flags, variables, config files and the manual's table follow."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    SecretStr,
    ValidationError,
    model_validator,
)

from jh_graph.answers import FORMATS, AnswerType, answer_type
from jh_graph.answers.labels import Labels
from jh_graph.answers.records import Record
from jh_graph.answers.tool_calls import Tools
from jh_graph.errors import ConfigError, check_names
from jh_graph.graph.config_file import is_json_text, read_small_file
from jh_graph.graph.connections import check_shared_key, connection_of
from jh_graph.graph.limits import MAX_QUESTION_CHARS, MAX_SOLVERS, check_persona
from jh_graph.graph.methods import (
    DEFAULT_METHOD,
    DEFAULT_WITH_SOLVERS,
    GENERATED,
    METHODS,
    Method,
    Solver,
    check_base_url,
    check_model,
)
from jh_graph.graph.options import load_solvers, options_for, with_config
from jh_graph.graph.policy import RULE_VERSION, Policy
from jh_graph.graph.prompts import PromptForm, Prompts
from jh_graph.models.connection import Model

_NOT_THE_RULE = {"promise", "tuned_for", "inputs"}


def _load_prompts(prompts: object) -> Prompts:
    if isinstance(prompts, Prompts):
        return prompts
    if isinstance(prompts, str | PathLike):
        return Prompts.from_file(Path(prompts))
    if isinstance(prompts, Mapping):
        return Prompts.from_dict(prompts)
    raise ValueError("give a Prompts, a dict or the path of a file")


def _load_json(given: object) -> object:
    """JSON text, or the path of a JSON file, as its value. Anything else is left as it is."""
    if not isinstance(given, str | PathLike):
        return given
    text = str(given) if is_json_text(given) else read_small_file(Path(given).expanduser())
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from None


def _load_labels(labels: object) -> object:
    if isinstance(labels, str) and not is_json_text(labels):
        return [label.strip() for label in labels.split(",") if label.strip()]
    return _load_json(labels)


def _load_prices(prices: object) -> object:
    if not isinstance(prices, str):
        return prices
    pairs = [text.rpartition("=") for text in prices.split()]
    if not all(model and price.count(",") == 1 for model, _, price in pairs):
        raise ValueError("write MODEL=IN,OUT, such as my-model=0.15,0.6")
    return {model: price.split(",") for model, _, price in pairs}


def _check_format(given: Any) -> object:
    answer_type(given)
    return given


_Model = Annotated[Model | None, PlainValidator(check_model)]
_Price = Annotated[float, Field(ge=0)]


@dataclass(frozen=True)
class Option:
    """How an option is shown. One with no `metavar` has no flag and no variable."""

    metavar: str | None
    help: str


def _option(metavar: str | None, help: str, default: object = None, **rules: Any) -> Any:
    field: Any = Field(default, description=help, **rules)
    field.metadata.append(Option(metavar, help))
    return field


class Settings(BaseModel):
    """The options of `create_jekyll_hyde`. Build them with `Settings.check`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: _Model = _option(
        "MODEL", "A LangChain chat model, provider:name, or local. It plays every unnamed role."
    )
    given_method: Annotated[Method | None, PlainValidator(Method.of)] = _option(
        "METHOD",
        f"One of {', '.join(METHODS)}, or your own. By default {DEFAULT_METHOD.name}, or "
        f"{DEFAULT_WITH_SOLVERS.name} with solvers.",
        alias="method",
    )
    config: Path | None = _option("FILE", "A TOML file of these options, such as tune writes.")

    instructions: str | None = _option(
        "TEXT", "The task, given once for every question.", max_length=MAX_QUESTION_CHARS
    )
    answer_format: Annotated[Any, AfterValidator(_check_format)] = _option(
        "FORMAT", f"The type of answer: {', '.join(FORMATS)}, or your own.", "auto"
    )
    labels: Annotated[Any, AfterValidator(_load_labels)] = _option(
        "A,B,C", "The answer is one of these: a list, or a dict of their descriptions."
    )
    schema_: Annotated[Any, AfterValidator(_load_json)] = _option(
        "FILE",
        "The answer is a record of this JSON Schema, Pydantic model or TypedDict.",
        alias="schema",
    )
    tools: Annotated[Any, AfterValidator(_load_json)] = _option(
        "FILE", "Tools that the answer may call, as LangChain or OpenAI describes them."
    )

    solvers: Annotated[tuple[Solver, ...], PlainValidator(load_solvers)] = _option(
        "MODEL", "The models or Solvers of panel or cascade, in the order to ask them.", ()
    )
    lead: float | None = _option(
        "N", "The lead that settles a vote in panel or cascade (default: 2).", gt=0
    )
    samples: int | None = _option(
        "N", "Votes (default: 5), or the most solvers in panel (10).", ge=1, le=MAX_SOLVERS
    )
    min_confidence: float | None = _option(
        "P", "With a tuned config, the confidence below which it can't answer.", ge=0, le=1
    )
    best_guess: bool = _option(
        "BOOL", 'Give the leading answer, marked as a guess, in place of "Can\'t answer".', False
    )

    persona_model: _Model = _option("MODEL", "Names the job.")
    persona_solver_model: _Model = _option("MODEL", "Solves in that role.")
    judge_model: _Model = _option("MODEL", "Compares the solutions.")
    strong_model: _Model = _option("MODEL", "Answers in cascade when the solvers differ.")
    max_attempts: int = _option("K", "The judge's attempts, each in both orders.", 5, ge=1)
    judge_temperature: float = _option("T", "The judge's temperature.", 0.7, ge=0, le=2)
    solver_temperature: float | None = _option(
        "T", "The solvers' temperature (default: 0, or 0.7 for votes).", ge=0, le=2
    )
    extraction: Literal["auto", "model"] | None = _option(
        "MODE", "auto: a second call only for an answer that isn't stated. model: for every one."
    )
    persona: Annotated[str | None, AfterValidator(check_persona)] = _option(
        "JOB", "A job title to use in place of a generated one."
    )
    prompts: Annotated[Prompts, PlainValidator(_load_prompts)] = _option(
        "FILE", "Your own wording: a Prompts, a dict, or a TOML or JSON file.", Prompts()
    )
    prompt_form: PromptForm = _option(
        "FORM", "The role message: persona, persona_task or task.", "persona"
    )

    base_url: Annotated[str | None, AfterValidator(check_base_url)] = _option(
        "URL", "The server of the first model that is named by a string."
    )
    api_key: SecretStr | None = _option(None, "That model's key.")
    api_key_env: str | None = _option("NAME", "The variable that holds that key.")
    model_options: Annotated[dict[str, Any], BeforeValidator(_load_json)] = _option(
        "JSON", 'Options for models named by a string, such as {"reasoning_effort": "low"}.', {}
    )
    max_tokens: int | None = _option("N", "The longest solution.", ge=1)
    logprobs: bool = _option("BOOL", "Ask for the log-probability of each answer.", False)
    timeout: float | None = _option(
        "SECONDS", "For one request (default: 120, or 1,800 for local).", gt=0
    )
    max_retries: int = _option("N", "Retries of a failed request or an empty reply.", 3, ge=0)
    prices: Annotated[dict[str, tuple[_Price, _Price]] | None, BeforeValidator(_load_prices)] = (
        _option("MODEL=IN,OUT", "Dollars for a million tokens in and out, for each model.")
    )
    cache: Path | None = _option("FILE", "A SQLite file in which replies are kept and reused.")
    given_policy: Policy | None = _option(
        None, "The rule that tune found. It comes from a config.", alias="policy"
    )

    @classmethod
    def check(cls, **options: Any) -> Self:
        """Build settings, or raise a short ConfigError. An option wins over the config file."""
        check_names("option", options, OPTIONS)
        given = with_config(options)
        check_names("option", given, OPTIONS)
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            message = first["msg"].removeprefix("Value error, ").rstrip(".")
            where = f"Bad {'.'.join(map(str, first['loc']))}: " if first["loc"] else ""
            raise ConfigError(f"{where}{message}.") from None

    def changed(self, **options: Any) -> Self:
        """These settings with other values for some options. None restores the default."""
        fields = type(self).model_fields
        given = {fields[n].alias or n: getattr(self, n) for n in self.model_fields_set}
        return self.check(**given | options)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        named = self.named_method
        if sum(x is not None for x in (self.labels, self.schema_)) + self.has_format > 1:
            raise ValueError("Give only one of answer_format, labels and schema")
        if (self.solvers or self.lead) and not named.takes_solvers:
            raise ValueError(f"The {named.name} method takes no solvers or lead. Choose panel")
        if self.min_confidence is not None and self.given_policy is None:
            raise ValueError("min_confidence needs a config that `jh-graph tune` wrote")
        _ = self.method, self.structure, self.toolbox  # Building them checks them.
        check_shared_key(self)
        return self

    @property
    def has_format(self) -> bool:
        return bool(self.answer_format != "auto")

    @cached_property
    def structure(self) -> Labels | Record | None:
        if self.labels is not None:
            return Labels(self.labels)
        return None if self.schema_ is None else Record(self.schema_)

    @cached_property
    def toolbox(self) -> Tools | None:
        return Tools(self.tools) if self.tools else None

    @property
    def answer_type(self) -> AnswerType:
        return self.structure or answer_type(self.answer_format)

    def loading(self) -> dict[str, Any]:
        """The keywords of `load_cases` that say what a right answer looks like."""
        return {"answer_format": self.answer_format, "labels": self.labels, "schema": self.schema_}

    @property
    def named_method(self) -> Method:
        return self.given_method or (DEFAULT_WITH_SOLVERS if self.solvers else DEFAULT_METHOD)

    @cached_property
    def main(self) -> Solver:
        """The model, with its server, of every role that names none."""
        if self.model is not None:
            return Solver(self.model)
        solvers = (*self.solvers, *self.named_method.solvers)
        first = next((solver for solver in solvers if solver.model is not None), None)
        if first is None:
            raise ConfigError("Name a model, such as openai:gpt-6-luna or local, or give solvers.")
        return Solver().or_on(first)

    @cached_property
    def method(self) -> Method:
        """The method as it runs: every seat filled, and every solver's model named."""
        method = self.named_method
        solvers = list(self.solvers or method.solvers)
        if method.more and not self.solvers:
            count = self.samples or method.samples
            if count < len(solvers):
                raise ConfigError(f"{method.name} needs samples of {len(solvers)} or more.")
            solvers += [method.more] * (count - len(solvers))
        in_role = Solver(self.persona_solver_model).or_on(self.main)
        then = method.then
        if isinstance(then, Solver):
            then = then.or_on(Solver(self.strong_model))
            if then.model is None:
                raise ConfigError(f"The {method.name} method needs strong_model (--strong-model).")
        return replace(
            method,
            solvers=tuple(s.or_on(in_role if s.persona else self.main) for s in solvers),
            settled=self.lead or method.settled,
            then=then,
            more=None,
        )

    @property
    def uses_personas(self) -> bool:
        return self.prompt_form != "task"

    @property
    def always_extracts(self) -> bool:
        return self.extraction == "model" if self.extraction else self.method.as_published

    @cached_property
    def policy(self) -> Policy | None:
        """The tuned rule, if it can run on these solvers."""
        policy = self.given_policy
        fits = policy and self.solvers and len(self.solvers) == policy.solver_count
        return policy if fits and not isinstance(self.method.then, Solver) else None

    @property
    def threshold(self) -> float:
        if self.min_confidence is not None:
            return self.min_confidence
        return self.policy.min_confidence if self.policy else 0.0

    @cached_property
    def is_as_tuned(self) -> bool:
        """Whether the policy's confidence means what it says."""
        return self.policy is not None and self.policy.tuned_for == self.tuning_digest

    @property
    def lost_promise(self) -> str | None:
        """Why a tuned config's promise does not hold with these settings."""
        if self.given_policy is None:
            return None
        if not self.is_as_tuned:
            return (
                "The config was tuned for other models, prompts or instructions, or by an older "
                "release, or its [policy] was edited. It has lost its promise and gives no "
                "confidence. Tune it again."
            )
        if self.threshold < self.given_policy.min_confidence:
            return (
                f"min_confidence is below the tuned {self.given_policy.min_confidence:g}, so the "
                "config has lost its promise."
            )
        return None

    @cached_property
    def tuning_digest(self) -> str:
        """Differs when the rule does, or when its solvers or judge could reply differently."""
        from jh_graph.graph.seating import describe_solver

        def describe(solver: Solver) -> list[object]:
            connection = connection_of(self, solver)
            plain = replace(solver, base_url=None, model_options=None)
            return [*describe_solver(plain), connection.base_url, connection.model_options]

        judged = self.given_policy is not None and self.given_policy.judge_weight > 0
        generated = any(solver.persona == GENERATED for solver in self.method.solvers)
        judge, namer = (Solver(m).or_on(self.main) for m in (self.judge_model, self.persona_model))
        parts = [
            RULE_VERSION,
            [describe(solver) for solver in self.method.solvers],
            [describe(judge), self.judge_temperature] if judged else None,
            describe(namer) if generated else None,
            [self.instructions, self.answer_type.name, self.toolbox and self.toolbox.tools],
            [asdict(self.prompts), self.prompt_form, self.persona, self.always_extracts],
            [self.solver_temperature, self.max_tokens],
            self.given_policy and self.given_policy.model_dump(exclude=_NOT_THE_RULE),
        ]
        text = json.dumps(parts, sort_keys=True, default=repr)
        return hashlib.sha256(text.encode()).hexdigest()[:16]


OPTIONS: dict[str, Option] = {
    field.alias or name: next(each for each in field.metadata if isinstance(each, Option))
    for name, field in Settings.model_fields.items()
}
DEFAULTS = {field.alias or name: field.default for name, field in Settings.model_fields.items()}


def settings_by_method(options: Mapping[str, Any], methods: Iterable[object]) -> list[Settings]:
    """Settings for each of several methods. `solvers` go to those that take them."""
    chosen = [Method.of(method) for method in methods]
    if not any(method.takes_solvers for method in chosen):
        return [Settings.check(**{**options, "method": method}) for method in chosen]
    return [Settings.check(**options_for(options, method)) for method in chosen]
