"""An OpenAPI document: its operations, and the references within it. Nothing else is ever opened."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from midwatch.errors import MidwatchError
from midwatch.plumbing import pointer
from midwatch.tools.openapi.reading import read

METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")

T = TypeVar("T")
Node = dict[str, Any]


class Inexpressible(MidwatchError):
    """Why one operation, or one part of it, gets no place in the tool file."""


class Server(msgspec.Struct):
    url: str
    variables: dict[str, Node] = {}


class Parameter(msgspec.Struct):
    name: str
    place: Literal["path", "query", "header", "cookie"] = msgspec.field(name="in")
    description: Any = ""
    required: bool = False
    schema: Any = None
    content: Node | None = None
    style: str | None = None
    explode: bool | None = None


class Content(msgspec.Struct):
    """A request's body, or a response."""

    description: Any = ""
    required: bool = False
    content: dict[str, Node | None] | None = None


class Details(msgspec.Struct):
    summary: Any = ""
    description: Any = ""
    deprecated: bool = False
    parameters: list[Any] | None = None
    body: Any = msgspec.field(default=None, name="requestBody")
    responses: Node | None = None
    security: list[Node] | None = None
    servers: list[Server] | None = None
    action: Any = msgspec.field(default=None, name="x-kubernetes-action")


@dataclass(frozen=True, eq=False)
class Operation:
    method: str
    path: str
    node: Any = field(repr=False)
    shared: Node = field(repr=False)
    """What its path gives to all its methods."""

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def id(self) -> str:
        return str(mapping(self.node).get("operationId") or "")

    @property
    def tags(self) -> list[str]:
        tags = mapping(self.node).get("tags") or []
        return [*map(str, tags if isinstance(tags, list) else [tags])]


class Spec:
    def __init__(self, path: Path) -> None:
        self.root = root = mapping(read(path))
        if "swagger" in root:
            raise MidwatchError("OPENAPI_VERSION", f"{path} is Swagger 2.", "Convert it to OpenAPI 3 first.")
        if not re.match(r"3\.[01](\.|$)", version := str(root.get("openapi", ""))):
            cause = f"{path} is OpenAPI {version}." if version else f"{path} has no `openapi` key at its top."
            raise MidwatchError("OPENAPI_VERSION", cause, "Give a document in OpenAPI 3.0 or 3.1.")

    def operations(self) -> Iterator[Operation]:
        """A path that cannot be read comes as one operation, whose method is `*` and whose `details` raise."""
        for path, item in mapping(self.root.get("paths")).items():
            if path.startswith("x-") or item is None:
                continue
            try:
                shared = self.shaped(item, Node, "its path")
            except Inexpressible:
                yield Operation("*", path, item, {})
                continue
            for key, node in shared.items():
                if key.lower() in METHODS:
                    yield Operation(key.upper(), path, node, shared)

    def details(self, operation: Operation) -> Details:
        """With what it inherits from its path and from the document."""
        own = self.shaped(operation.node, Node, "it")
        inherited = {"servers": own.get("servers") or operation.shared.get("servers") or self.root.get("servers")}
        return self.shaped({"security": self.root.get("security")} | own | inherited, Details, "it")

    def parameters(self, operation: Operation, details: Details) -> list[Parameter]:
        shared = self.shaped(operation.shared.get("parameters") or [], list[Any], "its path's `parameters`")
        found = (self.shaped(each, Parameter, "a parameter") for each in (*shared, *(details.parameters or ())))
        named = {(it.place, it.name.lower() if it.place == "header" else it.name): it for it in found}
        return list(named.values())

    def shaped(self, node: Any, shape: type[T], what: str) -> T:
        seen = set()
        while isinstance(reference := mapping(node).get("$ref"), str):
            if reference in seen:
                raise invalid(f"the reference {reference} leads back to itself.")
            seen.add(reference)
            target, beside = self.target(reference), {key: node[key] for key in node if key != "$ref"}
            node = target | beside if isinstance(target, dict) else target
        try:
            return msgspec.convert(node, shape, strict=False)
        except msgspec.ValidationError as error:
            raise invalid(f"{what} is malformed: {error}.") from None

    def target(self, reference: str) -> Any:
        if not reference.startswith("#"):
            cause = f"it refers to {reference}, and only this one file is read."
            raise Inexpressible("OPENAPI_EXTERNAL_REFERENCE", cause, "Bundle the document into one file.")
        if reference == "#" or (node := pointer.follow(self.root, reference)) is None:
            raise invalid(f"the reference {reference} leads nowhere.")
        return node


def mapping(value: Any) -> Node:
    return value if isinstance(value, dict) else {}


def invalid(cause: str) -> Inexpressible:
    return Inexpressible("OPENAPI_INVALID", cause, "Correct the document.")
