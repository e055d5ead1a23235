"""Writes the codes into docs/troubleshooting.md. With --check it only says whether the page is current."""

import re
import sys
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path

import yaml
from finding import find
from source import Package

ROOT = Path(__file__).resolve().parents[2]
PAGE, NOTES = Path("docs/troubleshooting.md"), Path("scripts/codes/notes.yaml")
MARK = "<!-- scripts/troubleshooting writes all that follows. -->"
MOST_CAUSES = 6

_ADVICE = re.compile(r"(?<=\.) (?=(?:Ask|Check|Raise|Rephrase|Run|Say|Set|Try|Use) )")
_UNKNOWN = re.compile("⟨[^⟩]*⟩")
_BARE = re.compile(r"(\w+) ⟨[^⟩]*⟩\.")


def entries(root: Path) -> tuple[dict[str, list[tuple[str, str]]], list[str]]:
    """Each code's causes with their fixes, and what keeps a code from having any."""
    said, notes = find(Package(root / "src/midwatch")).said, yaml.safe_load((root / NOTES).read_text())
    problems = [f"{NOTES}: nothing has the code {code}. Remove it." for code in notes if code not in said]
    found = {}
    for code, messages in sorted(said.items()):
        note = notes.get(code, {})
        pairs = [(note.get("cause", cause), note.get("fix", fix)) for cause, fix in starmap(_parted, messages)]
        found[code] = [_plain(code, cause, fix) for cause, fix in pairs if _says(cause) and _says(fix)]
        if not found[code]:
            where = next(iter(messages.values()))
            problems.append(
                f"{where}: {code} has no cause and fix that can be read. Write them there, or in {NOTES}."
            )
    return found, problems


def _parted(cause: str, fix: str) -> tuple[str, str]:
    """A `Failure` has its fix at the end of its message."""
    cause, *rest = [cause, fix] if fix else _ADVICE.split(cause, maxsplit=1)
    return cause, "".join(rest)


def _says(text: str) -> bool:
    return bool(re.search(r"[A-Za-z]{2}", _UNKNOWN.sub("", text)))


def _plain(code: str, cause: str, fix: str) -> tuple[str, str]:
    """With words in place of a placeholder that would tell a reader nothing."""
    if bare := _BARE.fullmatch(fix):
        fix = f"{bare[1]} what the message names."
    cause, fix = (it.replace("⟩⟨…⟩", "⟩").replace("⟨…⟩", "⟨details⟩") for it in (_sentence(code, cause), fix))
    return cause, fix


def _sentence(code: str, cause: str) -> str:
    """Some causes go on from the key or the operation that they are about."""
    if not re.match(r"[a-z]+ ", cause) or re.match(r"(midwatch|mithai|jq|kubectl|systemd|launchd) ", cause):
        return cause
    return f"⟨place⟩: ⟨key⟩ {cause}" if code.startswith("CONFIG_") else cause[0].upper() + cause[1:]


def _lines(code: str, pairs: list[tuple[str, str]]) -> Iterator[str]:
    by_fix: dict[str, dict[str, str]] = {}
    for cause, fix in pairs:
        by_fix.setdefault(fix, {}).setdefault(_UNKNOWN.sub("", cause).strip(" .:"), cause)
    yield f"\n### {_escaped(code)}\n"
    for fix, causes in list(by_fix.items())[:MOST_CAUSES]:
        told = " / ".join(map(_escaped, list(causes.values())[:MOST_CAUSES]))
        yield f"- {told}\n  **Fix:** {_escaped(fix)}"
    if len(by_fix) > MOST_CAUSES:
        yield "- There are other causes, and each message names its fix."


def _escaped(text: str) -> str:
    parts = re.split(r"(`[^`]*`)", " ".join(text.split()))
    return "".join(it if at % 2 else re.sub(r"[\\*<$]|_(?=_)", r"\\\g<0>", it) for at, it in enumerate(parts))


def main(root: Path, check: bool) -> list[str]:
    found, problems = entries(root)
    old = (root / PAGE).read_text()
    lines = (line for code, pairs in found.items() if pairs for line in _lines(code, pairs))
    new = "\n".join([old.partition(MARK)[0] + MARK, *lines, ""])
    if not check:
        (root / PAGE).write_text(new)
    elif new != old:
        problems.append(f"{PAGE} is out of date. Run scripts/troubleshooting.")
    return problems


if __name__ == "__main__":
    sys.exit("\n".join(main(ROOT, "--check" in sys.argv)) or 0)
