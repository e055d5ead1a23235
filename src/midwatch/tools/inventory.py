"""The tools as the operator is shown them."""

from typing import Any

from midwatch.config import Config
from midwatch.messages import Record
from midwatch.records import OPERATOR, Conversation, Level, Principal
from midwatch.tools.contract import Tool
from midwatch.tools.toolbox import Toolbox


class Listed(Record, frozen=True, omit_defaults=False):
    name: str
    aliases: tuple[str, ...]
    skill: str
    level: Level
    """Its own, or what `human.overrides` makes of that."""
    dynamic: bool
    read_only: bool | None
    description: str
    input_schema: dict[str, Any]


async def tools_of(toolbox: Toolbox, asker: Principal) -> list[Tool]:
    """By name, without the tool that stands in for a server which is down."""
    own = await toolbox.catalogue(asker, Conversation("", toolbox.config.agent, OPERATOR))
    return [tool for name, tool in own.tools.items() if name in toolbox.tools or not own.excuse(name)]


def listed(tool: Tool, config: Config) -> Listed:
    override = config.settings.human.override(tool.names)
    return Listed(
        name=tool.name,
        aliases=tool.aliases,
        skill=tool.source,
        level=override[1] if override else tool.level,
        dynamic=tool.dynamic and not override,
        read_only=tool.read_only,
        description=config.redactor.text(tool.description),
        input_schema=config.redactor.data(tool.schema),
    )
