"""The factory's options as flags and as JH_* variables."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from typing import Any

from jh_graph.cli.terminal import note
from jh_graph.errors import ConfigError

METHOD_HELP = (
    "jekyll_hyde (default), panel, cascade, paper, base, persona, fixed_persona, base_voting, "
    "persona_voting, single_pass, portia or mec_bpc"
)
_OPTIONS = {
    "model": ("MODEL", "provider:name, local (default), or local:GGUF_FILE_OR_REPOSITORY"),
    "method": ("METHOD", METHOD_HELP),
    "persona_model": ("MODEL", "names the job (default: --model)"),
    "persona_solver_model": ("MODEL", "solves in that role (default: --model)"),
    "judge_model": ("MODEL", "compares the solutions (default: --model)"),
    "strong_model": ("MODEL", "answers in cascade when the solvers differ"),
    "max_attempts": ("K", "judge attempts, each in both orders (default: 5)"),
    "judge_temperature": ("T", "default: 0.7"),
    "samples": ("N", "votes (default: 5), or the most solvers in panel (default: 10)"),
    "extraction": ("MODE", "auto: ask the model for the answer only when unsure; model: always"),
    "persona": ("JOB", "a job title to use in place of a generated one"),
    "prompts": ("FILE", "a TOML or JSON file of replacement prompts"),
    "prompt_form": ("FORM", "the role message: persona (default), persona_task or task"),
    "base_url": ("URL", "an OpenAI-compatible server, such as http://127.0.0.1:11434/v1"),
    "max_tokens": ("N", "the longest solution"),
    "timeout": ("SECONDS", "for one request (default: 120)"),
    "max_retries": ("N", "retries of a failed request (default: 3)"),
    "prices": ("MODEL=IN,OUT", "dollars for a million tokens; separate several models by spaces"),
    "cache": ("FILE", "a SQLite file in which replies are kept and reused"),
}


def add_graph_options(parser: ArgumentParser, without: Collection[str] = ()) -> None:
    group = parser.add_argument_group(
        "graph options", "Each is also a variable, such as JH_JUDGE_MODEL. A flag wins."
    )
    for name, (metavar, summary) in _OPTIONS.items():
        if name not in without:
            group.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=summary)


def add_answer_format(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--answer-format",
        choices=("auto", "number", "choice", "yes_no", "text"),
        default="auto",
        help="the kind of answer to expect (default: auto)",
    )


def graph_options(args: Namespace | None = None) -> dict[str, Any]:
    """Options for the factory, from flags and then variables. `Settings` converts their types."""
    flags = dict.fromkeys(_OPTIONS) if args is None else vars(args)
    options: dict[str, Any] = {}
    for name in _OPTIONS.keys() & flags.keys():
        variable = os.environ.get(f"JH_{name.upper()}") or None
        if (value := variable if flags[name] is None else flags[name]) is not None:
            options[name] = value
    if "prices" in options:
        options["prices"] = dict(map(_read_price, options["prices"].split()))
    if "model" not in options:
        if "base_url" in options:
            raise ConfigError("A base URL needs the name of a model on that server (--model).")
        note("No model is named, so this uses `local`, a small one for trying things out.")
        options["model"] = "local"
    return options


def _read_price(text: str) -> tuple[str, list[str]]:
    model, _, price = text.rpartition("=")
    if not model or price.count(",") != 1:
        raise ConfigError(f"Bad prices {text!r}. Write MODEL=IN,OUT, such as my-model=0.15,0.6.")
    return model, price.split(",")
