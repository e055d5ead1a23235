"""Measures the marks that need no peer, and prints each figure beside its mark. Exit 1 on a miss.

It needs Linux, and takes about five minutes. The models are scripted, and Slack is the tests' fake.
digests.py has the mark for a large log, and console.py that for the console's pages.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import commands
import estate
from estate import CheapModel, Size, ask, each, make_project, resident_mb

from midwatch import app, collector, host

HELP_SECONDS, COMMAND_SECONDS, ACK_MS, MOST_MB, IDLE_MS = 0.15, 0.6, 50, 10, 1
APPROVALS, TURNS, LONG_CONVERSATIONS, IDLE_SECONDS = 10_000, 50_000, 10, 5
MENTIONS_A_SECOND, LOAD_SECONDS, MODEL_SECONDS, CHANNELS = 20, 15, 1, 50


class Row(NamedTuple):
    what: str
    figure: float
    unit: str
    mark: float | None = None
    note: str = ""

    @property
    def missed(self) -> bool:
        return self.mark is not None and not self.figure <= self.mark

    def cells(self) -> list[str]:
        mark = "" if self.mark is None else f"{self.mark:g} {self.unit}{', **missed**' * self.missed}"
        return [self.what, f"{self.figure:.{2 if self.unit == 's' else 1}f} {self.unit}", mark, self.note]


def show_help(folder: Path, scale: float) -> Iterator[Row]:
    wall, cpu = map(statistics.median, zip(*(commands.timed(["--help"], folder) for _ in range(9)), strict=True))
    yield Row("`midwatch --help`", wall, "s", HELP_SECONDS, f"{cpu:.2f} s of CPU")


def make_large_store(folder: Path, scale: float) -> Iterator[Row]:
    asyncio.run(estate.fill(folder / "large", estate.usual(10 * scale)))
    return iter(())


def run_commands(folder: Path, scale: float) -> Iterator[Row]:
    large = estate.usual(10 * scale)
    with estate.model_server(folder) as (_, model):
        for name, size in (("new", Size()), ("large", large)):
            marked, kept = [], {"retention": {"conversations_days": 90}}
            config = make_project(folder / name, size, model, store=kept)
            for found in commands.measure(config, COMMAND_SECONDS, name == "new"):
                print("{:22} {:.2f} s, {:.2f} s of CPU".format(*found), f"({name} store)", file=sys.stderr)
                command, wall, _ = found
                if name == "large" and command in commands.WHOLE_STORE:
                    yield Row(f"`{command}`, {name} store", wall, "s", note="It reads the whole store")
                else:
                    marked.append((wall, command))
            marked.sort(reverse=True)
            what, over = f"{len(marked)} commands, {name} store", [it for it in marked if it[0] > COMMAND_SECONDS]
            median = statistics.median(wall for wall, _ in marked)
            yield Row(f"{what}: the median", median, "s", COMMAND_SECONDS, str(large) * (name == "large"))
            slowest = ", ".join(f"`{command}` {wall:.2f}" for wall, command in (over or marked[:1])[:8])
            yield Row(f"{what}: the slowest", marked[0][0], "s", COMMAND_SECONDS, f"{len(over)} over: {slowest}")


def acknowledge(folder: Path, scale: float) -> Iterator[Row]:
    from support.drivers.slack import HttpDriver, SocketDriver

    count = round(MENTIONS_A_SECOND * LOAD_SECONDS * min(scale, 1))
    load = f"{MENTIONS_A_SECOND} mentions a second, each a turn with a call and {2 * MODEL_SECONDS} s of model"
    with estate.model_server(folder, MODEL_SECONDS) as (_, model):
        for name, driver in (("Socket Mode", SocketDriver), ("HTTP", HttpDriver)):
            waits, cpu = asyncio.run(_load_slack(folder / driver.kind, driver(), model, count))
            note = f"{len(waits):,} events, median {statistics.median(waits):.1f} ms; {load}"
            note += f"; {cpu:.0f} ms of CPU a turn"
            p99 = statistics.quantiles(waits, n=100, method="inclusive")[-1]
            yield Row(f"Slack's acknowledgement, {name}, p99", p99, "ms", ACK_MS, note)


async def _load_slack(folder: Path, driver: Any, model: str, count: int) -> tuple[list[float], float]:
    """Mentions come on time however slow the answers are, and each is sent as two events, as Slack does."""
    from support.project import until

    slack, waits, deliver = driver.slack, [], driver.slack.deliver

    async def timed(*arguments: Any) -> None:
        began = time.perf_counter()
        await deliver(*arguments)
        waits.append((time.perf_counter() - began) * 1000)

    async def mention(n: int) -> str:
        await asyncio.sleep(n / MENTIONS_A_SECOND)
        return await driver.say(f"status of svc{n}", thread=f"slack:{chats[n % CHANNELS]}")

    async with driver:
        slack.rate_limits, chats = False, [slack.add_chat(f"C0LOAD{n}", f"load-{n}") for n in range(CHANNELS)]
        make_project(folder, estate.usual(1), model, **driver.settings())
        async with estate.midwatch_run(folder) as (pid, _):
            await until(lambda: slack.request_url or slack.sockets)
            await driver.shown(await mention(0), estate.ANSWER)
            slack.deliver, before = timed, estate.cpu_of(pid)
            for thread in await asyncio.gather(*map(mention, range(count))):
                await driver.shown(thread, estate.ANSWER)
            return waits[:], (estate.cpu_of(pid) - before) / count * 1000


def _served(folder: Path, work: Callable[..., Any], count: int) -> list[Row]:
    """As `midwatch run`, but with the model in its process."""

    async def serve() -> list[Row]:
        config = app.load_project(make_project(folder, estate.usual(1)))
        async with host.serve(config, models={"default": CheapModel()}) as running:
            return await work(running.stations["default"].agent, count)

    collector.own_process()
    collector.started()
    return asyncio.run(serve())


async def _open_approvals(agent: Any, count: int) -> list[Row]:
    async def at_rest() -> tuple[float, float, float]:
        turns = []
        for _ in range(100):
            began = time.process_time()
            await ask(agent, "Is it up?", None)
            turns.append(time.process_time() - began)
        windows = []
        for _ in range(IDLE_SECONDS):
            began = time.process_time()
            await asyncio.sleep(1)
            windows.append(time.process_time() - began)
        return resident_mb(), statistics.mean(windows) * 1000, statistics.median(turns) * 1000

    async def approve(n: int) -> None:
        await agent.approve((await ask(agent, f"restart svcwarm{n}", None, "needs_approval")).pending[0].id)

    await each(range(200), approve)
    before = await at_rest()
    await each(range(count), lambda n: ask(agent, f"restart svc{n}", None, "needs_approval"))
    after = await at_rest()
    assert len(await agent.desk.approvals()) == count
    kinds = ("memory", "MB", MOST_MB), ("idle CPU", "ms a second", IDLE_MS), ("CPU of a turn", "ms", None)
    return [
        Row(f"{count:,} open approvals: added {what}", now - then, unit, mark, f"From {then:.1f} to {now:.1f}")
        for (what, unit, mark), then, now in zip(kinds, before, after, strict=True)
    ]


async def _many_turns(agent: Any, count: int) -> list[Row]:
    def turn(n: int) -> Any:
        conversation = f"short{n // 5}" if n % 5 else f"long{n // 5 % LONG_CONVERSATIONS}"
        return ask(agent, estate.sentence(n) if n % 11 else f"status of svc{n}", conversation)

    sizes, tenth = [], count // 10
    for first in range(0, count, tenth):
        await each(range(first, first + tenth), turn)
        sizes.append(resident_mb())
    long = f"{LONG_CONVERSATIONS} of {count // 5 // LONG_CONVERSATIONS:,} turns"
    note = f"{count // 5:,} conversations of 4 turns, and {long}."
    note += f" MB by tenths: {', '.join(f'{it:.0f}' for it in sizes)}"
    return [
        Row(f"{count:,} turns: memory added after the first fifth", max(sizes[1:]) - sizes[1], "MB", MOST_MB, note)
    ]


def open_approvals(folder: Path, scale: float) -> list[Row]:
    return _served(folder / "approvals", _open_approvals, round(APPROVALS * scale))


def many_turns(folder: Path, scale: float) -> list[Row]:
    return _served(folder / "turns", _many_turns, round(TURNS * scale))


UNTIMED = {"turns": many_turns, "commands": make_large_store, "approvals": open_approvals}
"""The clock does not count in these, so two run at a time, each in a new process."""
TIMED = {"help": show_help, "commands": run_commands, "slack": acknowledge}


def rows_of(part: Callable[[Path, float], Any], folder: Path, scale: float) -> list[Row]:
    """A part that fails is a miss, and the others still run."""
    rows: list[Row] = []
    try:
        rows += part(folder, scale)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        rows.append(Row(part.__name__, float("nan"), "", 0, f"It failed: {error!r}"[:300]))
    return rows


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(TIMED | UNTIMED), default=list(TIMED | UNTIMED))
    parser.add_argument("--tries", type=int, default=commands.TRIES, help="Of a command that is over its mark.")
    parser.add_argument("--scale", type=float, default=1, help="0.1 makes stores and loads a tenth as large.")
    options = parser.parse_args()
    commands.TRIES = options.tries
    with tempfile.TemporaryDirectory() as made:
        given = Path(made), options.scale
        with ProcessPoolExecutor(2, get_context("spawn"), max_tasks_per_child=1) as pool:
            untimed = [pool.submit(rows_of, part, *given) for name, part in UNTIMED.items() if name in options.only]
            later = [row for it in untimed for row in it.result()]
        rows = [
            row for name, part in TIMED.items() if name in options.only for row in rows_of(part, *given)
        ] + later
    print(estate.markdown(["", "Figure", "Mark", "Notes"], [row.cells() for row in rows]))
    if "commands" in options.only:
        print("\nCommands that were not timed:\n")
        for why, names in commands.LEFT_OUT.items():
            print(f"- It {why}: {', '.join(f'`{name}`' for name in names.split(','))}")
    return any(row.missed for row in rows)


if __name__ == "__main__":
    sys.exit(main())
