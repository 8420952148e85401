"""OpenAPI for routes that read their own body, where FastAPI's errors would echo it."""

from typing import Any


def describe_body(properties: dict[str, Any], example: dict[str, Any]) -> dict[str, Any]:
    """A route's `openapi_extra`. The example's keys are the required ones."""
    schema = {"type": "object", "properties": properties, "required": list(example)}
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}
