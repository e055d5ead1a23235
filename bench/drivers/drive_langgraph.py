"""LangGraph's agent, with its checkpoints in SQLite and the caching middleware."""

import asyncio

from driving import KEY, MODEL, drive, tools
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from workload import SYSTEM_PROMPT


async def main() -> None:
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as checkpoints:
        agent = create_agent(
            ChatAnthropic(model=MODEL, api_key=KEY, max_tokens=4096),
            [
                StructuredTool(name=name, description=about, args_schema=schema, func=run)
                for name, about, schema, run in tools()
            ],
            system_prompt=SYSTEM_PROMPT,
            middleware=[AnthropicPromptCachingMiddleware()],
            checkpointer=checkpoints,
        )

        async def ask(conversation: str, text: str) -> str:
            state = await agent.ainvoke(
                {"messages": [("user", text)]}, {"configurable": {"thread_id": conversation}}
            )
            return str(state["messages"][-1].text)

        await drive(ask)


asyncio.run(main())
