"""pydantic-ai, with its history in memory and the caching that it offers."""

import asyncio

from driving import KEY, MODEL, drive, tools
from pydantic_ai import Agent, Tool
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.providers.anthropic import AnthropicProvider
from workload import SYSTEM_PROMPT

agent = Agent(
    AnthropicModel(MODEL, provider=AnthropicProvider(api_key=KEY)),
    instructions=SYSTEM_PROMPT,
    tools=[Tool.from_schema(run, name, about, schema) for name, about, schema, run in tools()],
    model_settings=AnthropicModelSettings(
        anthropic_cache_instructions=True, anthropic_cache_tool_definitions=True, anthropic_cache_messages=True
    ),
)
histories = {}


async def ask(conversation: str, text: str) -> str:
    result = await agent.run(text, message_history=histories.get(conversation))
    histories[conversation] = result.all_messages()
    return result.output


asyncio.run(drive(ask))
