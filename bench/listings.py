"""Times mithai's read routes and the console's pages for knowledge and set-up, over a large store.

The rows are made up and written straight to the tables. Server and client share this process, over loopback.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp
import yaml
from console import idle
from msgspec.structs import asdict

from midwatch import app
from midwatch.console import alone, sessions
from midwatch.desk import Desk
from midwatch.experience import Lesson, Transition
from midwatch.records import Grant
from midwatch.store import schema as t
from midwatch.store.chain import to_json
from midwatch.store.keys import Key, Keys
from midwatch.store.notebook import Notebook
from midwatch.timetable import Timetable, Wish

TOKEN = "a-token-for-this-benchmark"
LESSONS, NOTES, WRITES, FILES, TOOLS, FEW = 10_000, 10_000, 20_000, 1000, 1000, 500
API = (
    "sessions sessions?q=checkout sessions?q=nowhere sessions?q=ool+7+of sessions?q=zq approvals stats memory"
    " skills config"
)
PAGES = (
    "memory memory/history memory/history?page=500 memory/file?name=notes/7.md memory/notes memory/notes?q=pool"
    " lessons lessons?page=300 lessons?status=retired lessons?q=pool lessons/les_7 lessons/proposals"
    " lessons/timeline lessons/policy tools tools?q=item tools/health rules rules/grants schedules keys config"
)


def sentence(n: int) -> str:
    return f"Check pool {n} of checkout before a restart, since service{n % 997} leaks connections under load. "


def tables(count: int, now: float) -> dict[object, list[dict[str, object]]]:
    own = {"agent": "default"}
    asked = {**own, "asker": "ann", "audience": "terminal", "at": now}
    text = "".join(f"- {sentence(n)}\n" for n in range(40))
    decided = [
        {**asked, "id": f"w{n}", "conversation": f"c{n}", "fingerprint": f"{n % 900}"} for n in range(count // 5)
    ]
    return {
        t.conversations: [
            {
                **own,
                "id": f"c{n}",
                "audience": f"slack:C{n % 300}",
                "cards_only": False,
                "created_at": n,
                "updated_at": n,
            }
            for n in range(count)
        ],
        t.turns: [
            {
                **asked,
                "conversation": f"c{n // 2}",
                "seq": n,
                "at": n,
                "question": sentence(n),
                "answer": sentence(n) * 4,
            }
            | {"status": "completed", "cost": 0.01}
            for n in range(2 * count)
        ],
        t.calls: [
            {**it, "tool": "ops__restart", "input": to_json({"service": it["fingerprint"]}), "status": "ok"}
            for it in decided
        ],
        t.waits: [
            {**it, "kind": "approval", "seq": 1, "payload": " " * 800, "version": 0, "drawn": 0, "decided_at": n}
            | {"decision": "approved" if n % 9 else "denied"}
            for n, it in enumerate(decided)
        ],
        t.grants: [
            {**asked, **asdict(it), "payload": to_json(it)}
            for it in (
                Grant(f"g{n}", "ops__restart", {"service": n}, "f", "ann", "sam", 2 * now) for n in range(FEW)
            )
        ],
        t.memory_writes: [
            {**asked, "path": f"notes/{n % FILES}.md", "author": "ann", "mode": "overwrite", "before": text}
            | {"text": text.replace("pool 7 ", "pool seven ")}
            for n in range(WRITES)
        ],
    }


def teach(book: Notebook) -> None:
    for n in range(LESSONS):
        lesson = Lesson(f"les_{n}", sentence(n), "midwatch", "prod", "active" if n % 5 else "retired", created_at=n)
        for _ in range(10):
            book.count(version=1)
            change = ("", "outcome", "+1", "ann", lesson.standing, lesson.standing, "starter@1", book.version)
            book.transitions.put(Transition(f"t{book.version}", n, lesson.id, "midwatch", "prod", *change))
        book.lessons.put(lesson, fingerprint=lesson.id, version=book.version)


async def fill(desk: Desk, count: int) -> None:
    for table, rows in tables(count, desk.clock()).items():
        await desk.store.database.write(lambda it, table=table, rows=rows: it.execute(table.insert(), rows))
    await desk.learning.base.write(teach)
    await desk.memory.notes.add([desk.note(sentence(n), None, desk.operator, "") for n in range(NOTES)])
    for n in range(FEW):
        await Keys(desk.store.database).issue(Key(f"k{n}", f"bot {n}", "chat", n))
        await Timetable(desk.config, desk.store).add(Wish(f"s{n}", sentence(n), desk.operator, "0 9 * * *"))


def project(folder: Path) -> Path:
    (folder / "memory/notes").mkdir(parents=True)
    for n in range(FILES):
        (folder / f"memory/notes/{n}.md").write_text(sentence(n) * 20)
    request = {"method": "GET", "url": "https://127.0.0.1:1/"}
    tools = [
        {
            "id": f"t{n}",
            "tool": {"description": f"Read item {n}.", "input_schema": {"type": "object"}},
            "request": request,
        }
        for n in range(TOOLS)
    ]
    (folder / "api.yaml").write_text(yaml.safe_dump({"version": "2", "tools": tools}))
    config = {"http_tools": ["api.yaml"], "ui": {"port": 0, "auth_token": TOKEN}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder / "config.yaml"


async def measure(client: aiohttp.ClientSession, url: str, path: str) -> None:
    taken = []
    for _ in range(8):
        await idle()
        wall, cpu = time.perf_counter(), time.process_time()
        async with client.get(url + path, allow_redirects=False) as answer:
            assert await answer.read() and answer.status == 200, path
        taken.append((1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)))
    wall, cpu = (statistics.median(column) for column in zip(*taken[1:], strict=True))
    print(f"{path:45} {wall:7.1f} ms {cpu:7.1f} ms of CPU   the first: {taken[0][0]:5.0f} ms")


async def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        config = app.load_project(project(Path(folder)))
        async with app.open_desk(config) as desk:
            await fill(desk, count)
        options = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "cookie_jar": aiohttp.CookieJar(unsafe=True)}
        async with alone.serve(config) as served, aiohttp.ClientSession(**options) as client:
            link = await sessions.link(served.stations["default"].agent.desk, served.url)
            (await client.post(link, allow_redirects=False)).release()
            for path in (*(f"/api/{it}" for it in API.split()), *(f"/console/{it}" for it in PAGES.split())):
                await measure(client, served.url, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    asyncio.run(main(parser.parse_args().conversations))
