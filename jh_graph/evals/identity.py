"""How a run knows its models and their servers again, with no key in what it stores."""

import hashlib
from urllib.parse import urlsplit

from jh_graph.models.cast import Cast
from jh_graph.models.inspection import describe, name_of
from jh_graph.settings import Model


def label(model: Model) -> str:
    """An object's parameters are hashed, since a header or an extra field may hold a key."""
    if isinstance(model, str):
        return model
    digest = hashlib.sha256(describe(model).encode(errors="replace")).hexdigest()[:16]
    return f"{name_of(model)} #{digest}"


def hosts(cast: Cast) -> dict[str, str | None]:
    """Where each model is reached, whether an option or a variable says so. Ports may change."""
    found = {source.name: next(iter(source.addresses), "") for source in cast.sources.values()}
    return {
        name: urlsplit(url if "//" in url else f"//{url}").hostname for name, url in found.items()
    }
