"""Answer a file or a list of questions, and give a row for each."""

import hashlib
import logging
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from jh_graph.answers.records import Record
from jh_graph.errors import FATAL, ConfigError, InputError, ProviderError
from jh_graph.files.case import Case
from jh_graph.files.cases import frame_records, load_cases
from jh_graph.files.output import check_suffix, flattened, is_table, renamed, replacing, write_rows
from jh_graph.files.records import schema_fields
from jh_graph.files.table import is_blank
from jh_graph.graph.settings import Settings
from jh_graph.graph.state import Result
from jh_graph.models.connection import Model
from jh_graph.runs.budget import Limits
from jh_graph.runs.plan import Plan
from jh_graph.runs.records import Arm
from jh_graph.runs.runner import Progress, Watch, check_plan, run_plan
from jh_graph.runs.store import FILE_NAME, Run, StoreError
from jh_graph.runs.writer import RunWriter

_NOT_RUN = "Not answered yet. If the run has stopped, the same command resumes it."
_SECONDS_BETWEEN_WRITES = 5
_SHARE_OF_TIME_WRITING = 0.02
_RESULT_COLUMNS = (*Result.__annotations__, "error")
_ABOUT_THE_INPUT = (
    *("question_column", "context_column", "options_column", "system_column"),
    *("sheet", "hidden", "encoding"),
)

logger = logging.getLogger(__name__)


def batch(
    rows: Any,
    model: Model | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
    concurrency: int | None = None,
    rate_limit: float | None = None,
    max_wait: float | None = None,
    on_progress: Watch | None = None,
    **options: Any,
) -> Any:
    """Answer each row, and return the rows with their results, in the same order.

    A row that failed, or that the budget did not reach, has an `error` and no answer.

    Args:
        rows: A path, a list of strings or dicts, or a pandas data frame or series. The last two
            give a data frame with the same index, and the others a list of dicts.
        model: As in `create_jekyll_hyde`.
        output: A .jsonl, .csv or .tsv file to write too. The same call then resumes.
        max_cost: US dollars for the whole run, earlier calls with this `output` included.
        max_calls: Model calls for the whole run.
        concurrency: Questions at once.
        rate_limit: Calls a minute.
        max_wait: Seconds for which an outage is waited out.
        on_progress: Called with a `Progress` after each question.
        options: Those of `create_jekyll_hyde`, such as `labels`, and those of `load_cases` that
            describe the input, such as `question_column`.

    Raises:
        ProviderError: A failure that waiting can't cure, such as a bad key. Without `output`, a
            warning names the one under which the finished rows are kept.
    """
    limits = Limits(concurrency, rate_limit, max_cost, max_calls, max_wait)
    reading = {name: options.pop(name) for name in _ABOUT_THE_INPUT if name in options}
    options |= {} if model is None else {"model": model}
    if hasattr(rows, "to_frame"):
        rows = rows.to_frame(reading.get("question_column") or "question")
    source = Path(rows).expanduser() if isinstance(rows, str | os.PathLike) else None
    reading |= Settings.check(**options).loading()
    cases = load_cases(rows if source else _checked_rows(rows), need_gold=False, **reading)
    plan = plan_batch(cases, options)
    path = Path(output or Path(tempfile.mkdtemp(prefix="jh-batch-"), "answers.jsonl")).expanduser()
    is_whole = False
    try:
        progress = run_batch(plan, cases, path, limits, on_progress or (lambda _: None), source)
        is_whole = progress.done == progress.total
        if not is_whole:
            why = progress.stopped or progress.last_error
            missing = progress.total - progress.done
            logger.warning(
                "%d of %d rows have an error and no answer: %s", missing, len(cases), why
            )
        with Run.open(state_folder(path)) as run:
            if hasattr(rows, "itertuples"):
                return _as_frame(rows, run, _field_columns(plan))
            return list(_rows(run, _own_columns(cases, {})))
    finally:
        if output is None and (is_whole or not path.exists()):
            shutil.rmtree(path.parent)
        elif output is None:
            logger.warning("What is done is kept. To resume, pass output=%r.", str(path))


def plan_batch(cases: Sequence[Case], options: dict[str, Any]) -> Plan:
    settings = Settings.check(**options)
    method = settings.method
    if method.needs_given_persona and not settings.persona:
        raise ConfigError(f'{method.name} needs a persona, such as --persona "Math teacher".')
    return Plan("batch", cases, [Arm(method.name, method.name)], options)


def state_folder(output: Path) -> Path:
    """Where the settings and the replies behind an output are kept."""
    check_suffix(output)
    return output.with_name(f"{output.name}.run")


def run_batch(
    plan: Plan,
    every_case: Sequence[Case],
    output: Path,
    limits: Limits,
    watch: Watch,
    source: Path | None = None,
    announce: Callable[[str], None] = logger.warning,
) -> Progress:
    """Answer the plan's cases, which may be a sample of those in the file `source`."""
    folder = state_folder(output)
    check_plan(plan, limits)
    if not (folder / FILE_NAME).exists():
        _check_is_ours(output, [])
    with RunWriter.lock(folder) as run:
        _check_is_ours(output, run.get("written") or [])
        if len(plan.cases) < len(every_case):
            plan.cases = _with_answered(plan, every_case, run.answered())
        name = os.path.relpath(source.resolve(), folder.resolve()) if source else None
        leaving = _answers_leaving(run, plan, output, name) if output.exists() else 0
        run.adopt(plan)
        run.put("source", name)
        if leaving:
            announce(
                f"Answers that leave {output}, since the input no longer has their rows: "
                f"{leaving:,}. They stay stored, and return with their rows."
            )

        def publish_so_far() -> None:
            # This must neither stop the run nor hide the error that did.
            with suppress(OSError, ConfigError):
                _publish(run, plan, output, source)

        try:
            progress = run_plan(plan, run, limits, _now_and_then(publish_so_far, watch))
        except BaseException as error:
            is_setup = isinstance(error, ProviderError) and error.kind in FATAL
            if any(record.result or not is_setup for record in run.records()):
                publish_so_far()
            raise
        _publish(run, plan, output, source)
        return progress


def _checked_rows(rows: Any) -> Any:
    """A file's empty rows are skipped, but here each row must get one back."""
    if isinstance(rows, Mapping | bytes) or not hasattr(rows, "__iter__"):
        return rows
    is_frame = hasattr(rows, "itertuples")
    items = frame_records(rows) if is_frame else list(rows)
    for number, item in enumerate(items, 1):
        if all(map(is_blank, item.values() if isinstance(item, Mapping) else [item])):
            raise InputError(f"item {number}: There is no question. Fill it in, or drop the row.")
    return rows if is_frame else items


def _answers_leaving(run: RunWriter, plan: Plan, output: Path, source: str | None) -> int:
    """How many answers the output would lose. Raises if they seem to be another input's."""
    keys, before = set(plan.keys()), run.get("source")
    shown = Counter(
        plan.text_key(case) for case, tries in run.by_case() if tries and tries[0].result
    )
    leaving = (shown - Counter(map(plan.text_key, plan.cases))).total()
    known = run.keys()
    if known and known.isdisjoint(keys):
        what = "other questions, or in another answer format"
    elif leaving and before and source and before != source:
        what = f"{leaving:,} questions of {(run.folder / before).resolve()} that this input lacks"
    elif not (before and source) and 2 * leaving > shown.total() and keys - known:
        what = f"{leaving:,} questions that this input lacks"
    else:
        return leaving
    raise ConfigError(f"{output} holds the answers to {what}. Move it, or name another output.")


def _with_answered(plan: Plan, every_case: Sequence[Case], answered: set[str]) -> list[Case]:
    """A sample limits what is asked, and must not take an earlier answer out of the output."""
    # The rows that repeat a question take its stored answers in turn.
    spare = Counter(key.partition(".")[0] for key in answered)
    spare.subtract(map(plan.text_key, plan.cases))
    sampled, kept = {case.id for case in plan.cases}, []
    for case in every_case:
        if case.id in sampled:
            kept.append(case)
        elif spare[key := plan.text_key(case)] > 0:
            spare[key] -= 1
            kept.append(case)
    return kept


def _now_and_then(write: Callable[[], None], watch: Watch) -> Watch:
    """Keep the output current, for a reader of a long run or of one that was killed."""
    due = time.monotonic() + _SECONDS_BETWEEN_WRITES

    def on_progress(progress: Progress) -> None:
        nonlocal due
        watch(progress)
        if (start := time.monotonic()) >= due and progress.done > progress.resumed:
            write()
            took = time.monotonic() - start
            due = start + max(_SECONDS_BETWEEN_WRITES, took / _SHARE_OF_TIME_WRITING)

    return on_progress


def _publish(run: RunWriter, plan: Plan, output: Path, source: Path | None) -> None:
    """Replace the output in one step, so that it never holds half of a row."""
    fields = _field_columns(plan) if is_table(output) else {}
    own = _own_columns(plan.cases, fields)
    rows = _rows(run, own)
    if is_table(output):
        rows = (flattened(row, fields) for row in rows)
    columns = ["question", *fields.values(), *_RESULT_COLUMNS, *own.values()]
    try:
        with replacing(output, like=source) as (file, draft):
            write_rows(file, output, columns, rows)
            file.flush()
            # Both count as ours, whichever side of the move a kill lands on.
            run.put("written", [_check_is_ours(output, run.get("written") or []), _digest(draft)])
    except OSError as error:
        raise StoreError(
            f"Can't write {output}: {error.strerror}. The answers are safe in {run.folder}, "
            "and the same command writes them."
        ) from None


def _check_is_ours(output: Path, written: list[str | None]) -> str | None:
    if not output.exists() or (output.is_file() and output.stat().st_size == 0):
        return None
    if output.is_file() and (digest := _digest(output)) in written:
        return digest
    what = "has been changed since it was written" if written else "is not this command's output"
    raise ConfigError(f"{output} {what}, so it is left alone. Move it, or name another output.")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _field_columns(plan: Plan) -> dict[str, str]:
    """The column of each field of the schema, if there is one."""
    record = plan.shared.structure
    paths = schema_fields(record.json_schema) if isinstance(record, Record) else ()
    return renamed(paths, ["question", *_RESULT_COLUMNS], "value.")


def _own_columns(cases: Sequence[Case], fields: dict[str, str]) -> dict[str, str]:
    """What each of the user's columns is called in the output."""
    names = (name for case in cases for name in case.columns)
    return renamed(names, ["question", *_RESULT_COLUMNS, *fields.values()], "input_")


def _rows(run: Run, own: dict[str, str]) -> Iterator[dict[str, Any]]:
    for case, records in run.by_case():
        result, error = (records[0].result, records[0].error) if records else (None, _NOT_RUN)
        yield {
            "question": case.question,
            **dict.fromkeys(_RESULT_COLUMNS),
            **dict(result or {}),
            "error": error,
            **{own[name]: value for name, value in case.columns.items() if name in own},
        }


def _as_frame(frame: Any, run: Run, fields: dict[str, str]) -> Any:
    """The user's columns as they were, followed by the results."""
    import pandas

    added = [*fields.values(), *_RESULT_COLUMNS]
    rows = [flattened(row, fields) for row in _rows(run, {})]
    result = frame.rename(columns=renamed(frame.columns, added, "input_"))
    for name in added:
        values = [row[name] for row in rows]
        # Beside a missing value, pandas would round a long whole number to a float.
        is_exact = any(type(value) is int and abs(value) > 2**53 for value in values)
        result[name] = pandas.Series(values, dtype=object if is_exact else None).array
    return result
