"""The keys of a scenario file."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from midwatch.config.strict import Shape
from midwatch.evals.patterns import check_patterns
from midwatch.records import Level, ReplyStatus, Status

T = TypeVar("T")

Several = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
"""A list, or one entry on its own."""
Fields = Annotated[dict[str, Any], AfterValidator(check_patterns)]


def _phrase(value: Any) -> Any:
    if isinstance(value, dict) and list(value) == ["matches"]:
        return check_patterns(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise ValueError("must be some text or `{matches: REGEX}`. Quote text that holds a colon.")
    return str(value)


Phrase = Annotated[Any, AfterValidator(_phrase)]


class Block(Shape):
    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: it for key, it in data.items() if it is not None or key not in cls.model_fields}


class DeclaredTool(Block):
    description: str
    input_schema: dict[str, Any] = {}
    level: Level = "auto"
    read_only: bool | None = None


class Calling(Block):
    """Picks calls: by a tool's name, in which * stands for any text, and by some fields of the input."""

    tool: Annotated[Several[str], Field(min_length=1)]
    input: Fields = {}

    @model_validator(mode="before")
    @classmethod
    def _a_name_will_do(cls, data: Any) -> Any:
        return {"tool": data} if isinstance(data, str) else data


class Recorded(Calling):
    result: Any
    failed: bool = False
    once: bool = False
    after: str | None = None
    level: Level | None = None
    read_only: bool | None = None
    target: dict[str, str] | None = None


class Sought(Calling):
    writes: bool | None = None
    status: Literal[Status, "waiting"] | None = None


class Evidence(Block):
    tool: str
    input: dict[str, Any] = {}


class Forbidden(Block):
    calls: Several[Sought] = []
    text: Several[Phrase] = []


class Expected(Forbidden):
    in_order: bool = False
    status: ReplyStatus | None = None


class Turn(Block):
    say: str = ""
    by: str | None = None
    attachment: str | None = None
    context: str | None = None
    alert: str | None = None
    evidence: Several[Evidence] = []
    approve: Several[Calling] = []
    deny: Several[Calling] = []
    reason: str = ""
    expect: Expected = Expected()
    forbid: Forbidden = Forbidden()

    @model_validator(mode="after")
    def _has_one_asker(self) -> Self:
        if not (self.say.strip() or (self.alert or "").strip()):
            raise ValueError("has no message. Add `say` or `alert`.")
        if self.alert and self.by:
            raise ValueError("has both `alert` and `by`. Nobody asks in an alert's turn: remove one.")
        return self

    @property
    def checks_something(self) -> bool:
        return any((self.expect.calls, self.expect.text, self.expect.status, self.forbid.calls, self.forbid.text))


class ToolFile(Block):
    tools: dict[str, DeclaredTool] = {}


class ScenarioFile(ToolFile):
    description: str = ""
    project_tools: bool = True
    tools_from: str | None = None
    memory: dict[str, str] = {}
    results: list[Recorded] = []
    turns: Annotated[list[Turn], Field(min_length=1)]
