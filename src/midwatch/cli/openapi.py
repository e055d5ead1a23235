"""`midwatch tools import-openapi`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from midwatch.cli.terminal import FAILED, OK, Terminal
from midwatch.records import Failure
from midwatch.showing import counted, exact
from midwatch.tools.openapi.access import Connection
from midwatch.tools.openapi.importing import Report, import_openapi

_EFFECTS = {"read-only": "read-only", "side-effect": "asking for approval", "destructive": "asking for a phrase"}


def run(
    terminal: Terminal,
    spec: Path,
    output: Path | None,
    given: Connection,
    wanted: Mapping[str, Sequence[str]],
    room: int,
) -> int:
    report = import_openapi(spec, output, given, wanted, room)
    if terminal.json:
        terminal.emit(report)
    else:
        _show(terminal, report)
    if not report.tools:
        cause = "Every operation was skipped, so no file was written. Each has its reason in the report."
        terminal.fail(Failure("OPENAPI_NO_TOOLS", cause))
    return OK if report.tools else FAILED


def _show(terminal: Terminal, report: Report) -> None:
    reasons: dict[str, list[str]] = {}
    for each in report.skipped:
        reasons.setdefault(f"[{each.code}] because {each.message}", []).append(each.operation)
    for reason, operations in reasons.items():
        terminal.say(exact(f"Skipped {len(operations)} {reason}"), *(f"  {exact(each)}" for each in operations))
    for note, count in Counter(note for tool in report.tools for note in tool.notes).items():
        terminal.say(exact(f"{note} ({counted(count, 'tool')})"))
    if not report.tools:
        return
    effects = Counter(tool.effect for tool in report.tools)
    counts = ", ".join(f"{effects[effect]} {words}" for effect, words in _EFFECTS.items() if effects[effect])
    terminal.say(
        f"Wrote {counted(len(report.tools), 'tool')} to {report.file}: {counts}.",
        exact(f"They call {', '.join(report.servers)}."),
        *["They send no credentials. If the API wants some, import it again with --auth."] * report.anonymous,
        "",
        "Read the file, then:",
        f"  list it under http_tools in config.yaml, as in `http_tools: [{report.file}]`",
        *([f"  set {', '.join(report.variables)} in .env or the environment"] if report.variables else []),
        f"  run {terminal.command('tools', 'list')}",
    )
