"""For each caller, the time at which it has its whole allowance back."""

import hashlib
from collections.abc import Callable

from sqlalchemy import Connection, bindparam, select, text

from midwatch.store.database import Database
from midwatch.store.schema import rates
from midwatch.store.statement import Statement

Change = Callable[[float], float]

_LOCK = Statement(
    text(
        "INSERT INTO rates (caller, repaid_at) VALUES (:who, 0)"
        " ON CONFLICT (caller) DO UPDATE SET caller = excluded.caller RETURNING repaid_at"
    )
)
_SET = Statement(rates.update().filter_by(caller=bindparam("who")).values(repaid_at=bindparam("at")))


class Debts:
    """In this process."""

    def __init__(self) -> None:
        self._repaid_at: dict[str, float] = {}

    async def change(self, caller: str, move: Change) -> float:
        """Move its time in one step. Returns what it was."""
        was = self._repaid_at.get(caller, 0)
        self._repaid_at[caller] = move(was)
        return was

    async def forget(self, before: float) -> None:
        self._repaid_at = {caller: at for caller, at in self._repaid_at.items() if at >= before}


class SharedDebts(Debts):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def change(self, caller: str, move: Change) -> float:
        who = hashlib.sha256(caller.encode(errors="replace")).hexdigest()  # it may be an e-mail address

        def work(connection: Connection) -> float:
            was: float = _LOCK.run(connection, {"who": who}).fetchall()[0][0]
            _SET.run(connection, {"who": who, "at": move(was)})
            return was

        return await self._database.write(work, flush=False)

    async def forget(self, before: float) -> None:
        repaid = select(rates.c.caller).where(rates.c.repaid_at < before).with_for_update(skip_locked=True)
        statement = rates.delete().where(rates.c.caller.in_(repaid))
        await self._database.change(statement, flush=False)
