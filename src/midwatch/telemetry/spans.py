"""A finished step of a conversation, in the words of OpenTelemetry's GenAI conventions and with none of its SDK."""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from midwatch.messages import Usage

Operation = Literal["invoke_agent", "chat", "execute_tool", "wait"]

AGENT, CONVERSATION = "gen_ai.agent.name", "gen_ai.conversation.id"
OPERATION, ERROR = "gen_ai.operation.name", "error.type"
PROVIDER, MODEL, TOOL = "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.tool.name"
TURN_STATUS, CALL_STATUS = "midwatch.turn.status", "midwatch.call.status"
WAIT_KIND, DECISION = "midwatch.wait.kind", "midwatch.wait.decision"

_PROVIDERS = {"bedrock": "aws.bedrock"}


class Ids(NamedTuple):
    trace: int
    span: int


@dataclass
class Span:
    operation: Operation
    subject: str
    ids: Ids
    parent: Ids | None
    start: float
    end: float
    attributes: dict[str, Any] = field(default_factory=dict)
    content: dict[str, Any] = field(default_factory=dict)
    """JSON values that hold what was said."""
    usage: Usage | None = None
    ran: bool = True
    """False for a call that never started."""

    @property
    def name(self) -> str:
        return f"{self.operation} {self.subject}"

    @property
    def seconds(self) -> float:
        return max(self.end - self.start, 0)


def derived(size: int, *facts: object) -> int:
    """An id of `size` bytes on which every process that reads the journal agrees."""
    return int.from_bytes(sha256(repr(facts).encode()).digest()[:size]) or 1


def of_model(name: str) -> dict[str, Any]:
    """`name` is `provider:model`, unless a program brought a model of its own."""
    provider, _, model = name.partition(":") if ":" in name else ("custom", "", name)
    return {PROVIDER: _PROVIDERS.get(provider, provider), MODEL: model}


def sent(usage: Usage) -> int:
    """By the conventions, input tokens include the cached ones."""
    return usage.tokens - usage.output_tokens


def of_usage(usage: Usage) -> dict[str, Any]:
    return {
        "gen_ai.usage.input_tokens": sent(usage),
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        "midwatch.cost": usage.cost,
    }
