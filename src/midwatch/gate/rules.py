"""`human.rules`: what they make of a call's level, and whom they have it wait for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from midwatch.config import Config
from midwatch.config.rules import Example, Rule
from midwatch.errors import ConfigError, MidwatchError, suggest
from midwatch.plumbing.conditions import Condition, Unknown
from midwatch.records import Call, Conversation, Prepared, Principal, Terms, Verdict, chat_of, highest
from midwatch.tools import references
from midwatch.tools.toolbox import Toolbox

_NAMES = ("tool", "input", "target", "write", "asker", "channel", "time")
_ASKER = ("id", "platform", "kind", "person")


@dataclass(frozen=True)
class Case:
    """All that a rule can see of a call. The journal holds it, so it can be judged again later."""

    names: tuple[str, ...]
    input: Mapping[str, Any]
    targets: Sequence[Mapping[str, str]]
    write: bool
    asker: Principal
    channel: str
    at: float
    vouched: bool = True
    """False if its preview failed."""

    @classmethod
    def of(cls, call: Call, prepared: Prepared, conversation: Conversation, at: float) -> "Case":
        return cls(
            names=prepared.names or (call.tool,),
            input={**(prepared.defaults or {}), **call.input},
            targets=prepared.parts or (prepared.target or {},),
            write=prepared.effect != "read",
            asker=call.asker,
            channel=chat_of(str(conversation.address)) if conversation.has_cards else call.asker.platform,
            at=at,
            vouched=not prepared.preview_failed,
        )

    def facts(self, target: Mapping[str, str]) -> dict[str, Any]:
        who = {name: getattr(self.asker, name) or "" for name in _ASKER}
        # A call that leaves `context` empty acts in the default one, and a rule on `input.context` must see that.
        input = {name: target.get(name, it) if it == "" else it for name, it in self.input.items()}
        values = (self.names[0], input, dict(target), self.write, who, self.channel)
        return dict(zip(_NAMES, (*values, datetime.fromtimestamp(self.at, UTC)), strict=True))


def covers(rule: Rule, names: Sequence[str]) -> bool:
    """Whether it is for the tool that has these names."""
    return any(fnmatchcase(name, pattern) for name in names for pattern in rule.tools)


@dataclass(frozen=True)
class _Entry:
    rule: Rule
    name: str
    condition: Condition | None

    def match(self, case: Case) -> str | None:
        """Its name, with a remark if it matches only because it must fail closed. None if it does not match.

        A rule that lowers must hold for every target of the call, and any other for one.
        """
        if not covers(self.rule, case.names):
            return None
        lowers, doubt, answers = self.rule.level == "auto", None, []
        for target in case.targets:
            # Or `target.context != "prod"` would free `rm`, which acts in no context at all.
            seen = {} if lowers and not any(target.values()) else target
            try:
                answers.append(not self.condition or self.condition.holds(case.facts(seen)))
            except Unknown as unknown:
                doubt = f"{self.name} (which applies because its condition cannot be evaluated: {unknown})"
        if lowers:
            return self.name if all(answers) and not doubt else None
        return self.name if any(answers) else doubt


class Rulebook:
    """Raises a `ConfigError` for conditions that are not CEL, and for examples that do not hold."""

    def __init__(self, config: Config) -> None:
        self._config, self._entries = config, list[_Entry]()
        if problems := [it for at, rule in enumerate(config.settings.human.rules) for it in self._add(at, rule)]:
            raise ConfigError(problems)

    def covers(self, names: Sequence[str]) -> bool:
        return any(covers(entry.rule, names) for entry in self._entries)

    def apply(self, verdict: Verdict, case: Case) -> Verdict:
        """Every rule that raises must be satisfied, and wins over any that lowers."""
        matched = [(entry.rule, why) for entry in self._entries if (why := entry.match(case))]
        binding = case.write or verdict.level != "auto"
        raising = [
            (rule.level or "approve", why) for rule, why in matched if rule.raises and (rule.level or binding)
        ]
        lowering = [why for rule, why in matched if rule.level == "auto"]
        if raising:
            level = highest(verdict.level, *(level for level, _ in raising))
            deciding = [why for each, why in raising if each == level] or [why for _, why in raising]
            own = [verdict.reason] * (verdict.level == level)
            verdict = replace(verdict, level=level, raised=True, reason="; ".join([*deciding, *own]))
        elif lowering and verdict.level == "approve" and case.vouched:
            verdict = replace(verdict, level="auto", reason=f"{lowering[0]} lets it run unasked")
        if verdict.level in ("auto", "deny"):
            return verdict
        later = tuple(dict.fromkeys(name for rule, _ in matched for name in rule.escalate_to))
        everyone = (*self._config.settings.human.approvers, *later)
        terms = (
            Terms(
                (*rule.approvers, *rule.escalate_to) if rule.approvers else everyone,
                rule.quorum,
                rule.self_approval,
                bool(rule.approvers),
            )
            for rule, _ in matched
            if rule.narrows
        )
        return replace(
            verdict,
            terms=tuple(dict.fromkeys(terms)),
            timeout=min((rule.timeout_seconds for rule, _ in matched if rule.timeout_seconds), default=0),
            escalate_to=later,
        )

    def _add(self, at: int, rule: Rule) -> Iterator[MidwatchError]:
        problem, key = self._config.document.problem, ("human", "rules", at)
        try:
            condition = None if rule.when is None else Condition(rule.when, _NAMES, {"asker": _ASKER})
        except ValueError as error:
            yield problem("CONFIG_BAD_RULE", (*key, "when"), f"{error}.", "Correct the condition.")
            return
        entry = _Entry(rule, f'the rule "{rule.name}"' if rule.name else f"rule {at + 1}", condition)
        self._entries.append(entry)
        for number, example in enumerate(rule.examples):
            if bool(why := entry.match(_case(example))) != example.matches:
                cause = f"must not match, and {why} does." if why else f"must match, and {entry.name} does not."
                yield problem(
                    "CONFIG_BAD_RULE", (*key, "examples", number), cause, "Correct the rule or the example."
                )


def load_rules(toolbox: Toolbox) -> Rulebook:
    """Raises a `ConfigError` also for a rule that names a tool which cannot exist."""
    config = toolbox.config
    book, names = Rulebook(config), [name for tool in toolbox.tools.values() for name in tool.names]
    unloaded = tuple(f"{name}__" for name in toolbox.folders if name not in toolbox.skills)

    def can_match(pattern: str) -> bool:
        elsewhere = pattern.startswith(("*", "mcp__*", *unloaded)) or references.of_another_agent(pattern, toolbox)
        later = any(source.may_have(pattern) for source in toolbox.sources)
        return elsewhere or later or any(fnmatchcase(name, pattern) for name in names)

    problems = [
        config.document.problem(
            "CONFIG_UNKNOWN_TOOL",
            ("human", "rules", at, "tools"),
            f'has "{pattern}", which matches no tool.',
            suggest(pattern, names, "Write <skill>__<tool>, or <skill>__*."),
        )
        for at, rule in enumerate(config.settings.human.rules)
        for pattern in rule.tools
        if not can_match(pattern)
    ]
    if problems:
        raise ConfigError(problems)
    return book


def _case(example: Example) -> Case:
    given = {"platform": "terminal", "id": "operator", "kind": "person", "person": None, **example.asker}
    asker = Principal(given["platform"], given["id"], given["kind"], given["person"])
    at = example.time.timestamp()
    return Case((example.tool,), example.input, (example.target,), example.write, asker, example.channel, at)
