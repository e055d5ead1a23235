"""Times `midwatch store backup`, `restore` and `copy` on a store of many conversations, with their peak memory.

    python bench/backup.py [--conversations 20000] [--postgres URL_OF_AN_EMPTY_DATABASE]

One scripted conversation with a stored result is run, and its rows are repeated under other ids.
"""

import argparse
import asyncio
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import midwatch
from midwatch.testing import ScriptedModel, call

SKILL = """
from midwatch.tools import tool

@tool(read_only=True)
def logs() -> str:
    "A log."
    return "".join(f"line {n} of the log\\n" for n in range(1000))
"""
REPEATED = {
    "conversations": ("id",),
    "calls": ("id", "conversation"),
    **dict.fromkeys(("events", "turns", "result_chunks"), ("conversation",)),
}


async def converse(config: Path) -> None:
    model = ScriptedModel(call("ops__logs"), then="All is well.")
    async with midwatch.open(config, model=model, background=False, clock=lambda: 1e9) as agent:
        for text in ("read the log", "and now?", "thanks"):
            await agent.chat(text, "c")


def repeat(file: Path, times: int) -> None:
    with closing(sqlite3.connect(file)) as store, store:
        for table, ids in REPEATED.items():
            names = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
            columns = ", ".join(f"{name} || '-' || n" if name in ids else f'"{name}"' for name in names)
            numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 2 UNION SELECT n + 1 FROM numbers WHERE n < {times})"
            store.execute(f"{numbers} INSERT INTO {table} SELECT {columns} FROM numbers, {table}")


def timed(folder: Path, *words: str) -> None:
    began = time.monotonic()
    child = subprocess.Popen([sys.executable, "-m", "midwatch", "store", *words], cwd=folder)
    _, status, used = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    cpu, seconds = used.ru_utime + used.ru_stime, time.monotonic() - began
    print(f"== {words[0]}: exit {child.returncode}, {seconds:.1f} s, {cpu:.1f} s of CPU, {used.ru_maxrss >> 10} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=20_000)
    parser.add_argument("--postgres")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        old, new, backup = Path(name, "old"), Path(name, "new"), f"{name}/backup.db"
        for folder in (old, new):
            (folder / "skills/ops").mkdir(parents=True)
            (folder / "skills/ops/tools.py").write_text(SKILL)
            (folder / "skills/ops/SKILL.md").write_text("Logs.")
            (folder / "config.yaml").write_text("store: {retention: {conversations_days: 30}}")
        asyncio.run(converse(old / "config.yaml"))
        repeat(file := old / ".midwatch/midwatch.db", given.conversations)
        print(f"== The store is {file.stat().st_size >> 20} MB")
        timed(old, "backup", backup)
        timed(new, "restore", backup)
        if given.postgres:
            timed(old, "copy", given.postgres)
        timed(new, "prune")


if __name__ == "__main__":
    main()
