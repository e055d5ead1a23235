"""The OpenAI Agents SDK, on chat completions, with its sessions in SQLite."""

import asyncio
import json
from collections.abc import Callable
from functools import cache, partial

from agents import Agent, FunctionTool, OpenAIChatCompletionsModel, Runner, SQLiteSession, set_tracing_disabled
from driving import KEY, drive, tools
from openai import AsyncOpenAI
from workload import SYSTEM_PROMPT


async def invoke(run: Callable[..., str], context: object, arguments: str) -> str:
    return await asyncio.to_thread(run, **json.loads(arguments))


set_tracing_disabled(True)
agent = Agent(
    name="on call",
    instructions=SYSTEM_PROMPT,
    model=OpenAIChatCompletionsModel("gpt-5", AsyncOpenAI(api_key=KEY)),
    tools=[
        FunctionTool(name, about, schema, partial(invoke, run), strict_json_schema=False)
        for name, about, schema, run in tools()
    ],
)
session = cache(partial(SQLiteSession, db_path="sessions.db"))


async def ask(conversation: str, text: str) -> str:
    return (await Runner.run(agent, text, session=session(conversation))).final_output


asyncio.run(drive(ask))
