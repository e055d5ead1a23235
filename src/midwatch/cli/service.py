"""`midwatch service`: one service for each user, which runs one project."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from midwatch.cli.supervisors import Job, Supervisor, find_supervisor
from midwatch.cli.terminal import FAILED, OK, Terminal, UsageError
from midwatch.errors import MidwatchError
from midwatch.plumbing.files import replace_file
from midwatch.showing import table

WATCH_SECONDS = 5.0
"""A supervisor calls a start a success at once. A bad config or token ends the process within this time."""

_CARRIED = ("PATH", "LANG", "KUBECONFIG", "AWS_PROFILE")
"""Without them the service would find other programs and clusters than your shell does. None is a secret."""
_MIDWATCH = [sys.executable, "-P", "-m", "midwatch"]


def install(terminal: Terminal, env: Path | None) -> None:
    supervisor, job = find_supervisor(), _job(terminal)
    own = job.config.parent / ".env"
    if env and env.expanduser().resolve() != own.resolve():
        fix = f"Move it there, or link it: {shlex.join(['ln', '-s', str(env.expanduser().absolute()), str(own)])}"
        raise UsageError("SERVICE_BAD_ENV", f"The service reads its secrets from {own}.", fix)
    if (existed := supervisor.file.exists()) and not supervisor.serves(job.config):
        fix = "Run `midwatch service uninstall` first, or make this an agent of that project."
        raise MidwatchError("SERVICE_EXISTS", f"{supervisor.file} runs another project.", fix)
    content = supervisor.describe(job)
    supervisor.file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(supervisor.file, content)
    try:
        supervisor.register()
    except MidwatchError:
        if not existed:
            supervisor.file.unlink()
        raise
    terminal.say(f"Wrote {supervisor.file}", supervisor.advice)
    if trouble := _rehearse(job):
        terminal.note(f"warning: The service gets {own}, and none of your shell's secrets. That way:", "yellow")
        terminal.note(trouble, "yellow")
    again = "midwatch service stop && " if supervisor.state().pid else ""
    terminal.say(f"Next: {again}midwatch service start")


def start(terminal: Terminal) -> None:
    supervisor = _installed()
    if pid := supervisor.state().pid:
        terminal.say(f"It is running already, as process {pid}.")
        return
    supervisor.start()
    time.sleep(WATCH_SECONDS)
    if not (state := supervisor.state()).pid:
        fix = f"`{supervisor.logs}` says why. It is tried again until you run `midwatch service stop`."
        raise MidwatchError("SERVICE_FAILED", f"It started and ended, and is now {state.word}.", fix)
    terminal.say(f"Started, as process {state.pid}. Its log: {supervisor.logs}")


def stop(terminal: Terminal) -> None:
    _installed().stop()
    terminal.say("Stopped.")


def status(terminal: Terminal) -> int:
    supervisor = _installed()
    state = supervisor.state()
    facts = {"state": state.word, "pid": state.pid, "file": str(supervisor.file), "logs": supervisor.logs}
    if terminal.json:
        terminal.emit({"running": bool(state.pid), **facts})
    else:
        terminal.say(*table([(name, value) for name, value in facts.items() if value]))
    return OK if state.pid else FAILED


def uninstall(terminal: Terminal) -> None:
    supervisor = _installed()
    supervisor.remove()
    terminal.say(f"Stopped it, and removed {supervisor.file}")


def _installed() -> Supervisor:
    if not (supervisor := find_supervisor()).file.exists():
        fix = "Run `midwatch service install` in the project's folder."
        raise MidwatchError("SERVICE_NOT_INSTALLED", f"There is no {supervisor.file}.", fix)
    return supervisor


def _job(terminal: Terminal) -> Job:
    if not (path := terminal.config.path):
        raise MidwatchError("CONFIG_MISSING", "There is no config.yaml here.", "Name one with --config.")
    config = path.parent.resolve() / path.name
    command = [*_MIDWATCH, "run", "--config", str(config), *(["--agent", terminal.agent] if terminal.agent else [])]
    env = {name: os.environ[name] for name in _CARRIED if os.environ.get(name)}
    if odd := next((text for text in (*command, *env.values()) if not text.isprintable()), None):
        raise MidwatchError("SERVICE_BAD_PATH", f"{odd!r} has a character that cannot be shown.", "Rename it.")
    return Job(command, config, env)


def _rehearse(job: Job) -> str:
    """What `agent validate` finds with the service's environment, which is not that of this shell."""
    ended = subprocess.run(
        [*_MIDWATCH, "agent", "validate", *job.command[len(_MIDWATCH) + 1 :]],
        cwd=job.config.parent,
        env={"HOME": str(Path.home()), **job.env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    return (ended.stdout + ended.stderr).strip() if ended.returncode else ""
