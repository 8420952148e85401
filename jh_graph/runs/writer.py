"""A stored run, for the one process that adds to it. Each write is committed at once."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock, Timeout

from jh_graph.errors import ConfigError
from jh_graph.files.case import Case
from jh_graph.graph.context import ModelCall
from jh_graph.graph.state import Result, upgraded
from jh_graph.models.reply import Reply
from jh_graph.runs.formats import FILE_NAME, format_of, migrate
from jh_graph.runs.identity import merged_identity
from jh_graph.runs.plan import Plan
from jh_graph.runs.records import Record
from jh_graph.runs.reprice import reprice
from jh_graph.runs.store import BUSY_SECONDS, LOCK_NAME, Run, State, storing
from jh_graph.usage import Spend

EVERY_CASE = 0  # The case id of a reply that serves them all.
READER = 3  # Raise it when a release would read the same replies to other results.
_EXTRAS = ("tool_calls", "logprobs", "dropped")
_SECONDS_FOR_LOCK = 0.2  # A reader takes it for a moment, to see whether the run is alive.


class StoredTry(NamedTuple):
    variant: str
    failure: int  # 0 for a result, or else a number that grows with each failure in the run.
    graded_by: str | None


class RunWriter(Run):
    case_ids: list[int]  # For the plan's cases, in their order.

    @classmethod
    @contextmanager
    def lock(cls, folder: Path) -> Iterator[Self]:
        """Open or create the run. The lock ends with this process, however that ends."""
        if folder.exists() and not folder.is_dir():
            raise ConfigError(f"{folder} is a file, and a run needs a folder. Name another output.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / LOCK_NAME, mode=0o600, thread_local=False)
            held = lock.acquire(timeout=_SECONDS_FOR_LOCK)
        except Timeout:
            raise ConfigError(
                f"Another process is working on the run in {folder}. Wait for it, or stop it."
            ) from None
        with held, storing(folder), closing(_connect(folder)) as db:
            is_new = db.execute("PRAGMA page_count").fetchone()[0] == 0
            found = 0 if is_new else format_of(db, folder)
            _make_private(folder)
            migrate(db, found)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            try:
                yield cls(folder, db)
            finally:
                # One plain file can be copied, or read in a folder that can't be written to.
                with suppress(sqlite3.OperationalError):  # It has a reader, or the disk is full.
                    db.execute("PRAGMA busy_timeout = 0")
                    db.execute("PRAGMA journal_mode = DELETE")

    def adopt(self, plan: Plan) -> None:
        """Make `plan` what the run is about, unless it would mix unlike results."""
        plan.resume(self)
        identity = merged_identity(self, plan)
        with self._db:
            self._db.execute("BEGIN")
            if self.kind is None:
                self.put("began", _now())
                self.put("reader", READER)
            self._follow_max_tokens(plan.shared.max_tokens)
            self.put("kind", plan.kind)
            self.put("identity", identity)
            self.put("settings", plan.described())
            self.put("arms", [asdict(arm) for arm in plan.arms])
            self.put("repeats", plan.repeats)
            prices = json.dumps(plan.shared.prices, sort_keys=True)
            if prices != self.get("prices"):
                reprice(self._db, plan.shared.prices or {})
                self.put("prices", prices)
            self._put_cases(plan)
            self.put_status("running")
        in_order = "SELECT id FROM cases WHERE position IS NOT NULL ORDER BY position"
        self.case_ids = [case_id for (case_id,) in self._db.execute(in_order)]

    def _follow_max_tokens(self, limit: int | None) -> None:
        """Under a new limit, the results that rest on a reply that was cut off are made again."""
        before = self.settings.get("max_tokens", limit)
        if before == limit:
            return
        self.put("earlier max_tokens", [*(self.get("earlier max_tokens") or ()), before])
        self._db.execute(
            "DELETE FROM records WHERE (case_id, repeat) IN "
            "(SELECT case_id, repeat FROM calls WHERE finish = 'truncated' AND role LIKE '%solver')"
        )

    def _put_cases(self, plan: Plan) -> None:
        cases = dict(zip(plan.keys(), plan.cases, strict=True))
        self._follow_renamed_datasets(plan, cases)
        self._db.execute("UPDATE cases SET position = NULL")
        self._db.executemany(
            "INSERT INTO cases (key, position, data) VALUES (?, ?, ?) ON CONFLICT (key) "
            "DO UPDATE SET position = excluded.position, data = excluded.data",
            ((key, n, json.dumps(asdict(case))) for n, (key, case) in enumerate(cases.items())),
        )

    def _follow_renamed_datasets(self, plan: Plan, cases: dict[str, Case]) -> None:
        """A new case takes over the replies of an unused one that differs only in its dataset."""
        known = self.keys()
        unused = defaultdict[str, list[str]](list)
        if cases.keys() - known and known - cases.keys():
            for key, data in self._db.execute("SELECT key, data FROM cases ORDER BY id DESC"):
                if key not in cases:
                    case = Case.from_stored(json.loads(data))
                    unused[plan.text_key(replace(case, dataset=""))].append(key)
        for key, case in cases.items() if unused else ():
            same = unused[plan.text_key(replace(case, dataset=""))]
            if same and key not in known:
                self._db.execute("UPDATE cases SET key = ? WHERE key = ?", (key, same.pop()))

    def put(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO meta VALUES (?, ?)", (name, json.dumps(value)))

    def put_status(self, state: State, why: str | None = None, resume: str | None = None) -> None:
        self.put("status", {"state": state, "why": why, "resume": resume})
        self.put("changed", _now())

    def keys(self) -> set[str]:
        """Of every case that the run has ever had."""
        return {key for (key,) in self._db.execute("SELECT key FROM cases")}

    def answered(self) -> set[str]:
        """The keys of the cases that have a result."""
        with_result = "SELECT case_id FROM records WHERE result IS NOT NULL"
        return {
            k for (k,) in self._db.execute(f"SELECT key FROM cases WHERE id IN ({with_result})")
        }

    def begun(self) -> set[tuple[int, int]]:
        """The case id and repeat of each question that has a stored reply."""
        return set(self._db.execute("SELECT DISTINCT case_id, repeat FROM calls"))

    def tries(self, case_id: int, repeat: int) -> dict[str, StoredTry]:
        """By arm."""
        rows = self._db.execute(
            "SELECT arm, variant, CASE WHEN result IS NULL THEN rowid ELSE 0 END, graded_by "
            "FROM records WHERE case_id = ? AND repeat = ?",
            (case_id, repeat),
        )
        return {arm: StoredTry(*rest) for arm, *rest in rows}

    def result(self, case_id: int, repeat: int, arm: str) -> Result | None:
        row = self._db.execute(
            "SELECT result FROM records WHERE case_id = ? AND repeat = ? AND arm = ?",
            (case_id, repeat, arm),
        ).fetchone()
        return upgraded(json.loads(row[0])) if row and row[0] else None

    def add_record(
        self, case_id: int, variant: str, record: Record, graded_by: str | None = None
    ) -> None:
        result = record.result and json.dumps(record.result)
        error = record.error and record.error.encode(errors="replace").decode()
        self._db.execute(
            "REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (case_id, record.repeat, record.arm, variant, result, error, record.graded, graded_by),
        )

    def drop_record(self, case_id: int, repeat: int, arm: str) -> None:
        self._db.execute(
            "DELETE FROM records WHERE case_id = ? AND repeat = ? AND arm = ?",
            (case_id, repeat, arm),
        )

    def has_older_reader(self) -> bool:
        return bool(self.get("reader") != READER)

    def drop_results(self) -> None:
        """Their replies stay, for this release to read again."""
        self._db.execute("DELETE FROM records WHERE result IS NOT NULL")
        self.put("reader", READER)

    def reply(self, case_id: int, repeat: int, key: str) -> Reply | None:
        row = self._db.execute(
            "SELECT text, finish, input_tokens, output_tokens, cost, cached, extras FROM calls "
            "WHERE case_id = ? AND repeat = ? AND key = ?",
            (case_id, repeat, key),
        ).fetchone()
        if row is None:
            return None
        text, finish, sent, written, cost, cached, stored = row
        extras = json.loads(stored) if stored else {}
        return Reply(
            text,
            finish,
            sent,
            written,
            cost,
            bool(cached),
            tool_calls=tuple(extras.get("tool_calls", ())),
            logprobs=tuple((token, logprob) for token, logprob in extras.get("logprobs", ())),
            dropped=tuple(extras.get("dropped", ())),
        )

    def add_reply(self, case_id: int, repeat: int, key: str, call: ModelCall, reply: Reply) -> None:
        extras = {name: getattr(reply, name) for name in _EXTRAS if getattr(reply, name)}
        counts = reply.input_tokens, reply.output_tokens, reply.cost, reply.cached
        more = call.client.name, json.dumps(extras) if extras else None
        self._db.execute(
            "REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (case_id, repeat, key, call.role, reply.text, reply.finish, *counts, *more),
        )

    def open_bill(self, model: str, reserved: float | None) -> int | None:
        """Before a request is sent, so that it counts even if this process is killed."""
        return self._db.execute(
            "INSERT INTO bills (model, sent_at, reserved) VALUES (?, ?, ?)",
            (model, _now(), reserved),
        ).lastrowid

    def settle_bill(self, bill_id: int | None, billed: Spend) -> None:
        if billed["calls"]:
            self._db.execute(
                "UPDATE bills SET input_tokens = ?, output_tokens = ?, cost = ? WHERE id = ?",
                (billed["input_tokens"], billed["output_tokens"], billed["cost"], bill_id),
            )
        else:
            self._db.execute("DELETE FROM bills WHERE id = ?", (bill_id,))

    def bound_unknown_bills(self, most: float) -> None:
        """For those that were made when no price was known."""
        unbounded = "cost IS NULL AND reserved IS NULL"
        self._db.execute(f"UPDATE bills SET reserved = ? WHERE {unbounded}", (most,))


def _connect(folder: Path) -> sqlite3.Connection:
    with suppress(FileExistsError):  # SQLite gives its journal the mode of this file.
        (folder / FILE_NAME).touch(mode=0o600, exist_ok=False)
    # In a notebook the run has a thread of its own, while the caller's thread only waits.
    return sqlite3.connect(
        folder / FILE_NAME, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )


def _make_private(folder: Path) -> None:
    """A folder that also holds the user's own files, such as `.`, keeps its mode."""
    paths = list(folder.iterdir())
    ours = (FILE_NAME, LOCK_NAME, "report.", "draft")
    with suppress(PermissionError):  # Another user's file, or a disk without modes.
        for path in paths:
            if path.name.startswith(FILE_NAME):
                path.chmod(0o600)
        if all(path.name.startswith(ours) for path in paths):
            folder.chmod(0o700)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
