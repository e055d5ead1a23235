"""The work of `midwatch schedule`."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from midwatch.cli.terminal import Terminal
from midwatch.config import Config
from midwatch.desk import open_desk
from midwatch.showing import clip
from midwatch.timetable import Timetable, Wish
from midwatch.timetable.entries import describe, outlook

if TYPE_CHECKING:
    from midwatch.channels.station import Station


async def listing(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        entries = await Timetable(desk.config, desk.store).entries()
        now = desk.clock()
    rows = [
        (
            each.label,
            each.cron_expression or "once",
            each.timezone or "-",
            "paused" if each.paused else each.next_run or "on the platform",
            each.last_status or "-",
            each.channel or "-",
            each.creator or "-",
            clip(each.task_text or "-", 50),
        )
        for each in entries
    ]
    terminal.listing(entries, "LABEL WHEN ZONE NEXT LAST CHANNEL BY TASK", rows, "There are no schedules.")
    if not terminal.json:
        for each in (each for each in entries if each.paused):
            terminal.note(f"{each.label} is paused: {each.paused}", "dim")
        if overdue := sum(each.is_overdue(now) for each in entries):
            terminal.note(f"Overdue: {overdue}. Schedules fire only under `{terminal.command('run')}`.", "yellow")
        if any(each.last_conversation for each in entries):
            terminal.note(f"To read the results: {terminal.command('logs', 'list')}", "dim")


async def add(
    terminal: Terminal, label: str, task: str, cron: str | None, at: str | None, zone: str | None, chat: str | None
) -> None:
    async with open_desk(terminal.config) as desk:
        address = await _locate(desk.config, chat) if chat is not None else None
        schedule = await Timetable(desk.config, desk.store).add(
            Wish(label, task, desk.operator, cron, at, zone, address)
        )
        entry = await describe(schedule, desk.store)
    if terminal.json:
        terminal.emit(entry)
        return
    terminal.say(f"Added {label}. {outlook(schedule)}")
    if not schedule.remote:
        where = f"go to {address}" if address else f"are kept for `{terminal.command('logs', 'list')}`"
        terminal.note(f"It fires under `{terminal.command('run')}`, and its results {where}.", "dim")


async def remove(terminal: Terminal, label: str) -> None:
    async with open_desk(terminal.config) as desk:
        await Timetable(desk.config, desk.store).remove(label)
    terminal.say(f"Removed {label}.")


async def pause(terminal: Terminal, label: str) -> None:
    async with open_desk(terminal.config) as desk:
        await Timetable(desk.config, desk.store).pause(label, f"by {desk.operator}")
    terminal.say(f"Paused {label}. To undo that: {terminal.command('schedule', 'resume', label)}")


async def resume(terminal: Terminal, label: str) -> None:
    async with open_desk(terminal.config) as desk:
        schedule = await Timetable(desk.config, desk.store).resume(label)
    terminal.say(f"Resumed {label}. {outlook(schedule)}")


async def run(terminal: Terminal, label: str) -> int:
    """In this process, which checks the creator and posts the result itself. No server need be running."""
    from midwatch.cli.dialogue import Dialogue, find_keyboard
    from midwatch.unattended.firing import Firing

    async with open_desk(terminal.config) as desk:
        schedule = await Timetable(desk.config, desk.store).get(label)
    async with _station(terminal.config, posts=bool(schedule.address)) as station:
        agent, ticket = station.agent, await Firing(station).now(label)
        with find_keyboard(terminal) as keyboard:
            dialogue = Dialogue(terminal, agent, keyboard, ticket.conversation)
            return await dialogue.conclude(lambda watch: agent.reply(ticket, watch))


async def _locate(config: Config, chat: str) -> str:
    """A mistyped chat is better found now than at three in the morning."""
    async with _station(config, posts=True) as station:
        return (await station.locate(chat)).address


@asynccontextmanager
async def _station(config: Config, posts: bool) -> AsyncIterator["Station"]:
    """The agent with channels that post and do not listen. Leaving the block delivers what is owed."""
    from midwatch import app, host
    from midwatch.channels.reception import Reception
    from midwatch.channels.station import Station

    async with AsyncExitStack() as stack:
        for channel in (channels := host.build_channels(config) if posts else []):
            stack.push_async_callback(channel.aclose)
        agent = await stack.enter_async_context(app.open(config, background=False))
        yield Station(agent, {each.platform: Reception(agent, each) for each in channels})
