"""An answer that is one of the user's labels."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jh_graph.answers import Answer, load_json, read_solution
from jh_graph.errors import ConfigError

MAX_LABELS = 1000
MAX_LABEL_CHARS = 200


class Labels:
    def __init__(self, labels: Sequence[str] | Mapping[str, str]) -> None:
        """`labels` is a list, or a dict of each label's description."""
        if not isinstance(labels, list | tuple | Mapping) or not 2 <= len(labels) <= MAX_LABELS:
            raise ConfigError(f"Give 2 to {MAX_LABELS:,} labels, as a list or a dict.")
        self.descriptions = dict(labels) if isinstance(labels, Mapping) else {}
        self.labels = list(labels)
        for label in self.labels:
            if not isinstance(label, str) or not 0 < len(label.strip()) <= MAX_LABEL_CHARS:
                raise ConfigError(f"Each label must be a short string, and {label!r:.40} is not.")
        if len(set(self.labels)) < len(self.labels):
            raise ConfigError("Give each label once.")
        self._by_spelling: dict[str, list[str]] = {}
        for label in self.labels:
            self._by_spelling.setdefault(_loosely(label), []).append(label)
        self.name = f"labels {hashlib.sha256(self.instruction().encode()).hexdigest()[:12]}"
        self.json_schema: dict[str, Any] = {
            "type": "object",
            "properties": {"label": {"type": "string", "enum": self.labels}},
            "required": ["label"],
            "additionalProperties": False,
        }

    @property
    def task(self) -> str:
        """What is asked for, without how to reply."""
        lines = (
            f"- {label}: {self.descriptions[label]}"
            if self.descriptions.get(label)
            else f"- {label}"
            for label in self.labels
        )
        return "\n".join(["Choose the one label that fits best. The labels are:", *lines])

    def instruction(self, question: str = "") -> str:
        return f"{self.task}\nReply with that label alone."

    def parse(self, stated: str, question: str = "") -> Answer | None:
        if stated in self.labels:
            return Answer(stated, "label")
        matches = self._by_spelling.get(_loosely(stated), [])
        return Answer(matches[0], "label") if len(matches) == 1 else None

    def key(self, answer: Answer) -> str:
        return answer.value

    def could_go_on(self, label: str) -> bool:
        """Whether a longer label starts with this one."""
        return any(
            other != label and other.lower().startswith(label.lower()) for other in self.labels
        )

    def read(self, reply: str) -> Answer:
        """The label that a whole reply gives. Raises ValueError with what is wrong."""
        found = load_json(reply)
        if isinstance(found, dict) and "label" in found:
            label = found["label"]
            answer = self.parse(label if isinstance(label, str) else json.dumps(label))
        else:
            answer = self.parse(reply) or read_solution(reply, "", self)
        if answer is None:
            raise ValueError("it does not give exactly one of the labels")
        return answer


def _loosely(label: str) -> str:
    return (
        re.sub(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])|\s+", " ", label.casefold())
        .lstrip(" \"'`*")
        .rstrip(" .\"'`*")
    )
