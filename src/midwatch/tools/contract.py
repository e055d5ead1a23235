"""The one type of tool, whatever its source, and what a tool's code is given and may return."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from midwatch.config import Config
from midwatch.memory import Memory
from midwatch.messages import Image, ToolSpec
from midwatch.records import LEVELS, Answer, Call, Conversation, Level, Render
from midwatch.store import Store
from midwatch.tools.asking import Answered, Check, Choose, Needs, Next
from midwatch.tools.results import Results
from midwatch.tools.schemas import InputCheck

_PLAN_TYPES: dict[str, Any] = {
    "reason": str,
    "read_only": bool | None,
    "target": Mapping | None,
    "preview": str | None,
    "preview_failed": str | None,
    "timeout": int | float | None,
    "outside": bool,
    "deadline": int | float | None,
}


@dataclass(frozen=True)
class Plan:
    """What a tool says of one call before it runs. Made again just before the call starts."""

    level: Level | None = None
    """Replaces the tool's level for this call."""
    reason: str = ""
    """Why it has that level, for the person who is asked."""
    forbidden: bool = False
    """Refuse the call whatever `human.overrides` says."""
    read_only: bool | None = None
    target: Mapping[str, str] | None = None
    """Where it acts: a cluster, a host, an identity. A change voids the approval."""
    parts: Sequence[Mapping[str, str]] = ()
    """For `human.rules`, where a call acts in several places: the target of each. A change voids the approval."""
    preview: str | None = None
    """What it will change, made by the tool and not by the model. A change voids the approval."""
    matters: Any = None
    """If given, a change to this voids the approval, and one to the rest of `preview` does not."""
    preview_failed: str | None = None
    """Why there is no preview. The card says so, and no rule lets the call run unasked."""
    precondition: Any = None
    """For the tool itself, as of the moment before the call: a version to send along. It voids nothing."""
    timeout: float | None = None
    same: Sequence[Any] = ()
    """Other ways to tell this call, as JSON. While a write is uncertain, any that shares one with it is refused."""
    standing: bool = False
    """It writes text that enters every prompt."""
    reviewed: bool = False
    """With `standing`: it is a proposal whoever asked."""
    outside: bool = True
    """False only if nobody outside the team could have written any of its result."""
    deadline: float | None = None
    """When what it was made from goes stale, by `ctx.clock`. No approval outlasts that."""
    personal: bool = False
    """It acts with the asker's own credentials: theirs to approve, and only in a private conversation."""
    private: Any = None
    """For the tool itself, as `ctx.plan.private`. Never stored or shown."""

    def __post_init__(self) -> None:
        """A skill's mistake must surface here, where it fails closed, and not in what is stored."""
        if self.level not in (None, *LEVELS):
            raise ValueError(f"Plan.level must be one of {', '.join(LEVELS)}, not {self.level!r}")
        for name, kind in _PLAN_TYPES.items():
            if not isinstance(value := getattr(self, name), kind):
                raise TypeError(f"Plan.{name} cannot be a {type(value).__name__}")
        if not all(isinstance(name, str) for target in (self.target or {}, *self.parts) for name in target.keys()):  # noqa: SIM118
            raise TypeError("the keys of Plan.target must be strings")


_NO_PLAN = Plan()


@dataclass(frozen=True)
class Result:
    """Return this to show the model something other than the data, or to fail without raising."""

    text: str
    data: Any = None
    failed: bool = False
    images: tuple[Image, ...] = ()
    renders: tuple[Render, ...] = ()
    """Tables and charts, which people are shown with the reply."""
    private: Any = None
    """The answer for a call that `Needs` this one, as it is: not redacted, and never shown."""
    then: Next | None = None
    publish: Mapping[str, Any] = field(default_factory=dict)
    """As `Choose.publish`, for what was picked without asking."""
    check: Check | None = None
    undo: Next | None = None
    """Offered to people, and always asked about."""


class SkillLogger(logging.LoggerAdapter[logging.Logger]):
    """Takes fields as keywords too: `logger.warning("slow", url=url)`."""

    def process(self, msg: Any, kwargs: Any) -> tuple[Any, Any]:
        own = {
            name: kwargs.pop(name) for name in ("exc_info", "stack_info", "stacklevel", "extra") if name in kwargs
        }
        fields = "".join(f" {name}={value!r}" for name, value in kwargs.items())
        return f"{msg}{fields}", own

    def log(self, level: int, msg: object, *args: Any, **kwargs: Any) -> None:
        # Format first: a field may hold a percent sign.
        super().log(level, str(msg) % args if args else msg, **kwargs)


class Context(dict[str, Any]):
    """The keys `state`, `memory`, `channel_id`, `user_id`, `config` and `logger`, and the attributes below."""

    def __init__(
        self,
        skill: str,
        call: Call,
        conversation: Conversation,
        config: Config,
        store: Store,
        memory: Memory,
        clock: Callable[[], float],
        answers: Mapping[str, Answer],
    ) -> None:
        asker = call.asker
        super().__init__(
            state=store.skill_state(skill),
            memory=memory.as_author(f"{asker} via {skill}"),
            channel_id=conversation.id,
            user_id=asker.id,
            config=config.settings.skills.config.get(skill, {}),
            logger=SkillLogger(logging.getLogger(f"midwatch.skill.{skill}")),
        )
        self.asker, self.conversation, self.project, self.store = asker, conversation, config, store
        self.call, self.clock, self.plan, self._answers = call, clock, _NO_PLAN, answers

    @cached_property
    def answers(self) -> dict[str, Answered]:
        """What this call has asked for, what its conversation's choices have published, and `session`."""
        return {key: Answered(self.store.vault.unseal(it.sealed), it.at) for key, it in self._answers.items()}

    @cached_property
    def given(self) -> Any:
        """What the call that led to this one handed it. No model or outside caller can set it."""
        return self.store.vault.unseal(self.call.given) if self.call.given else None

    @cached_property
    def results(self) -> Results:
        """The stored results of this conversation."""
        return Results(self.store.results, self.conversation.id, self.project.redactor)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    source: str
    run: Callable[[dict[str, Any], Context], Awaitable[Any]] = field(repr=False)
    prepare: Callable[[dict[str, Any], Context], Awaitable[Plan | Needs | Choose]] | None = field(
        default=None, repr=False
    )
    validate: Callable[[dict[str, Any]], None] | None = field(default=None, repr=False)
    """Raises a `MidwatchError` for bad input, in place of the check against `schema`."""
    level: Level = "auto"
    dynamic: bool = False
    """The level depends on the input, and `level` holds only where `prepare` names none."""
    read_only: bool | None = None
    timeout: float | None = None
    sequential: bool = False
    verify: bool = False
    aliases: tuple[str, ...] = ()
    """Other names for it. The gate knows it by `name` alone, so it has one level under all of them."""
    title: str = ""
    hints: tuple[str, ...] = ()
    """Requests that it serves, for search."""
    keywords: Mapping[str, float] = field(default_factory=dict)
    check: InputCheck = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "check", InputCheck(self.schema))

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.aliases

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.schema)
