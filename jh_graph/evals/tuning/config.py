"""Write the tuned options as a TOML file that holds no key."""

import json
import os
import re
import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import tomli_w

from jh_graph.answers.records import Record
from jh_graph.errors import ConfigError
from jh_graph.graph.methods import Solver
from jh_graph.graph.prompts import Prompts
from jh_graph.graph.settings import OPTIONS, Settings

HEADER = "# Written by `jh-graph tune`."

_SECRET = re.compile(r"(?:(?<!cache_)key|token|secret|password|auth(?:orization)?|cookie)$", re.I)
_STAGES = """\
# After each stage, every distinct answer scores the sum of its solvers' weights, adjusted for
# their log-probabilities, lengths and labels. Its confidence is its share against the others and
# `doubt`. The next stage is asked unless that is above `stop_above` or below `give_up_below`.
"""
_LABELS = """\
# How much more, or less, each solver is trusted when it gives this label.
[policy.label_weights]
"""


def check_config(path: Path, options: Mapping[str, Any]) -> None:
    """Raise now, before any call is paid for, if these options could not be written there."""
    if path.is_dir():
        raise ConfigError(f"{path} is a folder. Name a file, such as policy.toml.")
    if path.exists() and not _is_ours(path):
        raise ConfigError(f"{path} would be overwritten, and tune did not write it. Name another.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise ConfigError(f"Can't write in {path.parent}. Name another output.")
    config_text(options, [])


def write_config(path: Path, options: Mapping[str, Any], remarks: Sequence[str]) -> None:
    check_config(path, options)
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(config_text(options, remarks), encoding="utf-8")
        draft.replace(path)  # A server that starts meanwhile sees a whole file.
    finally:
        draft.unlink(missing_ok=True)


def config_text(options: Mapping[str, Any], remarks: Sequence[str]) -> str:
    settings = Settings.check(**options)
    printable = "".join(each if each.isprintable() else " " for each in " ".join(remarks))
    comment = [f"# {line}" for line in textwrap.wrap(printable, 98, break_on_hyphens=False)]
    parts = ["\n".join([HEADER, *comment, ""]), _table("", _shared(settings, options))]
    parts += [_table("[[solvers]]\n", _solver(solver)) for solver in settings.solvers]
    if settings.policy:
        policy = settings.policy.model_dump(exclude_defaults=True)
        stages = [_table("[[policy.stages]]\n", stage) for stage in policy.pop("stages")]
        labels = {_value("label", name): v for name, v in policy.pop("label_weights", {}).items()}
        parts += [_table("[policy]\n", policy), _table(_LABELS, labels) if labels else ""]
        parts.append(_STAGES + "\n".join(stages))
    text = "\n".join(filter(None, parts))
    # A user's own answer type is code, so it is given again beside the file.
    own_type = {} if isinstance(settings.answer_format, str) else settings.loading()
    if Settings.check(**tomllib.loads(text) | own_type).tuning_digest != settings.tuning_digest:
        raise ConfigError("These options can't be written as TOML. Leave `output` out.")
    return text


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return HEADER.encode() in file.read(len(HEADER) + 3)  # After a byte order mark, perhaps.


def _shared(settings: Settings, options: Mapping[str, Any]) -> dict[str, Any]:
    names = [n for n in OPTIONS if n in options and n not in ("solvers", "policy", "api_key")]
    values = {name: getattr(settings, name) for name in names if name != "schema"}
    if isinstance(settings.structure, Record):  # TOML has no null.
        values["schema"] = json.dumps(settings.structure.json_schema, ensure_ascii=False, indent=2)
    if not isinstance(settings.answer_format, str):
        del values["answer_format"]
    if "prompts" in values:
        default = asdict(Prompts())
        values["prompts"] = {k: v for k, v in asdict(settings.prompts).items() if v != default[k]}
    return values


def _solver(solver: Solver) -> dict[str, Any]:
    if solver.api_key:
        raise ConfigError("A config holds no key. Name a solver's key with api_key_env.")
    values = {field: getattr(solver, field.name) for field in fields(solver)}
    return {field.name: value for field, value in values.items() if value != field.default}


def _table(heading: str, values: Mapping[str, Any]) -> str:
    return heading + "".join(f"{name} = {_value(name, v, True)}\n" for name, v in values.items())


def _value(name: str, value: object, multiline: bool = False) -> str:
    """Lists and tables stay on one line, where tomli-w would give each number its own."""
    if isinstance(value, Mapping):
        _refuse_secrets(name, list(value) if name not in ("labels", "prices") else [])
        pairs = (f"{_value(name, str(key))} = {_value(name, v)}" for key, v in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_value(name, each) for each in value)}]"
    if not isinstance(value, str | int | float):
        raise ConfigError(
            f"A config file can't hold the {type(value).__name__} in `{name}`. Name models by "
            "strings, or leave `output` out and use the result's `options`."
        )
    if name == "base_url":
        _refuse_secrets(name, [key for key, _ in parse_qsl(urlsplit(str(value)).query)])
    multiline = multiline and "\r" not in str(value)
    return (
        tomli_w.dumps({"v": value}, multiline_strings=multiline).removeprefix("v = ").rstrip("\n")
    )


def _refuse_secrets(option: str, names: Sequence[object]) -> None:
    secrets = [name for name in names if _SECRET.search(str(name))]
    if secrets:
        raise ConfigError(
            f"A config holds no key, and {option} has {secrets[0]!r}. Name it with api_key_env."
        )
