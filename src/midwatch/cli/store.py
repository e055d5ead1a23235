"""Backups, copies and pruning from the terminal. Each covers every agent."""

import asyncio
import dataclasses
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from midwatch.cli.terminal import Terminal
from midwatch.config import Config, load_config
from midwatch.desk import open_desk
from midwatch.errors import MidwatchError
from midwatch.showing import exact, named_call
from midwatch.store.revocations import Carried
from midwatch.store.snapshots import Contents, is_sound
from midwatch.upkeep import backups, retention

_ASKS = "each write of that work asks anew"


@contextmanager
def _unwinding() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C, so that no partial file is left."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@_unwinding()
def backup(terminal: Terminal, file: Path, replace: bool) -> None:
    configs = _configs(terminal)
    if file.is_dir() or not file.parent.is_dir():
        fix = "Name a file in a folder that exists."
        raise MidwatchError("BACKUP_BAD_PATH", f"{file} cannot be a backup's file.", fix)
    if file.exists() and not (replace and is_sound(file)):
        fix = "Use another name. --replace overwrites an earlier backup, and nothing else."
        raise MidwatchError("BACKUP_EXISTS", f"{file} exists.", fix)
    contents = backups.backup(configs, file)
    if terminal.json:
        return terminal.emit({"file": str(file), **contents._asdict()})
    terminal.say(f"Wrote {file}: {_counted(contents)}.")
    if configs[0].settings.store.secret_key:
        return terminal.note("Restoring it takes store.secret_key, which is not in it.")
    return terminal.note("It holds the store's key and token, where those were generated: keep it private.")


@_unwinding()
def restore(terminal: Terminal, file: Path, replace: bool) -> None:
    configs = _configs(terminal)
    done = backups.restore(configs, file, replace)
    keys, grants = [it.id for it in done.carried.keys], [it.id for _, it in done.carried.grants]
    _report(terminal, "Restored", done, keys_to_check=keys, grants_to_check=grants)
    terminal.note(f"What was unfinished then may have run since, so {_ASKS}.", "yellow")
    _warn_of_revived(terminal, done.carried)
    if done.store.startswith("postgres") and not configs[0].settings.store.secret_key:
        terminal.note(f"Now set store.secret_key to what `{terminal.command('store', 'key')}` prints.")


@_unwinding()
def copy(terminal: Terminal, url: str, replace: bool) -> None:
    configs = _configs(terminal)
    done = backups.copy(configs, url, replace)
    _report(terminal, "Copied", done)
    steps = ["Stop midwatch. If it ran since this copy began, copy again with --replace.", "Set store.url."]
    if done.store.startswith("postgres"):
        if not configs[0].settings.store.secret_key:
            steps.append(f"Set store.secret_key to what `{terminal.command('store', 'key')}` prints.")
        memories = [config.settings.learning.memory for config in configs]
        if any(it.backend == "filesystem" and not it.filesystem.shared for it in memories):
            steps.append("Set learning.memory.backend to database.")
    terminal.note("\n".join(["To switch:", *(f"{number}. {step}" for number, step in enumerate(steps, 1))]))
    if done.doubted:
        terminal.note(f"The source was in use and may finish what is unfinished, so in the copy {_ASKS}.", "yellow")
    else:
        terminal.note(f"The copy finishes what is unfinished. If you go back to the source, {_ASKS}.")
    terminal.note("Never serve both stores: each would fire the same schedules.")


def key(terminal: Terminal, backup: Path | None) -> None:
    config = _configs(terminal)[0]
    found = backups.key_in(backup, config) if backup else backups.generated_key(config)
    if not found:
        cause = f"{backup or 'This store'} has no generated key."
        raise MidwatchError("SECRET_KEY_GIVEN", cause, "If it needs one, that is its config's store.secret_key.")
    terminal.say(found)


async def prune(terminal: Terminal, dry_run: bool) -> None:
    total = Counter[str]()
    for config in await asyncio.to_thread(_configs, terminal):
        async with open_desk(config) as desk:
            if not retention.is_set(desk):
                fix = "Set store.retention.conversations_days, results_days or alerts_days."
                raise MidwatchError("RETENTION_UNSET", "Everything is kept, so nothing was deleted.", fix)
            total.update(dataclasses.asdict(await retention.prune(desk, not dry_run)))
    if terminal.json:
        return terminal.emit({"dry_run": dry_run, **total})
    counts = ", ".join(f"{name}: {count:,}" for name, count in total.items())
    return terminal.say(f"{'Would delete' if dry_run else 'Deleted'} {counts}.")


def _configs(terminal: Terminal) -> list[Config]:
    first = terminal.config
    return [first, *(load_config(first.path, agent=name) for name in first.agent_names if name != first.agent)]


def _report(terminal: Terminal, verb: str, done: backups.Restored, **more: list[str]) -> None:
    carried = done.carried
    if terminal.json:
        aside = done.set_aside and str(done.set_aside)
        facts = {"store": done.store, **done.contents._asdict(), "set_aside": aside, "doubted": done.doubted}
        terminal.emit({**facts, "kept_revoked": carried.revoked, "kept_paused": carried.paused, **more})
    else:
        terminal.say(f"{verb} to {done.store}: {_counted(done.contents)}.")
    if done.set_aside:
        terminal.note(f"The store that it replaced is {done.set_aside}. Delete that when you no longer need it.")
    if carried.revoked:
        terminal.note(f"Keys and grants that were revoked in the replaced store stay revoked: {carried.revoked:,}.")
    if carried.paused:
        terminal.note(f"Writes stay paused, as in the replaced store, until `{terminal.command('resume')}`.")


def _warn_of_revived(terminal: Terminal, carried: Carried) -> None:
    lines = [f"{terminal.command('keys', 'revoke', it.id)}  # {it.name}, role {it.role}" for it in carried.keys]
    for agent, it in carried.grants:
        theirs = terminal if agent == terminal.config.agent else dataclasses.replace(terminal, agent=agent)
        what = named_call(it.tool, it.input, 100)
        lines.append(f"{theirs.command('grants', 'revoke', it.id)}  # {what}, for {exact(it.asker)}")
    if lines:
        warning = "These keys and grants are in force, even if they were revoked after the backup. To revoke one:"
        terminal.note("\n  ".join([warning, *lines]), "yellow")


def _counted(it: Contents) -> str:
    names = ("conversations", "events", "open approvals", "turns under way", "memory files")
    return ", ".join(f"{name} {count:,}" for name, count in zip(names, it, strict=True))
