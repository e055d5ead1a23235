"""Times every page of the console over a large store. Exit 1 if one takes over 100 ms.

    python bench/console.py [--conversations 100000] [--url postgresql://...]

The model is scripted. The open approvals and a few conversations are real, among them one of 100 turns and one
of 500. The rest are written straight into the tables that pages list from, with two turns each and the start of a
journal. One in five has a call that was approved. The times include the client, which runs in this process.
"""

import argparse
import asyncio
import json
import random
import re
import secrets
import statistics
import sys
import tempfile
import time
from html import unescape
from itertools import accumulate
from pathlib import Path

import aiohttp

from midwatch import app, host
from midwatch.console import ROOT, sessions
from midwatch.console.pages import SECTIONS
from midwatch.store import schema
from midwatch.store.keys import Key, Keys
from midwatch.testing import ScriptedModel, call

TARGET_MS, TRIES, OPEN, LONG = 100, 7, 100, (100, 500)
SKILL = """
from midwatch import tool

@tool(read_only=True)
def status(service: str):
    "Status of a service."
    return {"service": service, "ready": True}

@tool(human="approve")
def restart(service: str):
    "Restart a service."
    return "restarted"
"""
ANSWER = """**checkout** is ready, with %d requests a second. Its error rate has been flat since the last rollout.

- 3 of 3 pods of `checkout-7d9f` are ready, and none has restarted in the last hour
- p95 latency is 180 ms, which is usual for this time of day
- the database pool has 12 of 50 connections in use

Nothing needs doing now."""
WORDS = ["the", "pod", "checkout", "restarting", "latency", "memory", *(f"word{n}" for n in range(30_000))]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def fill(connection, count, now):
    chance = random.Random(0)

    def like(table, **where):
        return [row._asdict() for row in connection.execute(table.select().filter_by(conversation="real", **where))]

    def text(words):
        return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=words))

    turn, [sent], [wait] = like(schema.turns)[0], like(schema.calls), like(schema.waits)
    opening = [*like(schema.events, seq=1), *like(schema.events, seq=2)]
    for first in range(0, count, 5000):
        rows = {
            table: [] for table in (schema.conversations, schema.events, schema.turns, schema.calls, schema.waits)
        }
        for n in range(first, min(first + 5000, count)):
            id, at = f"c{n}", now - (count - n) * 300
            place = {"agent": "default", "id": id, "audience": "http:bot" if n % 2 else f"slack:C{n % 50}"}
            rows[schema.conversations].append({**place, "cards_only": False, "created_at": at, "updated_at": at})
            rows[schema.events] += [{**event, "conversation": id} for event in opening]
            own = {"conversation": id, "at": at}
            rows[schema.turns] += [
                {**turn, **own, "seq": it, "question": text(12), "answer": text(60)} for it in (9, 19)
            ]
            if n % 5 == 0:
                rows[schema.calls].append({**sent, **own, "id": id})
                rows[schema.waits].append({**wait, **own, "id": id, "decided_at": at, "fingerprint": id})
        for table, batch in rows.items():
            connection.execute(table.insert(), batch)
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("ANALYZE")


def answer(request):
    return (
        ANSWER % len(request.messages) if request.messages[-1].results else call("ops__status", service="checkout")
    )


async def timed(session, url):
    """In ms: the median by the clock, that of CPU, and the first. Then the page."""
    walls, cpus = [], []
    for _ in range(TRIES):
        await idle()
        began = time.perf_counter(), time.process_time()
        async with session.get(url, allow_redirects=False) as response:
            html = await response.text()
        assert response.status == 200, (url, response.status)
        walls.append(time.perf_counter() - began[0])
        cpus.append(time.process_time() - began[1])
    return statistics.median(walls) * 1000, statistics.median(cpus) * 1000, walls[0] * 1000, html


async def idle():
    """Until what a page has left to do in the background is done."""
    while True:
        began = time.process_time()
        await asyncio.sleep(0.05)
        if time.process_time() - began < 0.001:
            return


async def measure(running, count):
    agent, base, slowest = running.stations["default"].agent, running.url + ROOT, 0
    await agent.approve((await agent.chat("restart checkout", "real")).pending[0].id)
    began = time.perf_counter()
    await agent.desk.store.database.write(lambda connection: fill(connection, count, time.time()))
    print(f"{count:,} conversations were written in {time.perf_counter() - began:.0f} s")
    for length in LONG:
        for n in range(length):
            await agent.chat(f"how is checkout, for time number {n}?", f"long{length}")
    for n in range(OPEN):
        waiting = (await agent.invoke("ops__restart", {"service": f"s{n}"})).pending[0].id
    await Keys(agent.desk.store.database).issue(Key("bot", "bot", "chat", 0, requests_per_minute=10**6))

    lists = ["/", "/conversations", f"/conversations?before={time.time() - count * 150}&last=c", "/chat"]
    lists += [
        f"/conversations?q={it}"
        for it in ("the", "checkout+latency", "word29999", "wor", "wor+word29999", "absent", "pod&skip=900")
    ]
    talks = ("real", *(f"long{length}" for length in LONG))
    singles = [f"/conversations/{id}{why}" for id in talks for why in ("", "?why=-1")]
    singles += [f"/conversations/{talks[-1]}?before=2000", f"/chat/{talks[-1]}", f"/approvals/{waiting}"]
    singles += [f"/conversations/{talks[-1]}?since=2000"]
    for key, paths in (
        (None, [*lists, *singles, *(it.path for it in SECTIONS if it.path not in lists)]),
        ("bot", lists),
    ):
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
            (await session.post(await sessions.link(agent.desk, running.url, key=key))).close()
            began = time.perf_counter(), time.process_time()
            while "Still reading" in await (await session.get(f"{base}/conversations?q=pod")).text():  # noqa: ASYNC110
                await asyncio.sleep(0.5)
            if not key:
                spent = time.perf_counter() - began[0], time.process_time() - began[1]
                print("The first search had read all the history after {:.1f} s ({:.1f} s of CPU)".format(*spent))
            print(f"\n    ms  CPU ms  first  as {'a chat key with half of them' if key else 'the operator'}")
            for path in (paths := list(paths)):
                wall, cpu, first, html = await timed(session, base + path)
                slowest = max(slowest, wall)
                print(f"{wall:6.0f} {cpu:7.0f} {first:6.0f}  {path}")
                tabs = re.findall(rf'href="{ROOT}([^"]*)"', "".join(re.findall(r'(?s)class="tabs".*?</nav>', html)))
                paths += [it for it in map(unescape, tabs) if it not in paths]
    return slowest


async def main(count, url):
    with tempfile.TemporaryDirectory() as folder:
        (skill := Path(folder, "skills/ops")).mkdir(parents=True)
        (skill / "tools.py").write_text(SKILL)
        (skill / "SKILL.md").write_text("Use these tools.")
        settings = {"ui": {"port": 0}, "store": {"url": url, "secret_key": secrets.token_hex(32)}}
        (config := Path(folder, "config.yaml")).write_text(json.dumps(settings))
        model = ScriptedModel(call("ops__restart", service="checkout"), then=answer)
        async with host.serve(app.load_project(config), models={"default": model}) as running:
            slowest = await measure(running, count)
    print(f"\nThe slowest took {slowest:.0f} ms. The target is {TARGET_MS}.")
    return slowest > TARGET_MS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    parser.add_argument("--url", help="An empty PostgreSQL database. Default: SQLite.")
    arguments = parser.parse_args()
    sys.exit(asyncio.run(main(arguments.conversations, arguments.url)))
