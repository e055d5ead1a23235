"""A new index can draw an old query away from its own, and no small store shows that by its speed."""

import re

import pytest
from sqlalchemy import event

from midwatch.testing import ScriptedModel, call

GROWING = "events|turns|calls|waits|conversations|inbox|result_chunks"
ALL_HISTORY = rf"SCAN ({GROWING})\b|({GROWING}) USING .*\(agent=\?( AND decision=\?( AND decided_at>\?)?)?\)"
ONLY_THE_OPEN = "inbox_unheard|calls_unsettled|waits_open"


@pytest.mark.sqlite("its planner has no statistics")
async def test_one_conversation_is_served_without_reading_the_others(project):
    statements = set()
    async with project.open(ScriptedModel(call("ops__restart", service="a"), then="Done.")) as agent:
        store = agent.desk.store
        event.listen(store.database.engine, "checkout", lambda it, *_: it.set_trace_callback(statements.add))
        await agent.approve((await agent.chat("restart a", "c")).pending[0].id)
        assert [turn.answer for turn in await store.history.turns("c")][-1] == "Done."
    with project.database() as connection:
        plans = {
            (sql, step.detail)
            for sql in statements
            if sql.startswith(("SELECT", "UPDATE", "DELETE"))
            for step in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}")
        }
    assert len(plans) > 20
    assert [it for it in plans if re.search(ALL_HISTORY, it[1]) and not re.search(ONLY_THE_OPEN, it[1])] == []
