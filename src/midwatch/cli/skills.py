"""The commands for those who write skills."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from midwatch.app import open_toolbox
from midwatch.cli.terminal import FAILED, OK, Terminal, UsageError
from midwatch.desk import exported, open_desk
from midwatch.errors import MidwatchError, suggest
from midwatch.records import Failure
from midwatch.showing import clip
from midwatch.tools.inventory import listed, tools_of
from midwatch.tools.skill import BUNDLED, load_skill
from midwatch.tools.toolbox import Toolbox, load_toolbox, skill_folders

_NAME = re.compile(r"(?=.{,40}$)[a-z][a-z0-9]*(?:[_-][a-z0-9]+)*")


async def tools(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk, open_toolbox(desk) as toolbox:
        if not all(source.complete for source in toolbox.sources):
            await toolbox.refresh()  # start-up does not wait for a slow server
        items = [listed(tool, desk.config) for tool in await tools_of(toolbox, desk.operator)]
    for name, error in toolbox.broken.items():
        terminal.note(f"warning: The skill {name} is not loaded. {error}", "yellow")
    for source in toolbox.sources:
        for problem in filter(None, (source.trouble, *source.warnings)):
            terminal.note(terminal.redactor.text(f"warning: {problem}"), "yellow")
    rows = [(it.name, "dynamic" if it.dynamic else it.level, clip(it.description, 70)) for it in items]
    terminal.listing(items, "TOOL LEVEL DESCRIPTION", rows, "There are no tools.")
    if terminal.is_screen:
        terminal.note("A dynamic level depends on the input: `midwatch rules check TOOL JSON` tells.", "dim")


def skills(terminal: Terminal, toolbox: Toolbox | None = None) -> None:
    toolbox = toolbox or _load(terminal)
    items: list[dict[str, Any]] = [
        {
            "name": name,
            "status": "loaded" if name in toolbox.skills else "broken" if name in toolbox.broken else "disabled",
            "tools": [tool.name for tool in toolbox.tools.values() if tool.source == name],
            "folder": "bundled" if folder.parent == BUNDLED else str(folder),
            "error": Failure.of(toolbox.broken[name]) if name in toolbox.broken else None,
        }
        for name, folder in sorted(skill_folders(terminal.config).items())
    ]
    rows = [(item["name"], item["status"], len(item["tools"]), item["folder"]) for item in items]
    terminal.listing(items, "SKILL STATUS TOOLS FOLDER", rows, "There are no skills.")
    for error in toolbox.broken.values():
        terminal.fail(Failure.of(error))


def create(terminal: Terminal, name: str, root: Path | None) -> None:
    if not _NAME.fullmatch(name):
        fix = "Use up to 40 small letters and digits, joined by single _ or -."
        raise UsageError("SKILL_BAD_NAME", f'"{name}" cannot name a skill.', fix)
    folder = (root or _roots(terminal)[0]) / name
    if folder.exists():
        raise MidwatchError("SKILL_EXISTS", f"{folder} exists.", "Choose another name, or edit that skill.")
    folder.mkdir(parents=True)
    for file in ("SKILL.md", "tools.py"):
        template = (files("midwatch.cli") / "templates" / f"{file}.txt").read_text(encoding="utf-8")
        (folder / file).write_text(template.replace("{{name}}", name), encoding="utf-8")
    terminal.say(f"Created {folder}, with SKILL.md and tools.py.")
    if (BUNDLED / name).is_dir():
        terminal.note(f"It takes the place of the bundled skill {name}.", "yellow")
    if folder.parent.resolve() in terminal.config.skill_folders:
        terminal.say("Try it: " + terminal.command("tools", "call", f"{name}__disk_usage", '{"path": "/"}'))
    else:
        fix = f"add {folder.parent} to skills.paths" if terminal.config.path else "run `midwatch init`"
        terminal.note(f"No config loads it yet: {fix}.", "yellow")


def validate(terminal: Terminal, name: str | None, root: Path | None) -> int:
    roots = [root] if root else _roots(terminal)
    folders = {
        folder.name: folder.absolute()
        for each in roots
        for folder in sorted(each.glob("[!._]*"))
        if folder.is_dir()
    }
    if (name and name not in folders) or (root and not root.is_dir()):
        cause = f"""There is no skill {f'"{name}" ' if name else ""}in {roots[0]}."""
        raise MidwatchError("SKILL_UNKNOWN", cause, suggest(name or "", folders, "Check the name and --dir."))
    with exported(terminal.config):
        items = [_validated(terminal, folder) for folder in folders.values() if name in (None, folder.name)]
    if terminal.json:
        terminal.emit(items)
    elif not items:
        terminal.note(f"There are no skills in {roots[0]}. `midwatch skill create NAME` writes one.")
    else:
        for item in items:
            verdict = item["error"].message if item["error"] else ", ".join(item["tools"]) or "a prompt only"
            terminal.say(f"{'✓' if item['valid'] else '✗'} {item['name']}: {verdict}")
            terminal.say(*(f"  warning: {warning}" for warning in item["warnings"]))
    return OK if all(item["valid"] for item in items) else FAILED


def _validated(terminal: Terminal, folder: Path) -> dict[str, Any]:
    try:
        skill = load_skill(folder)
    except MidwatchError as error:
        failure = Failure.of(error, terminal.redactor)
        return {"name": folder.name, "valid": False, "tools": [], "warnings": [], "error": failure}
    names, warnings = [tool.name for tool in skill.tools], [str(warning) for warning in skill.warnings]
    return {"name": folder.name, "valid": True, "tools": names, "warnings": warnings, "error": None}


def _roots(terminal: Terminal) -> list[Path]:
    return list(terminal.config.skill_folders) if terminal.config.path else [Path("skills")]


def _load(terminal: Terminal) -> Toolbox:
    with exported(terminal.config):
        return load_toolbox(terminal.config)
