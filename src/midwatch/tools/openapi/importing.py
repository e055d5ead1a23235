"""Makes a tool of each operation that can be one, and says why the others cannot."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from midwatch.collector import without_collection
from midwatch.config.document import expand
from midwatch.errors import MidwatchError
from midwatch.tools.http.compiling import problems_of
from midwatch.tools.openapi import names, writing
from midwatch.tools.openapi.access import Access, Connection, parse_auth
from midwatch.tools.openapi.picking import pick
from midwatch.tools.openapi.prose import brief, sentences
from midwatch.tools.openapi.request import Request
from midwatch.tools.openapi.responses import Responses
from midwatch.tools.openapi.schemas import input_schema
from midwatch.tools.openapi.spec import Inexpressible, Node, Operation, Spec, mapping

MOST_TOOLS = 10_000

_LIMITS = {"timeout_ms": 30_000, "max_response_bytes": 16 * 2**20}
_STEM = re.compile(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")


@dataclass(frozen=True)
class Imported:
    name: str
    operation: str
    effect: str
    notes: list[str]


@dataclass(frozen=True)
class Skipped:
    operation: str
    id: str
    code: str
    message: str


@dataclass
class Report:
    file: str
    """Not written, if there are no `tools`."""
    tools: list[Imported] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    servers: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    anonymous: bool = False
    """No tool sends credentials. Many documents leave them out, GitHub's among them."""


def import_openapi(
    source: Path, output: Path | None, given: Connection, wanted: Mapping[str, Sequence[str]], room: int
) -> Report:
    with without_collection():
        spec = Spec(source)
        output = output or _named_after(source)
        if not _STEM.fullmatch(output.stem) or len(output.stem) > 32:
            fix = "Use up to 32 letters and digits, with single _ or - between them, and start with a letter."
            raise MidwatchError("OPENAPI_OPTION", f'Tools cannot be named after "{output.stem}".', fix)
        writing.refuse_existing(output)
        defaults = _defaults(given, output)
        operations = list(spec.operations())
        ids = names.tool_ids(operations, names.LONGEST - len(f"{output.stem}__"))
        if len(picked := pick(ids, wanted)) > MOST_TOOLS:
            cause = f"It has {len(picked):,} operations, and a tool file holds {MOST_TOOLS:,}."
            raise MidwatchError("OPENAPI_TOO_LARGE", cause, "Pick some with --tag or --path.")
        access, report, tools = Access(spec, picked, given, output.stem), Report(str(output)), []
        for each in picked:
            try:
                tool, notes = _tool(spec, each, ids[each], access, room)
                if problems := problems_of(tool, defaults):
                    raise Inexpressible(problems[0].code, problems[0].cause.removeprefix("tool: tools.0."))
            except Inexpressible as error:
                report.skipped.append(Skipped(str(each), each.id, error.code, str(error)))
                continue
            tools.append(tool)
            effect = tool.get("behavior", {}).get("effect", "read-only")
            report.tools.append(Imported(f"{output.stem}__{tool['id']}", str(each), effect, notes))
            report.servers.append(tool["request"]["url"].removesuffix(each.path))
        report.servers = [*dict.fromkeys(report.servers)]
        report.variables = [*dict.fromkeys(_variables(report.servers, tools, defaults))]
        report.anonymous = all(tool["request"]["auth"]["type"] == "none" for tool in tools)
        if tools:
            writing.create(output, _text(spec, report, tools, defaults))
        return report


def _named_after(source: Path) -> Path:
    """Not after its title: the variables get this name too, and a document must not choose which it is sent."""
    stem = names.snake(source.stem)
    file = Path(f"{stem if stem[:1].isalpha() and len(stem) <= 20 else 'api'}.yaml")
    return file.with_stem(f"{file.stem}_tools") if file.resolve() == source.resolve() else file


def _defaults(given: Connection, output: Path) -> Node:
    """Checks the options first, or one fault in them would be reported for every operation."""
    defaults: Node = {"allow_insecure_http": True} if given.allow_insecure_http else {}
    if ca := given.ca_file:
        defaults["tls"] = {"ca_file": ca if ca[0] in "$~/" else os.path.relpath(ca, output.parent)}
    if given.token_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", given.token_env):
        fix = "Give its name in capitals, such as API_TOKEN, and not its value."
        raise MidwatchError("OPENAPI_OPTION", "--token-env takes the name of a variable.", fix)
    if given.auth:
        parse_auth(given.auth)
    if given.base_url is not None and not re.fullmatch(r"(https?://|\$\{)[^\s?#@]+", given.base_url):
        fix = "Write it like https://host/v1 or '${API_URL}', in single quotes, with no password or query."
        raise MidwatchError("OPENAPI_OPTION", "--base-url is not the start of a URL.", fix)
    return defaults | _LIMITS


def _tool(spec: Spec, operation: Operation, id: str, access: Access, room: int) -> tuple[Node, list[str]]:
    details = spec.details(operation)
    if operation.method in ("OPTIONS", "TRACE"):
        raise Inexpressible("OPENAPI_METHOD", f"a tool cannot send {operation.method}.")
    responses, settings = Responses(spec, operation, details), access.settings(details)
    request = Request(spec, operation, details, responses, settings["auth"])
    schema, notes = input_schema(spec, request.inputs, room)
    summary, more = brief(details.summary, 120), brief(details.description, 300)
    if more and (names.snake(summary) == id or more.lower().startswith(summary.lower().rstrip("."))):
        summary = ""
    description = sentences("Deprecated" * details.deprecated, summary, more or ("" if summary else str(operation)))
    tool = {
        "id": id,
        "tool": {"description": description, "input_schema": schema},
        "request": {
            "method": operation.method,
            "url": access.url(operation, details),
            **settings,
            **request.settings,
            **({"map": request.map} if request.map else {}),
        },
    }
    if operation.method not in ("GET", "HEAD"):
        effect = "destructive" if operation.method == "DELETE" else "side-effect"
        tool["behavior"] = {"effect": effect, "confirmation": {"required": True}}
    return tool, [*dict.fromkeys(request.notes + notes)]


def _variables(servers: list[str], tools: list[Node], defaults: Node) -> Iterator[str]:
    auths = [tool["request"]["auth"] for tool in tools]
    for text in (*servers, defaults.get("tls", {}).get("ca_file", ""), *(it.get("username", "") for it in auths)):
        yield from expand(text, {})[1]
    yield from (each["env"] for each in auths if "env" in each)


def _text(spec: Spec, report: Report, tools: list[Node], defaults: Node) -> str:
    for key in ("allow_insecure_http", "auth"):
        written = [tool["request"].get(key) for tool in tools]
        ((commonest, _),) = Counter(map(repr, written)).most_common(1)
        usual = next(each for each in written if repr(each) == commonest)
        if usual and None not in written:
            defaults = {key: usual} | defaults
            for request in (tool["request"] for tool in tools if tool["request"][key] == usual):
                del request[key]
    info = mapping(spec.root.get("info"))
    title = brief(f"{info.get('title') or 'an API'} {info.get('version') or ''}", 80)
    head = [f"Imported from the OpenAPI document of {title}. Edit it as you like."]
    head += [f"Needs {', '.join(report.variables)}."] if report.variables else []
    entries = (
        writing.comments(made.notes, "  ") + writing.dumped([tool], "  ")
        for tool, made in zip(tools, report.tools, strict=True)
    )
    return "".join(
        (
            writing.comments(head),
            writing.dumped({"version": "2", "defaults": defaults}),
            "\ntools:\n" + "\n".join(entries),
            "\n" * bool(report.skipped),
            writing.comments(f"Skipped {each.operation}: {each.message}" for each in report.skipped),
        )
    )
