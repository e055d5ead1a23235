"""An operation's parameters and body, as a tool's inputs and the map from them to the request."""

import re
from typing import Any

from msgspec.structs import replace

from midwatch.tools.http import paths
from midwatch.tools.http.checks import FORMS, PLACEHOLDER, RESERVED_HEADERS
from midwatch.tools.http.values import is_credential
from midwatch.tools.openapi.flattening import flatten
from midwatch.tools.openapi.names import input_name
from midwatch.tools.openapi.prose import brief, sentences
from midwatch.tools.openapi.responses import Responses
from midwatch.tools.openapi.schemas import Input, is_text, needs_credential
from midwatch.tools.openapi.spec import Content, Details, Inexpressible, Node, Operation, Parameter, Spec, mapping

_JSON = "application/json"
_MERGES = ("application/strategic-merge-patch+json", "application/merge-patch+json")
_BEST_FIRST = (*map(re.escape, (*_MERGES, _JSON)), r".*[+/]json", r"(\*|application)/\*", *FORMS, "text/plain")
_PARTS = {"path": "path", "query": "query", "header": "headers"}
_JOINS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_NOT_INPUTS = (*RESERVED_HEADERS, "accept", "content-type", "last-event-id")
_STREAM_SWITCHES = ("watch", "follow", "stream")


class Request:
    def __init__(
        self, spec: Spec, operation: Operation, details: Details, responses: Responses, auth: Node
    ) -> None:
        self._spec, self._method, self._auth = spec, operation.method, auth
        self._switches = _STREAM_SWITCHES if responses.may_stream or operation.method == "GET" else ()
        self.inputs: dict[str, Input] = {}
        self.map: Node = {}
        self.settings: Node = {}
        self.notes: list[str] = []
        declared = spec.parameters(operation, details)
        in_path = {each.name: each for each in declared if each.place == "path"}
        for name in dict.fromkeys(PLACEHOLDER.findall(operation.path)):
            self._parameter(replace(in_path.get(name, Parameter(name, "path")), required=True))
        for each in declared:
            if each.place != "path":
                self._parameter(each)
        if details.body is not None:
            body = spec.shaped(details.body, Content, "its requestBody")
            try:
                self._body(body)
            except Inexpressible as error:
                if body.required or self._method in ("POST", "PUT", "PATCH"):  # many forget to say `required`
                    raise
                self.notes.append(f"Left out the body: {error.cause}")

    def _parameter(self, it: Parameter) -> None:
        header = it.name.lower() if it.place == "header" else ""
        signed = self._auth["type"] != "none" and header == self._auth.get("header", "Authorization").lower()
        if header in _NOT_INPUTS or signed or (it.place, it.name) == ("query", self._auth.get("query")):
            return
        if header.endswith("idempotency-key") and self._method not in ("GET", "HEAD"):
            self.settings["idempotency"] = {"header": it.name}
            return
        try:
            self._mapped(it)
        except Inexpressible as error:
            if it.required:
                raise
            self.notes.append(f"Left out: {error.cause}")

    def _mapped(self, it: Parameter) -> None:
        schema = it.schema or {"type": "string", "description": f"As {next(iter(it.content or ['text']))}."}
        flat = flatten(self._spec, schema)
        kinds, explode = flat.get("type", ()), it.explode if it.explode is not None else it.style not in _JOINS
        name = input_name(it.name, it.place, {*self.inputs, "body"})
        if (is_credential(it.name) or is_credential(name)) and (is_text(flat) or it.place == "header"):
            raise needs_credential(f"the parameter {it.name}")
        if it.place not in _PARTS or it.style in ("matrix", "label"):
            raise _unsendable(it, it.style if it.place in _PARTS else it.place)
        if "boolean" in kinds and it.name in self._switches:
            raise Inexpressible("OPENAPI_STREAM", f"the parameter {it.name} asks for an answer that never ends.")
        if "object" in kinds and it.style != "deepObject":
            if it.place != "query" or not explode or not (fields := mapping(flat.get("properties"))):
                raise _unsendable(it, "object")
            for field, inner in fields.items():
                if "object" in flatten(self._spec, inner).get("type", ()):
                    self.notes.append(f"Left out: {_unsendable(Parameter(field, 'query'), 'object').cause}")
                else:
                    required = it.required and field in flat["required"]
                    self._parameter(Parameter(field, "query", required=required, schema=inner))
            return
        source: Any = paths.spell([name])
        if it.required and isinstance(only := flat.get("enum"), list) and len(only) == 1:
            source = {"source": "constant", "value": only[0]}
        else:
            self.inputs[name] = Input(schema, it.required, it.description)
            if "array" in kinds and (it.place != "query" or not explode):
                source = {"source": "tool-input", "path": source, "join": _JOINS.get(it.style or "", ",")}
        self.map.setdefault(_PARTS[it.place], {})[it.name] = source

    def _body(self, body: Content) -> None:
        offered = body.content or {}
        if not offered:
            return
        if self._method in ("GET", "HEAD"):
            raise Inexpressible("OPENAPI_BODY", f"a {self._method} cannot have a body.")
        bare = {media.partition(";")[0].strip().lower(): media for media in offered}
        kind = next((each for pattern in _BEST_FIRST for each in bare if re.fullmatch(pattern, each)), None)
        schema = mapping(offered[bare[kind]]).get("schema") if kind else None
        flat = flatten(self._spec, schema)
        fields = {name: flatten(self._spec, each) for name, each in mapping(flat.get("properties")).items()}
        files = [name for name, each in fields.items() if kind in FORMS and self._is_file(each)]
        if not kind or self._is_file(flat) or files:
            cause = f"it takes {'a file' if kind else ', '.join(offered)}, and a tool sends JSON, a form or text."
            raise Inexpressible("OPENAPI_BODY", cause)
        if kind != _JSON and "*" not in kind:
            self.settings["content_type"] = bare[kind]
        switches = [name for name in self._switches if "boolean" in fields.get(name, {}).get("type", ())]
        self.notes += [f"Left out: the field {name} asks for an answer that never ends." for name in switches]
        patch = kind in _MERGES
        words = sentences(brief(body.description, 80), "Only the fields to change; null removes one." * patch)
        schema = {"type": "string"} if kind == "text/plain" else schema
        self.inputs["body"] = Input(schema, body.required, words, nullable=True, patch=patch, without=(*switches,))
        self.map["body"] = "$.body"

    def _is_file(self, flat: Node) -> bool:
        one = flatten(self._spec, flat["items"]) if "items" in flat else flat
        return one.get("format") == "binary" or ("contentMediaType" in one and "contentEncoding" not in one)


def _unsendable(parameter: Parameter, kind: str | None) -> Inexpressible:
    return Inexpressible("OPENAPI_PARAMETER", f"a tool cannot send the {kind} parameter {parameter.name}.")
