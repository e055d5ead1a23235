"""Which reply each of the agent's messages in a chat shows, so that a reaction to one finds its turn."""

from sqlalchemy import Connection, func, select

from midwatch.store.database import Database
from midwatch.store.schema import answers, turns
from midwatch.store.statement import Statement, upsert

_RECORD = Statement(upsert(answers))


def record(connection: Connection, agent: str, conversation: str, ref: str, seq: int) -> None:
    """Another bot in the same chat numbers its messages afresh, so a ref can come again."""
    _RECORD.run(connection, {"agent": agent, "ref": ref, "conversation": conversation, "seq": seq})


async def find(database: Database, agent: str, ref: str) -> tuple[str, int] | None:
    """The conversation, and the number of the reply in it."""
    own = (turns.c.agent == answers.c.agent) & (turns.c.conversation == answers.c.conversation)
    number = select(func.count()).where(own, turns.c.seq <= answers.c.seq).scalar_subquery()
    query = select(answers.c.conversation, number).where(answers.c.agent == agent, answers.c.ref == ref)
    row = await database.row(query)
    return (row[0], row[1]) if row and row[1] else None
