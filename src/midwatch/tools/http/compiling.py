"""Turns a tool file into definitions, or says all that is wrong with it."""

import re
import ssl
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from midwatch.collector import without_collection
from midwatch.config import agento
from midwatch.config.document import Document, Key, expand, read_tool_file
from midwatch.config.strict import coded, misshapen
from midwatch.errors import ConfigError, MidwatchError
from midwatch.tools.http import checks, links
from midwatch.tools.http.checks import Fault
from midwatch.tools.http.definition import Definition, ToolFile
from midwatch.tools.http.inputs import Inputs, checker
from midwatch.tools.http.shapes import Declaration, Defaults, Tls

_SET_IT = "Set it in the environment, or in .env beside the config."


def compile_file(path: Path, env: Mapping[str, str] | None) -> ToolFile:
    """With no `env`, it leaves out the checks that need variables or other files."""
    return compile_document(read_tool_file(path), env)


def problems_of(tool: dict[str, Any], defaults: dict[str, Any] | None = None) -> list[MidwatchError]:
    """What would be wrong with a file that had just this entry of `tools`."""
    try:
        compile_document(Document("tool", {"version": "2", "defaults": defaults or {}, "tools": [tool]}), None)
    except ConfigError as error:
        return error.problems
    return []


def compile_document(document: Document, env: Mapping[str, str] | None) -> ToolFile:
    with without_collection():
        compiler = _Compiler(document, env)
        compiled = compiler.compile()
    if compiler.problems:
        raise ConfigError(compiler.problems.values())
    return compiled


@lru_cache(maxsize=64)
def trust(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=tls.ca_file)
    if tls.cert_file:
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")  # or OpenSSL would prompt for one
    return context


class _Compiler:
    def __init__(self, document: Document, env: Mapping[str, str] | None) -> None:
        self.document, self.env = document, env
        self.problems: dict[object, MidwatchError] = {}
        self.defaults: dict[str, Any] = {}

    def compile(self) -> ToolFile:
        data = self.document.data if isinstance(self.document.data, dict) else {}
        self._add(*(coded(each, "CONFIG_INVALID") for each in self.document.problems))
        self._add(*agento.top_level(self.document)[1])
        try:
            Defaults.model_validate(data.get("defaults", {}))
            self.defaults = data.get("defaults", {})
        except ValidationError as error:
            self._add(*misshapen(self.document, error, Defaults, ("defaults",)))
        places: dict[str, int] = {}
        sound: dict[str, Definition] = {}
        for at, written in enumerate(data["tools"] if isinstance(data.get("tools"), list) else ()):
            id = str(written.get("id", at) if isinstance(written, dict) else at)
            if (first := places.setdefault(id, at)) != at:
                cause = f"is also that of tools.{first}."
                self._report(at, Fault("CONFIG_TOOL_DUPLICATE", ("id",), cause, "Give each tool its own."))
            if (definition := self._tool(at, written)) and first == at:
                sound[id] = definition
        for id, fault in links.of_file(sound, places):
            self._report(places[id], fault)
        return ToolFile(re.sub(r"[^A-Za-z0-9_-]", "_", Path(self.document.name).stem), sound)

    def _tool(self, at: int, written: Any) -> Definition | None:
        if isinstance(written, dict) and isinstance(written.get("request"), dict):
            written = {**written, "request": self.defaults | written["request"]}
        try:
            tool = Declaration.model_validate(written)
        except ValidationError as error:
            self._add(*misshapen(self.document, error, Declaration, ("tools", at)))
            return None
        inputs, output, key = None, None, ("tool", "input_schema")
        try:
            inputs, key = Inputs(tool.tool.input_schema, tool.hidden), ("response", "output_schema")
            output = checker(tool.response.output_schema) if tool.response.output_schema else None
        except ValueError as error:
            fix = "Write JSON Schema draft 7, with references only within itself."
            self._report(at, Fault("CONFIG_SCHEMA_INVALID", key, f"is not valid: {error}.", fix))
        request = tool.request
        url = self._expanded(at, ("request", "url"), request.url, "CONFIG_URL_INVALID")
        for fault in (*(checks.of_url(request, url) if url is not None else ()), *checks.of_tool(tool, inputs)):
            self._report(at, fault)
        username = self._expanded(at, ("request", "auth", "username"), request.auth.username or "")
        tls, secret = self._tls(at, request.tls), self._secret(at, request.auth.env)
        return Definition(tool, inputs, output, url or "", tls, username or "", secret) if inputs else None

    def _expanded(self, at: int, key: Key, text: str, code: str = "CONFIG_AUTH_INVALID") -> str | None:
        if "${" not in text:
            return text
        filled, unset = expand(text, self.env or {})
        if self.env is None and unset:
            return expand(text, dict.fromkeys(unset, "x") | {unset[0]: "https://x" if text[0] == "$" else "x"})[0]
        for name in unset:
            self._report(at, Fault(code, key, f"needs ${{{name}}}, which is not set.", _SET_IT), once=name)
        # A base URL is often written with a slash at its end.
        return None if unset else re.sub(r"^(\w+://[^?]*?)//", r"\1/", filled)

    def _secret(self, at: int, name: str | None) -> str:
        if not name or self.env is None:
            return ""
        key, secret = ("request", "auth", "env"), self.env.get(name, "").strip()
        if not secret:
            self._report(at, Fault("CONFIG_SECRET_MISSING", key, f"names {name}, which is not set.", _SET_IT), name)
        elif not secret.isprintable():
            cause = f"names {name}, which holds a line break or another control character."
            self._report(at, Fault("CONFIG_AUTH_INVALID", key, cause, "Set it to the key alone."), name)
        return secret

    def _tls(self, at: int, tls: Tls) -> Tls:
        if self.env is None or not tls.model_fields_set:
            return tls
        folder, key = Path(self.document.name).absolute().parent, ("request", "tls")
        named = {name: self._expanded(at, (*key, name), file) for name, file in tls if file}
        found = Tls(**{name: str(folder / Path(file).expanduser()) for name, file in named.items() if file})
        try:
            trust(found)
        except OSError as error:
            cause = f"cannot be loaded from {', '.join(file for _, file in found if file)}: {error.strerror}."
            fix = "Name PEM files, with no passphrase. A relative path starts at the tool file's folder."
            self._report(at, Fault("CONFIG_AUTH_INVALID", key, cause, fix), once=cause)
        return found

    def _report(self, at: int, fault: Fault, once: str | None = None) -> None:
        """`once` names a fault that every tool of a file may share."""
        key = ("tools", at, *fault.key)
        if fault.key[0] == "request" and key[:4] not in self.document.lines and fault.key[1] in self.defaults:
            key = ("defaults", *fault.key[1:])
        problem = coded(self.document.problem(fault.code, key, fault.cause, fault.fix))
        self.problems.setdefault(once or problem.cause, problem)

    def _add(self, *problems: MidwatchError) -> None:
        self.problems.update((problem.cause, problem) for problem in problems)
