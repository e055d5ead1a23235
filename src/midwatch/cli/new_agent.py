"""`midwatch agent create`. It adds files and lines, and changes none."""

import re
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from ruamel.yaml.comments import CommentedSeq

from midwatch.cli.terminal import Terminal, UsageError
from midwatch.config import Config, agents, editing, load_config
from midwatch.config.document import read_document
from midwatch.errors import MidwatchError, suggest
from midwatch.plumbing.files import locked, replace_file
from midwatch.tools.toolbox import skill_folders

_ID = re.compile(r"[a-z][a-z0-9_]{,63}")
_PROMPT = "You are {}, an operations assistant for an on-call team. Be brief and exact.\n"


def create(terminal: Terminal, id: str, name: str | None, skills: str, folder: Path | None) -> None:
    if not _ID.fullmatch(id) or id in (agents.DEFAULT, "default_agent"):
        fix = "Use up to 64 small letters, digits and _, starting with a letter. `default` is taken."
        raise UsageError("AGENT_BAD_ID", f'"{id}" cannot name a new agent.', fix)
    name = (name or "").strip() or id.replace("_", " ").title()
    if not name.isprintable():
        raise UsageError("AGENT_BAD_NAME", f"{name!r} cannot be shown as a name.", "Use one line of plain text.")
    if not terminal.config.path:
        raise MidwatchError("CONFIG_MISSING", "There is no config.yaml here.", "Run `midwatch init` first.")
    with locked(terminal.config.folder):  # or of two commands at once, one would undo the other's edit
        config = load_config(terminal.config_file)
        _create(terminal, config, id, name, _known_skills(config, skills), folder)


def _create(terminal: Terminal, config: Config, id: str, name: str, skills: list[str], given: Path | None) -> None:
    assert config.path
    if id in config.agent_names:
        fix = f"See `{terminal.command('agent', 'info', id)}`, or choose another id."
        raise MidwatchError("AGENT_EXISTS", f"The agent {id} exists.", fix)
    usual = (config.folder / agents.usual_memory(id)).parent.resolve()
    folder = given.expanduser().resolve() if given else usual
    tokens = {f"{kind}_token": f"{id}_slack_{kind}_token".upper() for kind in ("bot", "app")}
    slack = {option: f"${{{variable}}}" for option, variable in tokens.items()}
    files = {".env.example": "".join(f"{variable}=\n" for variable in tokens.values())}

    allowed = CommentedSeq(skills)
    allowed.fa.set_flow_style()
    block: dict[str, Any] = {"name": name, "skills": {"allowed": allowed}}
    block["memory"] = {"path": _as_written(folder / "memory", config)}
    if folder == usual:
        files["system_prompt.md"] = _PROMPT.format(name)
    else:  # where no such file would be read
        block["system_prompt"] = _PROMPT.format(name).strip()
    # A channel whose tokens are missing would stop `midwatch run`, and with it the other agents.
    if on_slack := all(config.env.get(variable) for variable in tokens.values()):
        block["adapter"] = {"slack": slack}
    first = not agents.listed(read_document(config.path, config.env))
    entries = {agents.DEFAULT: {}, id: block} if first else {id: block}

    content = editing.with_entries(config.path, "agents", entries)
    _try_out(config, content, id)
    (folder / "memory").mkdir(parents=True, exist_ok=True)
    for file, text in ((folder / file, text) for file, text in files.items()):
        if not (kept := file.exists()):
            file.write_text(text, encoding="utf-8")
        terminal.say(f"{'Kept ' if kept else 'Wrote'} {file}")
    replace_file(config.path, content)

    terminal.say(f"Added {id} to {config.path}")
    if first:
        terminal.say("The agent that you had is listed as `default`, with its channels, memory and history.")
    if not on_slack:
        terminal.say("", f"For Slack, put its own bot's tokens in .env, and this under agents.{id}:")
        terminal.say("  adapter:", "    slack:", *(f"      {option}: {value}" for option, value in slack.items()))
    terminal.agent = None
    terminal.say("", "Next:", f"  {terminal.command('agent', 'validate')}")
    terminal.say(f"  {terminal.command('chat', '--agent', id)}")


def _known_skills(config: Config, listed: str) -> list[str]:
    names, known = [*dict.fromkeys(filter(None, map(str.strip, listed.split(","))))], skill_folders(config)
    if unknown := next((name for name in names if name not in known), None):
        fix = suggest(unknown, known, f"The skills are {', '.join(sorted(known))}.")
        raise UsageError("SKILL_UNKNOWN", f'There is no skill "{unknown}".', fix)
    return names


def _as_written(path: Path, config: Config) -> str:
    root = config.folder.resolve()
    return f"./{path.relative_to(root)}" if path.is_relative_to(root) else str(path)


def _try_out(config: Config, content: bytes, id: str) -> None:
    """Raises if the config would not load with the new agent in it."""
    with NamedTemporaryFile(dir=config.folder, prefix=".config.") as trial:
        trial.write(content)
        trial.flush()
        try:
            load_config(trial.name, agent=id)
        except MidwatchError as error:
            cause = str(error).replace(trial.name, str(config.path))
            raise MidwatchError("AGENT_NOT_CREATED", f"Nothing was written, since then:\n{cause}") from None
