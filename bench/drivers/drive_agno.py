"""Agno, with its sessions in SQLite, ten turns of history, and the caching that it offers."""

import asyncio

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.anthropic import Claude
from agno.tools.function import Function
from driving import KEY, MODEL, drive, tools
from workload import SYSTEM_PROMPT

agent = Agent(
    model=Claude(id=MODEL, api_key=KEY, cache_system_prompt=True, cache_tools=True),
    instructions=SYSTEM_PROMPT,
    tools=[
        Function(name=name, description=about, parameters=schema, entrypoint=run, skip_entrypoint_processing=True)
        for name, about, schema, run in tools()
    ],
    db=SqliteDb(db_file="sessions.db"),
    add_history_to_context=True,
    num_history_runs=10,
    telemetry=False,
)


async def ask(conversation: str, text: str) -> str:
    return (await agent.arun(text, session_id=conversation)).content


asyncio.run(drive(ask))
