"""The OpenAPI document. FastAPI finds the routes and their parameters; the bodies are msgspec's."""

from collections.abc import Mapping
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, get_args, get_origin

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from midwatch.api import events
from midwatch.api.shapes import Refusal

_REF = "#/components/schemas/{name}"
_shapes: set[type] = set()
"""All that some route has named."""


def described(
    answers: Mapping[int, Any],
    *refusals: int,
    body: type[msgspec.Struct] | type[str] | None = None,
    streams: bool = False,
    open: bool = False,
) -> dict[str, Any]:
    """The options of a route that gives these shapes for these statuses, and a `Refusal` for the others."""
    shapes = {**dict.fromkeys((*refusals, *(() if open else (401, 429))), Refusal), **answers}
    responses: dict[int | str, dict[str, Any]] = {
        status: {"description": HTTPStatus(status).phrase, "content": _json(shape)}
        for status, shape in sorted(shapes.items())
    }
    responses["default"] = {"description": "Any other failure", "content": _json(Refusal)}
    if streams:
        stream = {"schema": {"type": "string", "description": events.DESCRIPTION}}
        responses[200]["content"]["text/event-stream"] = stream
        responses[200]["headers"] = {"Location": {"description": "The turn's URL.", "schema": {"type": "string"}}}
    extra: dict[str, Any] = {"security": []} if open else {}
    if body is str:
        extra["requestBody"] = {"content": {"text/plain": {"schema": {"type": "string"}}}}
    elif body and issubclass(body, msgspec.Struct):
        required = any(field.required for field in msgspec.structs.fields(body))
        extra["requestBody"] = {"required": required, "content": _json(body)}
    return {"responses": responses, "openapi_extra": extra}


def document(app: FastAPI) -> dict[str, Any]:
    found = get_openapi(title="midwatch", version=version("midwatch"), routes=app.routes)
    _, schemas = msgspec.json.schema_components(sorted(_shapes, key=str), ref_template=_REF)
    bearer = {"type": "http", "scheme": "bearer", "description": "The operator's token, or an issued key."}
    components = {"schemas": schemas, "securitySchemes": {"bearer": bearer}}
    return {**found, "components": components, "security": [{"bearer": []}]}


def _json(shape: Any) -> dict[str, Any]:
    return {"application/json": {"schema": _schema(shape)}}


def _schema(shape: Any) -> dict[str, Any]:
    origin, parts = get_origin(shape), get_args(shape)
    if origin is list:
        return {"type": "array", "items": _schema(parts[0])}
    if origin is dict:
        return {"type": "object"}
    if parts:
        return {"anyOf": [_schema(part) for part in parts]}
    _shapes.add(shape)
    return {"$ref": _REF.format(name=shape.__name__)}
