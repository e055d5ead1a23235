"""A request, built from a call's values and then encoded. It holds no credentials."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote_plus, urlencode

import msgspec

from midwatch.errors import MidwatchError
from midwatch.tools.http.checks import FORMS, PLACEHOLDER
from midwatch.tools.http.definition import Definition, digest
from midwatch.tools.http.paths import ABSENT
from midwatch.tools.http.values import Scope, generated, text_of

_URLENCODED, _MULTIPART = FORMS


@dataclass(frozen=True)
class Outgoing:
    method: str
    url: str
    query: dict[str, Any]
    headers: dict[str, str]
    body: Any
    content_type: str

    @property
    def address(self) -> str:
        base, _, fixed = self.url.partition("?")
        kept = [
            pair for pair in fixed.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in self.query
        ]
        query = "&".join(filter(None, [*kept, urlencode(list(_fields(self.query)), quote_via=quote)]))
        return f"{base}?{query}" if query else base

    def encoded(self) -> tuple[dict[str, str], bytes]:
        """The header that goes with the body, and the body."""
        kind = self.content_type.partition(";")[0].strip().lower()
        if self.body is ABSENT:
            return {}, b""
        if kind == _URLENCODED and isinstance(self.body, dict):
            content = urlencode(list(_fields(self.body))).encode()
        elif kind == _MULTIPART and isinstance(self.body, dict):
            edge = digest(self.body)  # no text can hold its own hash
            parts = (
                f'--{edge}\r\nContent-Disposition: form-data; name="{quote(name, safe="[] ")}"\r\n\r\n{text}\r\n'
                for name, text in _fields(self.body)
            )
            return {"Content-Type": f"{kind}; boundary={edge}"}, f"{''.join(parts)}--{edge}--\r\n".encode()
        elif isinstance(self.body, str) and not kind.endswith("json"):
            content = self.body.encode()
        else:
            content = msgspec.json.encode(self.body)
        return {"Content-Type": self.content_type}, content


def build(tool: Definition, scope: Scope) -> Outgoing:
    request = tool.declared.request
    path, headers = scope.block(request.map.path, "path"), scope.block(request.map.headers, "headers")
    url = PLACEHOLDER.sub(lambda match: _segment(match[1], path.get(match[1])), tool.url)
    headers = {name: _header(name, value) for name, value in headers.items() if value is not None}
    if request.idempotency:
        headers[request.idempotency.header] = generated(scope.call_id)
    body = scope.fill(request.map.body, "body") if request.map.body else ABSENT
    query = scope.block(request.map.query, "query")
    return Outgoing(request.method, url, query, headers, body, request.content_type)


def _segment(name: str, value: Any) -> str:
    text = "" if value is None or isinstance(value, dict | list) else text_of(value)
    if text in ("", ".", "..") or re.search(r"[/\\\x00-\x1f\x7f]", text):
        cause = f"The value for {{{name}}} in the URL's path is missing, or is not one step of a path."
        raise MidwatchError(
            "INPUT_PATH_INVALID", cause, 'Nothing ran. Give one with no slash, other than "." or "..".'
        )
    return quote(text, safe="")


def _header(name: str, value: Any) -> str:
    if isinstance(value, dict | list) or not re.fullmatch(r"[ -~]*", text := text_of(value)):
        cause = f"The value for the header {name} is not one line of ASCII."
        raise MidwatchError("INPUT_HEADER_INVALID", cause, "Nothing ran. Correct it.")
    return text.strip()


def _fields(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _fields(each, f"{name}[{key}]" if name else key)
    elif isinstance(value, list):
        for at, each in enumerate(value):
            yield from _fields(each, f"{name}[{at}]" if isinstance(each, dict | list) else name)
    elif value is not None:
        yield name, text_of(value)
