"""What a route works with: the agent that its caller chose, as far as that caller may see it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar

from fastapi import Depends, Query, Request, Response
from msgspec.structs import asdict, replace
from starlette.routing import BaseRoute

from midwatch.agent import Agent
from midwatch.alerts.receiving import Receiver
from midwatch.api.callers import Caller, Callers
from midwatch.api.feeds import Feeds, Work
from midwatch.api.limits import Rates
from midwatch.api.shapes import Problem, answer
from midwatch.channels.station import Station
from midwatch.desk import Desk
from midwatch.errors import MidwatchError, suggest
from midwatch.records import PENDING_KINDS, UNLINKED, Conversation, Render, Reply
from midwatch.store.ledger import WaitRow
from midwatch.store.passages import Passages

T = TypeVar("T")


@dataclass(frozen=True)
class Service:
    stations: Mapping[str, Station]
    troubles: Callable[[], list[MidwatchError]]
    alerts: Receiver
    feeds: Feeds = field(default_factory=Feeds)
    kept: dict[tuple[object, str], Any] = field(default_factory=dict)

    @property
    def desk(self) -> Desk:
        """The default agent's, for what all of them share."""
        return next(iter(self.stations.values())).agent.desk

    @cached_property
    def tries(self) -> Rates:
        """At signing in."""
        return Rates(self.desk)

    def check_serving(self) -> None:
        """A turn begun while it drains might not get to end."""
        for trouble in self.troubles():
            if trouble.code == "DRAINING":
                raise trouble


Pages = Callable[[Service, Callers, Rates], Sequence[BaseRoute]]
"""Makes the routes for people, which check their callers themselves."""


@dataclass(frozen=True)
class Visit:
    service: Service
    caller: Caller
    station: Station

    @classmethod
    def of(cls, request: Request, agent: str | None) -> Self:
        service: Service = request.app.state.service
        caller: Caller = request.user
        name = caller.agent(agent) or next(iter(service.stations))
        if name not in service.stations:
            known = [] if caller.agent(None) else list(service.stations)
            fix = suggest(name[:80], known, "`midwatch agent list` names the agents.")
            raise MidwatchError("AGENT_UNKNOWN", f'No agent "{name[:80]}" is served here.', fix)
        return cls(service, caller, service.stations[name])

    @property
    def agent(self) -> Agent:
        return self.station.agent

    @property
    def desk(self) -> Desk:
        return self.agent.desk

    def kept(self, kind: Callable[[Desk], T]) -> T:
        """This agent's one of a kind, which lasts from request to request."""
        kept, key = self.service.kept, (kind, self.desk.store.agent)
        one: T = kept[key] if key in kept else kept.setdefault(key, kind(self.desk))
        return one

    async def find(self, id: str) -> Conversation | None:
        """By its stored id. Another's conversation is as absent as one that never was."""
        found = await self.desk.store.journal.conversation(id) if id.startswith(self.caller.prefix) else None
        mine = found and found.audience == self.caller.principal.identity
        return found if mine or self.caller.is_approver else None

    async def conversation(self, name: str) -> Conversation:
        if found := await self.find(self.caller.prefix + name):
            return found
        cause = f'There is no conversation "{name[:200]}".'
        raise MidwatchError(
            "CONVERSATION_UNKNOWN", cause, "GET /api/conversations lists them, as the console does."
        )

    def sees(self, row: WaitRow) -> bool:
        return self.caller.is_approver or row.wait.call.asker.identity == self.caller.principal.identity

    async def approval(self, id: str) -> WaitRow:
        """Open or closed. Another's is as absent as one that never was."""
        row = await self.desk.store.ledger.wait(id, *PENDING_KINDS)
        if not (row and self.sees(row)):
            fix = "GET /api/approvals lists them, as the console does."
            raise MidwatchError("APPROVAL_UNKNOWN", f'There is no approval "{id[:80]}".', fix)
        return await self.desk.approval(id)

    async def render(self, conversation: str, turn: int, number: int) -> Render:
        """A table or chart of a reply. Both count from 1."""
        reply = await Passages(self.desk.store).reply((await self.conversation(conversation)).id, turn)
        if reply and 0 < number <= len(renders := reply.renders):
            return renders[number - 1]
        raise MidwatchError("NOT_FOUND", "That reply has no such table or chart.", "Count from 1.")

    async def reply(self, work: Work) -> Reply:
        return self.shown(await self.service.feeds.follow(work).reply())

    async def link(self) -> str:
        linking = self.desk.linking
        return linking.visitors_link() if self.caller.signed_in_to else await linking.link(self.caller.principal)

    async def link_for(self, reply: Reply) -> str | None:
        """If this reply, as it is shown, lacks the caller's own account. An approver sees other people's too."""
        if not (reply.error and reply.error.code == UNLINKED and self.desk.linking.accounts.backend):
            return None
        place = await self.find(self.caller.prefix + reply.conversation)
        return await self.link() if place and place.audience == self.caller.principal.identity else None

    async def answer(self, work: Work, shape: Callable[[Reply], Response] = answer) -> Response:
        reply = await self.reply(work)
        if not (reply.error and (url := await self.link_for(reply))):
            return shape(reply)
        body = {**asdict(reply), "error": Problem(reply.error.code, reply.error.message, url)}
        return answer(body, 401, {"WWW-Authenticate": "Bearer", "Cache-Control": "no-store"})

    def shown(self, reply: Reply) -> Reply:
        return replace(reply, conversation=self.caller.shown(reply.conversation))


AgentName = Annotated[str | None, Query(description="One of several agents. Left out: the key's, or the default.")]


async def _visit(request: Request, agent: AgentName = None) -> Visit:
    return Visit.of(request, agent)


Visiting = Annotated[Visit, Depends(_visit)]
