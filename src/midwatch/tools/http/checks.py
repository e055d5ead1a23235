"""What must hold of one tool, beyond the shape of its keys."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from midwatch.config.document import Key
from midwatch.errors import suggest
from midwatch.tools.http import paths
from midwatch.tools.http.inputs import Inputs
from midwatch.tools.http.shapes import Declaration, Request, Selection
from midwatch.tools.http.values import Origin, is_credential, origins

PLACEHOLDER = re.compile(r"\{([^{}/?#]+)\}")
RESERVED_HEADERS = ("host", "content-length", "connection", "transfer-encoding")
FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")

_MAPPING, _USE_AUTH = "CONFIG_MAPPING_INVALID", "Credentials go under request.auth."
_AUTH_KEYS = {"api-key": ("env", "header", "query"), "bearer": ("env",), "basic": ("env", "username")}


class Fault(NamedTuple):
    code: str
    key: Key
    """Within the tool."""
    cause: str
    fix: str


def of_url(request: Request, url: str) -> Iterator[Fault]:
    key = ("request", "url")
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or re.search(r"[\s\\\x00-\x1f\x7f]", url):
        yield Fault("CONFIG_URL_INVALID", key, "is no absolute HTTP URL.", "Write it like https://host/path.")
        return
    if "@" in parts.netloc or any(is_credential(name) for name, _ in parse_qsl(parts.query, True)):
        yield Fault("CONFIG_URL_INVALID", key, "holds a credential.", _USE_AUTH)
    if "#" in url:
        yield Fault("CONFIG_URL_INVALID", key, "has a fragment, which is never sent.", "Remove it.")
    if re.search("[{}]", parts.netloc + parts.query + PLACEHOLDER.sub("", parts.path)):
        fix = "Only whole {names} in its path are filled. Use request.map.query, or ${VAR} for the host."
        yield Fault(_MAPPING, key, "has a brace that is no placeholder of its path.", fix)
    named = PLACEHOLDER.findall(parts.path)
    for name in named:
        if name not in request.map.path:
            fix = f"Add `{name}: $.{name}` under request.map.path."
            yield Fault("CONFIG_PATH_PARAMETER_UNRESOLVED", key, f"has {{{name}}}, which nothing fills.", fix)
    for name in request.map.path:
        if name not in named:
            yield Fault(_MAPPING, ("request", "map", "path", name), "is not in the URL.", f"Put {{{name}}} there.")
    if request.auth.type != "none" and parts.scheme == "http" and not request.allow_insecure_http:
        fix = "Use https, or set request.allow_insecure_http: true."
        yield Fault("CONFIG_AUTH_INVALID", key, "would carry credentials unencrypted.", fix)


def of_tool(tool: Declaration, inputs: Inputs | None) -> Iterator[Fault]:
    yield from _auth(tool.request)
    yield from _headers(tool.request)
    yield from _body(tool.request)
    yield from _paging(tool)
    yield from _behavior(tool)
    if inputs:
        yield from _credential_inputs(inputs.visible, ("tool", "input_schema"))
        yield from _sources(tool, inputs)
        for key, selection in _selections(tool):
            yield from _selection(selection, key, inputs)


def undeclared(inputs: Inputs, steps: paths.Steps, key: Key, code: str, of: str = "its") -> Iterator[Fault]:
    if inputs.declared(steps) is None:
        known = (inputs.declared(steps[:-1]) or {}).get("properties", ())
        fix = suggest(steps[-1], known, "Declare it under tool.input_schema.properties.")
        yield Fault(code, key, f"names {paths.spell(steps)}, which {of} input_schema does not have.", fix)


def _auth(request: Request) -> Iterator[Fault]:
    auth, code, key = request.auth, "CONFIG_AUTH_INVALID", ("request", "auth")
    takes = _AUTH_KEYS.get(auth.type, ())
    for name in ("env", "header", "query", "username"):
        if getattr(auth, name) is not None and name not in takes:
            yield Fault(code, (*key, name), f"does not go with the type {auth.type}.", "Remove it.")
        elif getattr(auth, name) is None and name in takes and name in ("env", "username"):
            yield Fault(code, (*key, name), f"is required for the type {auth.type}.", "Add it.")
    if auth.header and (auth.query or auth.header.lower() in RESERVED_HEADERS):
        yield Fault(code, (*key, "header"), "cannot carry the key.", "Name one ordinary header, or else a query.")
    if request.tls.key_file and not request.tls.cert_file:
        yield Fault(code, ("request", "tls", "key_file"), "is of no use alone.", "Add cert_file.")


def _headers(request: Request) -> Iterator[Fault]:
    named: list[tuple[Key, str]] = [(("request", "map", "headers", name), name) for name in request.map.headers]
    if request.idempotency:
        named.append((("request", "idempotency", "header"), request.idempotency.header))
    seen = {(request.auth.header or "").lower()}
    for key, name in named:
        if is_credential(name):
            yield Fault(_MAPPING, key, "names a credential.", _USE_AUTH)
        elif name.lower() in RESERVED_HEADERS:
            yield Fault(_MAPPING, key, "is set by the connection.", "Remove it.")
        elif name.lower() in seen:
            yield Fault(_MAPPING, key, "is set twice.", "Keep one.")
        seen.add(name.lower())
    for part in ("path", "headers"):
        for name, value in getattr(request.map, part).items():
            if not isinstance(value, Origin):
                yield Fault(_MAPPING, ("request", "map", part, name), "takes one value.", "Write a path or source.")


def _body(request: Request) -> Iterator[Fault]:
    if request.method in ("GET", "HEAD") and request.map.body:
        fix = "Use request.map.query, or POST with behavior.effect: read-only."
        yield Fault(_MAPPING, ("request", "map", "body"), f"cannot be sent with {request.method}.", fix)


def _paging(tool: Declaration) -> Iterator[Fault]:
    if paging := tool.request.paging:
        key = ("request", "paging")
        if not tool.read_only:
            yield Fault("CONFIG_EFFECT_INVALID", key, "would repeat a write.", "Remove it.")
        if paging.send_in == "body" and tool.request.method in ("GET", "HEAD"):
            yield Fault(_MAPPING, (*key, "send_in"), "names a body that is never sent.", "Write query.")
        for name in {"cursor": ("param", "next_path"), "link": ()}.get(paging.type, ("param",)):
            if getattr(paging, name) is None:
                yield Fault("CONFIG_INVALID", (*key, name), f"is required for the type {paging.type}.", "Add it.")


def _behavior(tool: Declaration) -> Iterator[Fault]:
    behavior, method = tool.behavior, tool.request.method
    if tool.read_only and method not in ("GET", "HEAD") and not (behavior.effect and method == "POST"):
        fix = "Write side-effect or destructive. A POST that only reads may say read-only."
        yield Fault("CONFIG_EFFECT_INVALID", ("behavior", "effect"), f"must say what this {method} does.", fix)
    if not tool.read_only and not behavior.confirmation.required:
        fix = "Set it. To run it unasked, set the tool to auto under human.overrides in the config."
        key = ("behavior", "confirmation", "required")
        yield Fault("CONFIG_CONFIRMATION_INVALID", key, "must be true for a tool with an effect.", fix)
    recovery, needed = behavior.recovery, [each.tool for each in tool.depends_on]
    if recovery and (tool.read_only or recovery.refresh_dependency not in needed):
        cause, fix = "must name a dependency of a tool with an effect.", "Name one that is under depends_on."
        yield Fault("CONFIG_DEPENDENCY_INVALID", ("behavior", "recovery", "refresh_dependency"), cause, fix)
    facts = [name for _, selection in _selections(tool) for name in selection.facts]
    for at, origin in origins(behavior.confirmation.preview, ("behavior", "confirmation", "preview")):
        names = [*map(str, at[3:]), *(() if origin.path and origin.path[0] in facts else origin.path)]
        if any(map(is_credential, names)):
            yield Fault("CONFIG_CONFIRMATION_INVALID", at, "would show a credential.", "Remove it.")


def _sources(tool: Declaration, inputs: Inputs) -> Iterator[Fault]:
    trees: list[tuple[Key, Any, tuple[str, ...], str]] = [
        *((("request", "map", part), tree, ("selection",), _MAPPING) for part, tree in tool.request.map if tree),
        (("behavior", "confirmation", "preview"), tool.behavior.confirmation.preview, ("generated",), _MAPPING),
    ]
    for at, each in enumerate(tool.depends_on):
        trees.append((("depends_on", at, "arguments"), each.arguments, ("selection", "dependency"), _MAPPING))
    if link := tool.navigates_to:
        barred = ("selection", "dependency")
        trees.append((("navigates_to", "arguments"), link.arguments, barred, "CONFIG_NAVIGATION_INVALID"))
    for under, tree, never, code in trees:
        for key, origin in origins(tree, under):
            if origin.source in never:
                yield Fault(code, key, f"cannot come from the source {origin.source}.", "Map it to an input first.")
            elif origin.source == "tool-input":
                yield from undeclared(inputs, origin.path, key, code)
            elif origin.source == "dependency" and all(each.tool != origin.tool for each in tool.depends_on):
                cause = f"reads {origin.tool}, which it does not depend on."
                yield Fault("CONFIG_DEPENDENCY_INVALID", key, cause, "Add that tool under depends_on.")


def _selections(tool: Declaration) -> Iterator[tuple[Key, Selection]]:
    if tool.selection:
        yield ("selection",), tool.selection
    yield from ((("depends_on", at, "select"), it.select) for at, it in enumerate(tool.depends_on) if it.select)


def _selection(selection: Selection, key: Key, inputs: Inputs) -> Iterator[Fault]:
    if selection.match:
        yield from undeclared(inputs, selection.match.input_path, (*key, "match", "input_path"), _MAPPING)
    for name, steps in selection.facts.items():
        if any(map(is_credential, (name, *steps))) or (selection.id_sensitive and steps == selection.id_path):
            yield Fault(_MAPPING, (*key, "facts", name), "would show a credential or a sensitive id.", "Remove it.")


def _credential_inputs(node: Any, key: Key) -> Iterator[Fault]:
    """A block may have such a name, as a Kubernetes volume's `secret` has: it holds no credential itself."""
    for name, inner in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(inner, dict | list):
            is_text = (
                isinstance(inner, dict) and "$ref" not in inner and "string" in str(inner.get("type", "string"))
            )
            if key[-1] == "properties" and is_text and is_credential(str(name)):
                yield Fault("CONFIG_SCHEMA_INVALID", (*key, name), "asks the model for a credential.", _USE_AUTH)
            yield from _credential_inputs(inner, (*key, name))
