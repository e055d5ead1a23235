"""Earlier turns as notes to search, and the changes that were made in their conversations."""

from collections.abc import Collection, Iterator

from sqlalchemy import ColumnElement, Connection, func, select

from midwatch.events import Judged
from midwatch.messages import Record
from midwatch.noting import CONVERSATION, Note, Query
from midwatch.store.chain import decode
from midwatch.store.database import Database
from midwatch.store.schema import OWN_TURNS, calls, conversations, events, turns

MOST_QUESTION, MOST_ANSWER = 1000, 3000
_SENT = ("ok", "failed", "uncertain", "ran")


class Change(Record, frozen=True, omit_defaults=False):
    tool: str
    input: str
    status: str
    check_held: bool | None
    """None if it had no check, or that has not ended."""


class Past:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent
        self._given: dict[str, dict[str, list[int]]] = {}
        """By audience and conversation, the places of the turns that `news` has given."""

    def news(self, reader: Query) -> dict[str, Note | None]:
        """What has changed for its audience since the last call. Blocks; one thread at a time."""
        given, visible = self._given.setdefault(reader.audience, {}), conversations.c.audience == reader.audience
        counting = select(turns.c.conversation, func.count(), func.max(turns.c.seq)).join(conversations, OWN_TURNS)
        counting = counting.where(turns.c.agent == self._agent, visible).group_by(turns.c.conversation)

        def work(connection: Connection) -> dict[str, Note | None]:
            now = {id: (count, last) for id, count, last in connection.execute(counting)}
            held = {id: (len(places), places[-1]) for id, places in given.items()}
            changed = [id for id in now | held if now.get(id) != held.get(id)]
            found = list(self._notes(connection, reader, visible, *_among(changed, given))) if changed else []
            news: dict[str, Note | None] = {}
            for id in {*changed, *(note.run for _, note in found)}:
                news |= dict.fromkeys(f"{id}#{seq}" for seq in given.pop(id, ()))
            for seq, note in found:
                given.setdefault(note.run, []).append(seq)
                news[note.id] = note
            return news

        return self._database.read_sync(work)

    def all(self) -> list[Note]:
        """Of every audience: show them to nobody. Blocks."""
        return self._database.read_sync(lambda connection: [note for _, note in self._notes(connection, Query())])

    async def changes(self, conversation: str, since: float, until: float) -> list[Change]:
        """The writes that were asked for between these times and then sent, in order."""
        within = {"agent": self._agent, "conversation": conversation}
        judged = events.select().filter_by(**within, kind="judged").order_by(events.c.seq)
        judged = judged.where(events.c.payload.is_not(None), events.c.at.between(since, until))
        sent = calls.select().filter_by(**within).where(calls.c.at.between(since, until), calls.c.status.in_(_SENT))

        def work(connection: Connection) -> list[Change]:
            verdicts = [event for row in connection.execute(judged) if isinstance(event := decode(row), Judged)]
            writes = dict.fromkeys(each.id for each in verdicts if each.prepared.effect == "write")
            found = {it.id: Change(it.tool, it.input, it.status, it.verified) for it in connection.execute(sent)}
            return [found[id] for id in writes if id in found]

        return await self._database.read(work)

    def _notes(
        self, connection: Connection, reader: Query, *where: ColumnElement[bool]
    ) -> Iterator[tuple[int, Note]]:
        query = select(turns).join(conversations, OWN_TURNS).where(turns.c.agent == self._agent, *where)
        for row in connection.execute(query.order_by(turns.c.conversation, turns.c.seq)):
            question, answer = row.question[:MOST_QUESTION], row.answer[:MOST_ANSWER]
            note = Note(
                f"{question}\n{answer}".strip(),
                CONVERSATION,
                reader.project,
                reader.env,
                run=row.conversation,
                audience=reader.audience,
                at=row.at,
                metadata={"asker": row.asker, "question": question, "answer": answer},
                id=f"{row.conversation}#{row.seq}",
            )
            yield row.seq, note


def _among(changed: list[str], given: Collection[str]) -> list[ColumnElement[bool]]:
    """A database takes only so many parameters, so with many changes all is read."""
    return [turns.c.conversation.in_(changed)] if given and len(changed) < 1000 else []
