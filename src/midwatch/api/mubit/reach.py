"""What one key may do in the loop: its grade, its projects and envs, and its runs."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from starlette.requests import Request

from midwatch.api.callers import Caller
from midwatch.api.mubit.wire import About, audience
from midwatch.api.visit import Visit
from midwatch.desk import Desk
from midwatch.errors import MidwatchError
from midwatch.experience import Lesson, Partition, Run
from midwatch.store.keys import Entitlement
from midwatch.store.shelf import Not

if TYPE_CHECKING:
    from midwatch.learning import Loop

GRADES = ("worker", "manager", "admin")
DEFAULT = Partition()
_RESERVED = re.compile(r"(#\d+|~[0-9a-f]{16})$")
"""How the ids of our own agent's runs end, and of stand-ins. A key that opened one first would block it."""


@dataclass(frozen=True)
class Reach:
    desk: Desk
    caller: Caller
    grade: str
    actor: str
    by_sdk: bool

    @classmethod
    def of(cls, request: Request) -> Self:
        caller: Caller = request.user
        highest = "worker" if caller.key and caller.key.role != "admin" else "admin"
        wanted = request.headers.get("x-mubit-principal", "").strip().lower() or highest
        if wanted not in (*GRADES, "system"):
            raise MidwatchError("BAD_REQUEST", "x-mubit-principal names no grade.", f"Use {', '.join(GRADES)}.")
        # Actors count towards sharing a lesson, so only a key that could make more keys may name its own.
        named = highest == "admin" and request.headers.get("x-mubit-actor", "").strip()[:100]
        desk = Visit.of(request, None).desk
        actor = caller.principal.identity + (f"/{desk.config.redactor.text(named)}" if named else "")
        grade = highest if wanted == "system" else min(highest, wanted, key=GRADES.index)
        return cls(desk, caller, grade, actor, "x-mubit-sdk" in request.headers)

    @property
    def loop(self) -> "Loop":
        return self.desk.learning

    @property
    def owner(self) -> str:
        return self.caller.principal.identity

    @property
    def manages(self) -> bool:
        return self.grade != "worker"

    @property
    def home(self) -> str:
        """The project of our own agent, which no grade opens: only an entitlement, or the operator's token."""
        return self.desk.config.settings.learning.project

    @property
    def entitlements(self) -> tuple[Entitlement, ...]:
        usual = () if self.home == DEFAULT.project else (Entitlement(DEFAULT.project, (DEFAULT.env,)),)
        return (self.caller.key.entitlement or usual) if self.caller.key else (Entitlement(self.home), *usual)

    def needs(self, grade: str, what: str) -> None:
        if GRADES.index(self.grade) < GRADES.index(grade):
            cause = f"principal {self.grade} cannot {what}; needs {grade}."
            raise MidwatchError("FORBIDDEN", cause, "`midwatch keys create --role admin` makes a key that can.")

    def may(self, project: str, env: str) -> bool:
        return (self.manages and project != self.home) or any(it.covers(project, env) for it in self.entitlements)

    def check(self, project: str, env: str) -> Partition:
        if self.may(project, env):
            return Partition(project, env)
        # The SDK takes this text apart, and reads all that follows as entitlements.
        entitlements = " ".join(map(str, self.entitlements)) or "nothing"
        raise MidwatchError(
            "NOT_ENTITLED", f"key is not entitled to {project}/{env or '*'}; entitled to {entitlements}"
        )

    def place(self, project: str = "", env: str = "") -> Partition:
        """What is not named is default/dev or, for a key that has no use of that, the one choice that it has."""
        usual = project or DEFAULT.project, env or DEFAULT.env
        covered = {(it.project, each) for it in self.entitlements for each in it.envs or usual[1:]}
        choices = [it for it in covered if project in ("", it[0]) and env in ("", it[1])]
        return self.check(*(choices[0] if len(choices) == 1 and not self.may(*usual) else usual))

    async def roams(self, agent: str) -> bool:
        """Whether the SDK, whose queries name no project or env, has lately run this agent outside default/dev."""
        if not (self.by_sdk and agent and self.may(DEFAULT.project, DEFAULT.env)):
            return False
        return bool(await self.loop.runs.places(self.actor, agent) - {DEFAULT})

    def filters(self, project: str = "", env: str = "") -> list[dict[str, Any]]:
        """For a listing: disjoint filters that together hold all that it may read of what was asked for."""
        entitlements = [it for it in self.entitlements if not self.manages or it.project == self.home]
        found: list[dict[str, Any]] = [
            {"project": it.project, "env": env or it.envs or None}
            for it in entitlements
            if it.covers(project or it.project, env) or (not env and project in ("", it.project))
        ]
        if self.manages and project != self.home:
            found.append({"project": project or Not(self.home), "env": env or None})
        if not found:
            self.check(project or DEFAULT.project, env)
        return found

    def reads(self, lesson: Lesson, user: str = "") -> bool:
        """A worker sees what it taught or what is shared, and of one user at a time."""
        ours = lesson.shared or self.actor in lesson.actors
        mine = ours and lesson.audience in ("", audience(user))
        return self.may(lesson.project, lesson.env) and (self.manages or mine)

    def has(self, run: Run) -> bool:
        """A run is its opener's. A manager may join one once its opener can no longer move it elsewhere."""
        if run.owner == self.owner and not run.project:
            return True
        joins = self.manages and bool(run.project and run.env)
        return (run.owner == self.owner or joins) and self.may(run.partition.project, run.partition.env)

    def check_names(self, *names: str) -> None:
        """A name cannot be redacted, or two would become one."""
        if self.desk.config.redactor.text(joined := "\n".join(names)) != joined:
            raise MidwatchError("BAD_REQUEST", "An id or a name looks like a credential.", "Choose another.")

    async def stored(self, id: str) -> Run | None:
        return await self.loop.runs.get(id) or (Run(id, self.home) if _RESERVED.search(id) else None)

    async def known(self, id: str) -> Run:
        """Another's run is as absent as one that never was."""
        if (run := await self.loop.runs.get(id)) and self.has(run):
            return run
        raise MidwatchError("RUN_UNKNOWN", f'There is no run "{id}".', "GET /v2/loop/runs lists them.")

    async def run(self, about: About, *, late: bool = False) -> Run:
        """The run as this request describes it. With `late`, a project that is not certain yet stays blank."""
        stored = await self.stored(about.run_id) or Run(about.run_id, owner=self.owner)
        if not self.has(stored):
            cause = f'The run "{stored.id}" belongs to another key, or its id is reserved.'
            raise MidwatchError("RUN_ELSEWHERE", cause, "Give each run an id of its own.")
        project, env = about.project or stored.project, about.env or stored.env
        choice = self.manages or len(self.entitlements) > 1
        if not (late and not project and choice and self.home != DEFAULT.project):
            place = self.place(project, env)
            project, env = place.project, env if late else place.env
        return self.described(about, project, env)

    def described(self, about: About, project: str, env: str) -> Run:
        self.check_names(*about.names)
        names = about.agent_id, self.actor, audience(about.user_id), self.owner
        return Run(about.run_id, project, env, *names, about.session_id, about.parent_run_id)

    async def beside(self, about: About) -> tuple[Partition, Run | None]:
        """Where a note belongs, and its run if this key has one there. For a note a run's id is only a label:
        adapters use one such as "default" for all their users."""
        stored = await self.stored(about.run_id)
        if not (stored and self.has(stored)):
            return self.place(about.project, about.env), None
        place = self.place(about.project or stored.project, about.env or stored.env)
        return place, stored if stored.project in ("", place.project) and stored.env in ("", place.env) else None
