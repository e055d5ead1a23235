"""The memory, skills and config of an agent, in the shapes that mithai gives them."""

import asyncio
from itertools import groupby
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from msgspec import Struct

from midwatch.api.openapi import described
from midwatch.api.shapes import answer
from midwatch.api.visit import Visit, Visiting
from midwatch.config.masking import masked
from midwatch.errors import MidwatchError
from midwatch.memory import Memory
from midwatch.tools.inventory import Listed, listed, tools_of

router = APIRouter(prefix="/api")


class MemoryFiles(Struct):
    files: list[str]


class MemoryFile(Struct):
    path: str
    content: str


class MemoryChanged(Struct):
    path: str
    status: Literal["written", "deleted"]


class SkillTool(Struct):
    """`human` is its level before any rule."""

    name: str
    description: str
    human: Literal["none", "approve", "confirm", "deny", "dynamic"]
    input_schema: dict[str, Any]


class SkillTools(Struct):
    """A skill, an MCP server or a file of HTTP tools."""

    name: str
    tool_count: int
    tools: list[SkillTool]


@router.get("/memory", **described({200: MemoryFiles}, 403, 404))
async def list_memory(visit: Visiting) -> Response:
    """The paths of the memory's files."""
    visit.caller.check_decides("read the memory")
    return answer(MemoryFiles(await asyncio.to_thread(visit.desk.memory.list_files)))


@router.get("/memory/{path:path}", **described({200: MemoryFile}, 400, 403, 404))
async def read_memory(visit: Visiting, path: str) -> Response:
    """One file, without the secrets that an editor may have put there."""
    visit.caller.check_decides("read the memory")
    desk = visit.desk
    if (content := await asyncio.to_thread(desk.memory.read, path)) is None:
        raise _absent(path)
    return answer(MemoryFile(path, await asyncio.to_thread(desk.config.redactor.text, content)))


@router.put("/memory/{path:path}", **described({200: MemoryChanged}, 400, 403, 404, 413, body=str))
async def write_memory(visit: Visiting, path: str, request: Request) -> Response:
    """Make the body the file's text. The write is in the memory's history, and can be reverted."""
    memory = _to_change(visit)
    try:
        content = (await request.body()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MidwatchError("BAD_REQUEST", "The body is not UTF-8 text.", "Send it as UTF-8.") from None
    await asyncio.to_thread(memory.write, path, content)
    return answer(MemoryChanged(path, "written"))


@router.delete("/memory/{path:path}", **described({200: MemoryChanged}, 400, 403, 404))
async def delete_memory(visit: Visiting, path: str) -> Response:
    """Delete a file. That can be reverted too."""
    if not await asyncio.to_thread(_to_change(visit).delete, path):
        raise _absent(path)
    return answer(MemoryChanged(path, "deleted"))


@router.get("/skills", **described({200: list[SkillTools]}, 403, 404))
async def list_skills(visit: Visiting) -> Response:
    """Each source of tools, with its tools."""
    visit.caller.check_decides("list the skills")
    tools = sorted(await tools_of(visit.agent.toolbox, visit.desk.operator), key=lambda tool: tool.source)
    found = await asyncio.to_thread(lambda: [listed(tool, visit.desk.config) for tool in tools])
    skills = {name: [_tool(it) for it in own] for name, own in groupby(found, lambda it: it.skill)}
    return answer([SkillTools(name, len(own), own) for name, own in skills.items()])


@router.get("/config", **described({200: dict[str, Any]}, 403, 404))
async def show_config(visit: Visiting) -> Response:
    """What the config file sets, with `***REDACTED***` wherever a secret stands."""
    visit.caller.check_operates("read the config")
    return answer(await asyncio.to_thread(masked, visit.desk.config))


def _to_change(visit: Visit) -> Memory:
    """Memory enters every prompt, and no approval is asked here."""
    visit.caller.check_operates("change the memory")
    return visit.desk.memory.as_author(str(visit.caller.principal))


def _tool(it: Listed) -> SkillTool:
    name = it.name.removeprefix(f"{it.skill}__")
    if it.dynamic:
        return SkillTool(name, it.description, "dynamic", it.input_schema)
    return SkillTool(name, it.description, "none" if it.level == "auto" else it.level, it.input_schema)


def _absent(path: str) -> MidwatchError:
    return MidwatchError("NOT_FOUND", f'The memory has no file "{path[:200]}".', "GET /api/memory lists them.")
