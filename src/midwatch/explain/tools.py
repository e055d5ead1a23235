"""Which tools the model was offered, and why those."""

import re
from collections.abc import Iterable, Iterator

from midwatch.engine import prompt, routing
from midwatch.explain.records import Finding
from midwatch.explain.turns import Turn
from midwatch.tools.offers import RESERVED

_HINT = re.compile(re.escape(prompt.MARK) + r"Tool ([\w-]+)(: \{|, as defined above|, to look up)")
_HOW = {": {": "", ", as defined above": " (defined in an earlier turn)", ", to look up": " (only named)"}
_MISSING = "If one is missing, `midwatch doctor` names each skill or server that did not load."


def findings(turn: Turn) -> Iterator[Finding]:
    if not (turn.prefix and turn.opening):
        return
    fixed = [tool.name for tool in turn.prefix.tools if tool.name not in RESERVED]
    if routing.searches(turn.prefix):
        text = f"There are more than tools.limit, so the model has search and the {len(fixed)} of search.pinned."
        yield Finding("ok", text, details=_by_source(fixed))
        matched = [found[1] + _HOW[found[2]] for note in turn.notes if (found := _HINT.match(note))]
        yield _matches(matched, "The model was told to search for itself.")
    elif prompt.wording("single") in turn.prefix.instructions:
        yield Finding("ok", "routing.mode is single, so it has only the best matches and the last turn's tool.")
        yield _matches(fixed, "The model had none.")
    elif fixed:
        text = f"All {len(fixed)} that {turn.asker} has, since they are within tools.limit."
        yield Finding("ok", text, details=_by_source(fixed))
    else:
        yield Finding("warning", "None: no skill or server gave any.", _MISSING)


def _matches(names: list[str], otherwise: str) -> Finding:
    if names:
        return Finding("ok", "These matched the message, the best first:", details=tuple(names))
    fix = "`midwatch tools search TEXT` shows the scores. Give the right tool a hint in these words."
    return Finding("warning", f"No tool matched the message. {otherwise}", fix)


def _by_source(names: Iterable[str]) -> tuple[str, ...]:
    sources: dict[str, list[str]] = {}
    for name in names:
        source, _, own = name.rpartition("__")
        sources.setdefault(source, []).append(own)
    return tuple(f"{source}{': ' * bool(source)}{', '.join(own)}" for source, own in sources.items())
