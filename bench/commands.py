"""Times every command that needs no model, from the start of its process to its end."""

import asyncio
import json
import math
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from estate import MIDWATCH, CheapModel, ask

import midwatch
from midwatch.cli.commands import command_line

TRIES = 3
LEFT_OUT = {
    "asks a model": "ask,chat,demo,doctor,reflect,runs reflect,eval run,schedule run"
    ",approvals approve,approvals deny",
    "serves": "run,mcp",
    "needs another system": "service install,service start,service stop,service status,service uninstall"
    ",accounts link,accounts unlink,store copy,memory move,import,init",
    "needs a state that is not made here": "approvals choose,calls resolve,calls undo,grants revoke,alerts show"
    ",proposals accept,proposals reject,lessons share",
}
WHOLE_STORE = ("store backup", "store restore", "audit export", "audit verify", "rules replay")
"""They read every row, so the mark is for a new store only."""
NEED_A_STORE = ("store backup", "store key")

# In the order in which they run. {n} is the try, and other names are those of `things`.
ARGUMENTS = {
    "explain": "{conversation}",
    "logs show": "{conversation}",
    "logs search": "service7",
    "eval record": "{conversation}",
    "eval list": "--bundled",
    "calls output": "{conversation} {handle}",
    "approvals show": "{approval}",
    "cancel": "{waiting}",
    "tools call": 'ops__status \'{{"service": "a"}}\'',
    "tools search": "'status of a service'",
    "tools eval": "cases.json",
    "tools import-openapi": "openapi.json",
    "rules check": 'shell__run_command \'{{"command": "ls"}}\'',
    "memory remember": "'checkout is owned by payments'",
    "memory recall": "'who owns checkout'",
    "memory forget": "{note}",
    "memory write": "notes{n}.md cases.json",
    "memory read": "{file}",
    "memory revert": "{write}",
    "keys create": "bot{n}",
    "keys revoke": "{key}",
    "lessons add": "'Ask team{n} before the ledger is migrated'",
    "lessons show": "{lesson}",
    "lessons retire": "{lesson}",
    "lessons restore": "{lesson}",
    "lessons rm": "{lesson}",
    "runs show": "{run}",
    "runs rm": "{run}",
    "policy set": "gate.min_actors=2",
    "policy unset": "gate.min_actors",
    "policy promote": "prod dev",
    "schedule add": "added{n} 'Look at checkout' --cron '0 9 * * *'",
    "schedule pause": "{schedule}",
    "schedule resume": "{schedule}",
    "schedule rm": "{schedule}",
    "skill create": "made{n} --dir elsewhere",
    "store prune": "--dry-run",
    "store backup": "backup.db --replace",
    "store restore": "backup.db --replace",
    "agent info": "default",
    "agent create": "second{n} --config other/config.yaml",
}
OPENAPI = {
    "openapi": "3.1.0",
    "info": {"title": "Shop", "version": "1"},
    "servers": [{"url": "https://shop.example"}],
    "paths": {"/orders": {"get": {"summary": "List orders", "responses": {"200": {"description": "They."}}}}},
}


def names() -> list[str]:
    """A command that is added later is timed as it is, or fails for want of arguments."""
    top = command_line().commands.items()
    every = [f"{name} {sub}".strip() for name, it in top for sub in getattr(it, "commands", [""])]
    left_out = ",".join(LEFT_OUT.values()).split(",")
    plain = sorted(set(every) - {*left_out, *ARGUMENTS}, key=lambda name: (name in ("resume", "kill off"), name))
    return [*plain, *ARGUMENTS]


async def things(config: Path) -> list[dict[str, Any]]:
    """For each try, what its commands show and use up."""
    from midwatch.experience import Draft, Run
    from midwatch.store.keys import Key, Keys
    from midwatch.timetable import Timetable, Wish

    async def make(n: int) -> dict[str, Any]:
        desk, name = agent.desk, f"try{n}"
        await agent.chat("status of svc", name, attachment="a line of a log\n" * 2000)
        waiting = await ask(agent, f"restart svc{name}", None, "needs_approval")
        await agent.invoke("memory__memory_write", {"path": f"{name}.md", "content": "Checkout is ours."})
        await Keys(desk.store.database).issue(Key(name, name, "chat", 0))
        await Timetable(desk.config, desk.store).add(Wish(name, "Look at checkout", desk.operator, "0 9 * * *"))
        text = f"Flush cache{n} after rollout{n} of region{n}"
        await desk.learning.lessons.add(Run(name, "midwatch", "prod", "default"), [Draft(text)])
        lessons = await desk.learning.base.read(lambda book: book.lessons.find())
        return dict.fromkeys(("conversation", "key", "schedule", "run"), name) | {
            "handle": (await desk.store.results.handles(name))[0],
            "approval": waiting.pending[0].id,
            "waiting": waiting.conversation,
            "note": await agent.remember(f"{name} is a note"),
            "file": f"{name}.md",
            "write": desk.memory.history()[0].id,
            "lesson": next(it.id for it in lessons if it.text == text),
        }

    async with midwatch.open(config, model=CheapModel(), background=False) as agent:
        return [await make(n) for n in range(TRIES)]


def timed(arguments: list[str], folder: Path) -> tuple[float, float]:
    """The seconds and the CPU seconds. Both are infinite if it fails."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    began = time.perf_counter()
    with subprocess.Popen([*MIDWATCH, *arguments], cwd=folder, text=True, **streams) as process:
        said, (_, status, used) = process.stderr.read(), os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        print(f"midwatch {shlex.join(arguments)} failed: {said.strip()}", file=sys.stderr)
        return math.inf, math.inf
    return time.perf_counter() - began, used.ru_utime + used.ru_stime


def measure(config: Path, mark: float, new: bool) -> Iterator[tuple[str, float, float]]:
    """Each command with its seconds and CPU seconds: of one try, or over the mark the median of several.

    With `new`, each starts with no store, and those that name something stored are left out.
    """
    folder = config.parent
    (folder / "cases.json").write_text('[{"request": "status of a service", "tools": ["ops__status"]}]')
    (folder / "openapi.json").write_text(json.dumps(OPENAPI))
    (folder / "other").mkdir()
    (folder / "other/config.yaml").write_text("bot:\n  name: other\n")
    given = [{}] * TRIES if new else asyncio.run(things(config))
    for name in names():
        tries: list[tuple[float, float]] = []
        for n, stored in enumerate(given):
            try:
                arguments = shlex.split(f"{name} {ARGUMENTS.get(name, '')}".format(n=n, **stored))
            except KeyError:
                break
            if new:
                shutil.rmtree(folder / ".midwatch", ignore_errors=True)
            if new and name in NEED_A_STORE:
                timed(["memory", "remember", "x"], folder)
            tries.append(timed(arguments, folder))
            if tries[0][0] <= mark or (name in WHOLE_STORE and not new):
                break
        if tries:
            yield name, *map(statistics.median, zip(*tries, strict=True))
