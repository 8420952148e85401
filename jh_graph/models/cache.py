"""The opt-in reply cache, on langchain-community's SQLiteCache."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

from langchain_core.outputs import Generation

from jh_graph.errors import ConfigError
from jh_graph.models.reply import Reply

_FORMAT = "jh_graph reply 1"

logger = logging.getLogger(__name__)


class ReplyCache:
    def __init__(self, path: Path) -> None:
        from sqlalchemy.exc import DatabaseError, OperationalError

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The package announces its sunset on import.
            from langchain_community.cache import SQLiteCache

        path = path.expanduser()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._store = SQLiteCache(str(path))
            except OperationalError:  # Another process made the table at the same moment.
                self._store = SQLiteCache(str(path))
        except (OSError, DatabaseError) as error:
            cause = getattr(error, "orig", error)
            raise ConfigError(f"Can't use {path} as a cache: {cause}. Name another file.") from None

    def get(self, key: str) -> Reply | None:
        from sqlalchemy import select

        # Not `lookup`: it warns on every hit, and revives any LangChain object that a row names.
        table: Any = self._store.cache_schema
        query = select(table.response).where(table.prompt == key, table.llm == _FORMAT)
        with self._store.engine.connect() as connection:
            row = connection.scalar(query)
        if row is None:
            return None
        stored = json.loads(row)["kwargs"]
        return Reply(stored["text"], stored["generation_info"]["finish"], cached=True)

    def put(self, key: str, reply: Reply) -> None:
        from sqlalchemy.exc import IntegrityError, OperationalError

        if not reply.text.strip():  # More likely a passing fault than the model's word.
            return
        stored = Generation(text=reply.text, generation_info={"finish": reply.finish})
        try:
            self._store.update(key, _FORMAT, [stored])
        except IntegrityError:
            pass  # A concurrent identical call stored its reply first.
        except OperationalError as error:  # A full disk must not cost the reply just paid for.
            logger.warning("A reply was not cached: %s", error.orig)
