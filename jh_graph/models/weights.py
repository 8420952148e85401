"""From a `local` model name to a GGUF file on disk: download and convert once."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jh_graph.errors import ConfigError, needs_extra

DEFAULT_REPO = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

# Part of the cache path. Raise it when the conversion changes.
_CACHE_VERSION = "v1"
# Best first: the usual balance of size and quality, then the nearest to it.
_QUANTISATIONS = ("q4_k_m", "q4_0", "q4", "q5_k_m", "q5", "q6", "q8", "q3", "f16")
_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:/(?P<file>(?:\w[^/]*/)*[^/]+\.gguf))?")
_SHARD = re.compile(r"-(\d{5})-of-\d{5}\.gguf$")
_FORMS = "local, local:PATH.gguf, local:OWNER/REPO or local:OWNER/REPO/FILE.gguf"


def source_of(spec: str) -> Path | str:
    """An existing GGUF file, or else `OWNER/REPO[/FILE]` on the Hugging Face Hub."""
    provider, _, name = spec.partition(":")
    if provider != "local":
        raise ConfigError(f"{spec!r} is not an embedded model. Write {_FORMS}.")
    name = name.strip() or DEFAULT_REPO
    path = Path(name).expanduser()
    if path.is_file():
        with _explaining_failure(name), path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ConfigError(f"{path} is not a GGUF file. Name a model in that format.")
        return path.resolve()
    hub = _HUB_NAME.fullmatch(name)
    if hub and not hub["repo"].lower().endswith(".gguf"):
        return name
    raise ConfigError(f"There is no model file at {path}. Check the path, or write {_FORMS}.")


def fetch(source: Path | str) -> Path:
    """The GGUF file of a source. Only the first call for a source uses the network."""
    if isinstance(source, Path):
        return source
    with needs_extra("local"):
        from filelock import FileLock

    folder = _cache() / source
    with _explaining_failure(source):
        if found := _cached(folder):
            return found
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            # Another process may have done the work while this one waited.
            return _cached(folder) or _download(source, folder)


def choose_gguf(files: list[str]) -> str | None:
    """The most suitable of a repository's GGUF files; of a split model, the first part."""
    models = [
        file
        for file in files
        if file.endswith(".gguf")
        and not re.search(r"mmproj|imatrix\.gguf", file.lower())
        and not ((shard := _SHARD.search(file)) and int(shard[1]) > 1)
    ]

    def rank(file: str) -> tuple[list[bool], int, str]:
        return [each not in file.lower() for each in _QUANTISATIONS], len(file), file

    return min(models, key=rank, default=None)


def _cache() -> Path:
    with needs_extra("local"):
        from platformdirs import user_cache_path

    return user_cache_path("jh-graph", appauthor=False) / "models" / _CACHE_VERSION


def _cached(folder: Path) -> Path | None:
    if (converted := folder / "converted").with_suffix(".gguf").is_file():
        return converted.with_suffix(".gguf")
    if (pointer := folder / "downloaded.txt").is_file():
        path = Path(os.fsdecode(pointer.read_bytes()))
        return path if path.is_file() else None
    return None


def _download(source: str, folder: Path) -> Path:
    with needs_extra("local"):
        from huggingface_hub import list_repo_files, snapshot_download

    def download(*patterns: str) -> Path:
        return Path(snapshot_download(repo, allow_patterns=list(patterns)))

    owner, name, *inside = source.split("/")
    repo = f"{owner}/{name}"
    files = list_repo_files(repo)
    file = "/".join(inside) or choose_gguf(files)
    if file and file not in files:
        raise ConfigError(f"{repo} has no file {file}. Write local:{repo} to have one chosen.")
    if file:
        print(f"Downloading {repo}/{file}, once.", file=sys.stderr)
        path = download(_SHARD.sub("-*-of-*.gguf", file)) / file
        with _replacing(folder / "downloaded.txt") as partial:
            partial.write_bytes(os.fsencode(path))
        return path

    from jh_graph.models.convert import SETTINGS_FILES, check_convertible, convert

    if not any(re.fullmatch(r"model[^/]*\.safetensors", each) for each in files):
        raise ConfigError(f"{repo} has no GGUF or safetensors weights. Name a GGUF repository.")
    print(f"Downloading and converting {repo}, once.", file=sys.stderr)
    check_convertible(repo, download(*SETTINGS_FILES))
    original = download("model*.safetensors", *SETTINGS_FILES)
    with _replacing(folder / "converted.gguf") as partial:
        convert(original, partial)
    return folder / "converted.gguf"


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """A path to write to. The target appears whole or not at all, even after a power cut."""
    partial = target.with_suffix(".partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _explaining_failure(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"Could not get {source}: {error}") from error
