"""How a run knows its models and their servers again, with no key in what it stores."""

import hashlib
import re
from pathlib import Path
from urllib.parse import urlsplit

from jh_graph.models.cache import ReplyCache
from jh_graph.models.cast import Cast
from jh_graph.models.player import Player
from jh_graph.models.reply import Reply
from jh_graph.models.source import describe, name_of
from jh_graph.settings import Model

_PORT = re.compile(r"(://(?:\[[^\]]*\]|[^/:'\s]+)):\d+")


def label(model: Model) -> str:
    """An object's parameters are hashed, since a header or an extra field may hold a key."""
    if isinstance(model, str):
        return _without_port(model)
    return f"{name_of(model)} #{_digest(_without_port(model))}"


def is_same(stored: object, now: object) -> bool:
    """A stored run may also hold an object's description in full."""
    return stored == now or str(now).endswith(f" #{_digest(str(stored))}")


def hosts(cast: Cast) -> dict[str, str | None]:
    """Where each named model is reached, whether an option or a variable says so."""
    return {
        name: urlsplit(address if "//" in address else f"//{address}").hostname
        for name, address in _addresses(cast).items()
    }


def make_portable(cast: Cast) -> None:
    """Let a stored reply be found again after its server moves to another port."""
    for player in _players(cast):
        player.identity = f"{_without_port(player.source.given)} at {player.temperature}"
    if cast.settings.cache:
        servers = " ".join(sorted(set(_addresses(cast).values())))
        cast.cache = _CacheByServer(cast.settings.cache, servers)


class _CacheByServer(ReplyCache):
    """A cache outlives a run, so it needs the addresses that a run's call keys leave out."""

    def __init__(self, path: Path, servers: str) -> None:
        super().__init__(path)
        self._suffix = _digest(servers)

    def get(self, key: str) -> Reply | None:
        return super().get(key + self._suffix)

    def put(self, key: str, reply: Reply) -> None:
        super().put(key + self._suffix, reply)


def _players(cast: Cast) -> list[Player]:
    return [value for value in vars(cast).values() if isinstance(value, Player)]


def _addresses(cast: Cast) -> dict[str, str]:
    sources = (player.source for player in _players(cast) if isinstance(player.source.given, str))
    return {source.name: source.identity.removeprefix(source.name).strip() for source in sources}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _without_port(model: Model) -> str:
    return _PORT.sub(r"\1", describe(model))
