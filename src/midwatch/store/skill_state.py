"""`ctx["state"]`: JSON values that outlive the process."""

import json
from typing import Any

from sqlalchemy import select

from midwatch.store.database import Database
from midwatch.store.schema import skill_state
from midwatch.store.statement import upsert

_SET = upsert(skill_state)


class SkillState:
    """Every method takes a namespace first. Left out, it is the skill's name."""

    def __init__(self, database: Database, agent: str, skill: str) -> None:
        self._database, self._agent, self._skill = database, agent, skill

    def get(self, *place: str, default: Any = None, **named: str) -> Any:
        query = select(skill_state.c.value).filter_by(**self._row(*place, **named))
        value = self._database.read_sync(lambda connection: connection.scalar(query))
        return default if value is None else json.loads(value)

    def set(self, *place_and_value: Any, **named: Any) -> None:
        *place, value = (*place_and_value, named.pop("value")) if "value" in named else place_and_value
        row = {**self._row(*place, **named), "value": json.dumps(value, default=str)}
        self._database.write_sync(lambda connection: connection.execute(_SET, row))

    def delete(self, *place: str, **named: str) -> None:
        statement = skill_state.delete().filter_by(**self._row(*place, **named))
        self._database.write_sync(lambda connection: connection.execute(statement))

    def list_keys(self, namespace: str | None = None) -> list[str]:
        query = select(skill_state.c.key).filter_by(agent=self._agent, namespace=namespace or self._skill)
        return sorted(self._database.read_sync(lambda connection: connection.scalars(query).all()))

    def _row(self, namespace: str | None = None, key: str | None = None) -> dict[str, str]:
        if key is None:
            namespace, key = None, namespace
        return {"agent": self._agent, "namespace": str(namespace or self._skill), "key": str(key)}
