"""Copy a model with a role's settings. The caller's object is never changed."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableWithFallbacks

_LENGTH_FIELDS = ("max_tokens", "num_predict", "max_output_tokens")


def adapt(model: Runnable[Any, Any], wanted: Mapping[str, Any]) -> Runnable[Any, Any]:
    """Apply those of `temperature`, `max_tokens`, `schema` and `timeout` that the model has."""
    if isinstance(model, BaseChatModel):
        return model.model_copy(update=_changes(model, wanted))
    if isinstance(model, RunnableWithFallbacks):
        first, *others = (adapt(option, wanted) for option in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    wrapper: Any = model
    if isinstance(getattr(wrapper, "bound", None), Runnable):
        # What was bound would win over the copy's fields.
        kwargs = {key: value for key, value in wrapper.kwargs.items() if key not in wanted}
        if limit := wrapper.kwargs.get("max_tokens"):
            wanted = {**wanted, "max_tokens": min(limit, wanted.get("max_tokens", limit))}
        model = wrapper.model_copy(update={"bound": adapt(wrapper.bound, wanted), "kwargs": kwargs})
    return model


def _changes(model: BaseChatModel, wanted: Mapping[str, Any]) -> dict[str, Any]:
    fields = type(model).model_fields
    # A cache keyed on the prompt would turn every attempt and vote into a copy of the first.
    # A stream would leak into the app's own, and some servers leave usage out of it.
    changes: dict[str, Any] = {"cache": False, "disable_streaming": True}
    if "temperature" in wanted and "temperature" in fields:
        changes["temperature"] = wanted["temperature"]
    if limit := wanted.get("max_tokens"):
        for field in fields.keys() & _LENGTH_FIELDS:
            changes[field] = min(limit, getattr(model, field) or limit)
    schema = wanted.get("schema")
    if "root_async_client" in fields and "extra_body" in fields:
        changes |= _openai_changes(model, schema, wanted["timeout"])
    elif schema and "num_predict" in fields:
        changes["format"] = schema
    return changes


def _openai_changes(model: Any, schema: object, timeout: float) -> dict[str, Any]:
    from jh_graph.models.http import async_client

    changes: dict[str, Any] = {"streaming": False}
    if schema and not model.use_responses_api:
        # As a call option, this would make the client raise on a truncated reply and drop it.
        constraint = {"name": "reply", "strict": True, "schema": schema}
        response_format = {"type": "json_schema", "json_schema": constraint}
        changes["extra_body"] = {**(model.extra_body or {}), "response_format": response_format}
    options = {"timeout": timeout} if model.request_timeout is None else {}
    pool = {"http_client": async_client()} if model.http_async_client is None else {}
    if model.root_client is not None:
        root = changes["root_client"] = model.root_client.with_options(**options)
        changes["client"] = root.chat.completions
    if model.root_async_client is not None:
        root = changes["root_async_client"] = model.root_async_client.with_options(
            **options, **pool
        )
        changes["async_client"] = root.chat.completions
    return changes
