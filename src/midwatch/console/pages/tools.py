"""The tools with their levels, and the state of what stands behind them."""

from collections import Counter

from fastapi import Response

from midwatch.console.paging import Page, Paged
from midwatch.console.section import Section
from midwatch.console.view import Viewing
from midwatch.errors import MidwatchError
from midwatch.gate.rules import covers
from midwatch.tools.inventory import listed, tools_of

section = Section("/tools", "Tools", "tools", "approver", group="Set-up", key="x")


@section.router.get("")
async def listing(view: Viewing, window: Paged, q: str = "", source: str = "") -> Response:
    tools, wanted = await tools_of(view.agent.toolbox, view.desk.operator), q.casefold().split()
    found = window.cut(
        [
            tool
            for tool in tools
            if source in ("", tool.source)
            and all(word in f"{tool.name} {tool.description}".casefold() for word in wanted)
        ]
    )
    shown = Page([listed(tool, view.desk.config) for tool in found.items], found.number, found.more)
    sources = sorted(Counter(tool.source for tool in tools).items())
    return await view.page("tools.html", tools=shown, sources=sources, source=source, q=q)


@section.router.get("/health")
async def health(view: Viewing, window: Paged) -> Response:
    toolbox, clean = view.agent.toolbox, view.desk.config.redactor
    state = clean.data(toolbox.diagnostics())
    circuits = sorted(state["circuits"].items(), key=lambda it: (it[1]["state"] == "closed", it[0]))
    skills = [
        (name, name in toolbox.broken, clean.text(str(why)))
        for name, why in (toolbox.broken | toolbox.idle).items()
    ]
    return await view.page(
        "tool_health.html", circuits=window.cut(circuits), servers=state["servers"], skills=skills
    )


@section.router.get("/tool")
async def show(view: Viewing, name: str) -> Response:
    tools, config = await tools_of(view.agent.toolbox, view.desk.operator), view.desk.config
    if not (tool := next((it for it in tools if name in it.names), None)):
        raise MidwatchError("NOT_FOUND", f'There is no tool "{name[:200]}".', "Its server may be down.")
    human = config.settings.human
    return await view.page(
        "tool.html",
        tool=listed(tool, config),
        overridden=bool(human.override(tool.names)),
        seconds=tool.timeout or config.settings.limits.tool_seconds,
        rules=[(number, rule) for number, rule in enumerate(human.rules, 1) if covers(rule, tool.names)],
    )
