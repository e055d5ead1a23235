"""Turns a second through one and through two `midwatch run` processes on PostgreSQL, and what a turn costs there.

The model is scripted and answers at once. A turn is a message over HTTP, a read-only call and an answer.
It starts a PostgreSQL of its own, with default settings, and reads CPU times from Linux's /proc.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from itertools import count
from pathlib import Path
from typing import Any

import aiohttp
import psycopg

from midwatch.testing import call
from midwatch.testing.server import ModelServer

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.api import TOKEN
from support.postgres import postgres
from support.project import Clock, Project
from support.replicas import Replica

TURNS_A_CONVERSATION = 5
WRITTEN = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, pg_current_wal_lsn() - '0/0'"


def respond(request: dict[str, Any]) -> Any:
    asked = request["messages"][-1]["content"][-1]["type"] == "text"
    return call("ops__status", service="checkout") if asked else "Checkout is up."


def cpu_seconds(root: int) -> float:
    """Of a process and its children, those that have ended too."""
    ticks = 0
    for file in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = file.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if root in (int(file.parent.name), int(fields[1])):
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


async def drive(urls: list[str], turns: int, at_once: int) -> None:
    """A conversation's messages go to the replicas in turn, as a load balancer would send them."""
    numbers, began = count(), time.time_ns()
    headers, connector = {"Authorization": f"Bearer {TOKEN}"}, aiohttp.TCPConnector(limit=0, keepalive_timeout=1)

    async def caller(name: int) -> None:
        for own in count():
            if next(numbers) >= turns:
                return
            body = {"message": "Is it up?", "conversation": f"{began}-{name}-{own // TURNS_A_CONVERSATION}"}
            async with session.post(f"{urls[(name + own) % len(urls)]}/chat", json=body | {"stream": False}) as it:
                if (reply := await it.json()).get("text") != "Checkout is up.":
                    raise RuntimeError(f"A turn failed: {reply}")

    async with aiohttp.ClientSession(headers=headers, connector=connector) as session:
        await asyncio.gather(*map(caller, range(at_once)))


async def measure(size: int, at_once: int, turns: int, model: str) -> str:
    async with AsyncExitStack() as stack:
        url = f"{stack.enter_context(postgres()).url}/postgres"
        project = Project(Path(stack.enter_context(tempfile.TemporaryDirectory())), Clock())
        llm = {"provider": "anthropic", "anthropic": {"api_key": "scripted-model", "base_url": model}}
        project.configure(llm=llm, store={"url": url})
        ui = {"port": 0, "auth_token": TOKEN, "operator_requests_per_minute": 1_000_000}
        replicas = [await stack.enter_async_context(Replica(project, ui=ui)) for _ in range(size)]
        urls = [await each.url() for each in replicas]
        database = stack.enter_context(psycopg.connect(url, autocommit=True))

        def one(query: str) -> Any:
            return database.execute(query.encode()).fetchall()[0]

        server = int(one("SELECT pg_read_file('postmaster.pid')")[0].split()[0])

        def reading() -> list[float]:
            ours = sum(cpu_seconds(each.process.pid) for each in replicas)
            return [time.perf_counter(), ours, cpu_seconds(server), *map(float, one(WRITTEN))]

        await drive(urls, 20 * size, 4)
        before = reading()
        await drive(urls, turns, at_once)
        seconds, ours, its, commits, log = (
            (now - then) / turns for now, then in zip(reading(), before, strict=True)
        )
        sessions, deadlocks = one(
            "SELECT numbackends - 1, deadlocks FROM pg_stat_database WHERE datname = 'postgres'"
        )
    figures = (
        f"{1 / seconds:.0f} | {ours * 1000:.1f} ms | {its * 1000:.1f} ms | {commits:.1f} | {log / 1000:.0f} KB"
    )
    return f"| {size} | {at_once} | {figures} | {sessions} | {deadlocks} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1500)
    parser.add_argument("--callers", type=int, nargs="+", default=[32])
    parser.add_argument("--replicas", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    print("| Replicas | Callers | Turns a second ", end="")
    print("| midwatch's CPU | PostgreSQL's CPU | Commits | WAL | Sessions | Deadlocks |")
    print("|---" * 9 + "|")
    with ModelServer(respond, record=False) as model:
        for size in options.replicas:
            for callers in options.callers:
                print(asyncio.run(measure(size, callers, options.turns, model.url)), flush=True)


if __name__ == "__main__":
    main()
