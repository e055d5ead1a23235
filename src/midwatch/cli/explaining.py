"""An explanation, on the terminal."""

from collections.abc import Iterator

from midwatch.cli.terminal import Terminal
from midwatch.desk import open_desk
from midwatch.explain import Explanation, Finding, Step, explain
from midwatch.records import when
from midwatch.showing import MARKS, clip, dollars, duration, exact, table


async def show(terminal: Terminal, conversation: str | None, turn: int) -> None:
    async with open_desk(terminal.config) as desk:
        found = await explain(desk, conversation, turn)
    if terminal.json:
        terminal.emit(found)
    else:
        terminal.say("\n\n".join("\n".join(lines) for lines in _paragraphs(found)))


def _paragraphs(found: Explanation) -> Iterator[list[str]]:
    if found.conversation and found.at is not None:
        yield [
            exact(f"{found.conversation}, turn {found.turn} of {found.turns}, {when(found.at)}: {found.status}"),
            clip(f"{found.asker}: {found.question}", 200),
        ]
    for section in found.sections:
        steps = table(list(map(_row, found.steps))) if section.topic == "cost" else ()
        lines = (line for finding in section.findings for line in _lines(finding))
        yield [section.title, *(f"  {line}" for line in lines), *(f"    {row}" for row in steps)]


def _lines(finding: Finding) -> Iterator[str]:
    """Each is one line, so that nobody's words can pass for a finding."""
    code = f" [{finding.code}]" if finding.code else ""
    yield exact(f"{MARKS[finding.tone]} {' '.join(finding.text.split())}{code}")
    for line in (*finding.details, *[f"Fix: {finding.fix}"] * bool(finding.fix)):
        yield f"  {exact(line)}"


def _row(step: Step) -> tuple[str, ...]:
    usage = step.usage
    cost = f"{dollars(usage.cost)}, {usage.tokens:,} tokens" if usage and usage.tokens else ""
    return f"+{duration(step.start)}", duration(step.seconds), step.kind, step.name, cost
