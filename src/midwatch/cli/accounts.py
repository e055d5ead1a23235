"""Lists, links and unlinks people's accounts."""

from midwatch.accounts.linking import ENDINGS, TERMS
from midwatch.cli.terminal import FAILED, OK, Terminal
from midwatch.desk import Desk, open_desk
from midwatch.errors import MidwatchError, suggest
from midwatch.records import when


async def listing(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        found = await desk.linking.all()
    rows = [(it.person, it.account or it.user or "", it.source or "supplied", when(it.linked_at)) for it in found]
    terminal.listing(found, "PERSON ACCOUNT SOURCE LINKED", rows, "No account is linked.")


async def link(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        terminal.say(await desk.linking.link(desk.operator))
    terminal.note(_how(terminal), "dim")


async def offer(terminal: Terminal, desk: Desk) -> None:
    """On stderr, so that it goes into no pipe or file with the answer."""
    if desk.linking.accounts.backend:
        terminal.note(f"Sign in at {await desk.linking.link(desk.operator)}\n{_how(terminal)}")


async def unlink(terminal: Terminal, person: str | None) -> int:
    async with open_desk(terminal.config) as desk:
        listed = (name for name, ids in desk.config.settings.people.items() if person in ids)
        person = next(listed, person) or desk.operator.identity
        if (ending := await desk.linking.unlink(person)) == "not_linked":
            known = [each.person for each in await desk.linking.all()]
            fix = suggest(person, known, "See `midwatch accounts list`.")
            raise MidwatchError("ACCOUNT_UNKNOWN", f'No account is linked for "{person[:80]}".', fix)
    terminal.say(ENDINGS[ending])
    return OK if ending == "unlinked" else FAILED


def _how(terminal: Terminal) -> str:
    return f"{TERMS} Its page is served by: {terminal.command('run')}"
