"""`@tool`: a typed function as a tool."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Generic, Literal, ParamSpec, TypeVar, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.json_schema import GenerateJsonSchema

from midwatch.records import Level
from midwatch.tools.contract import Context

P = ParamSpec("P")
R = TypeVar("R")
Human = Level | Literal["dynamic"] | None


class _WithoutTitles(GenerateJsonSchema):
    """A title repeats its field's name, and is paid for in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@dataclass(frozen=True)
class Declared(Generic[P, R]):
    """A decorated function. It can still be called as it was."""

    function: Callable[P, R]
    name: str
    description: str
    human: Human
    read_only: bool | None
    timeout: float | None
    prepare: Callable[..., Any] | None
    inputs: type[BaseModel]
    takes_context: bool

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self.inputs.model_json_schema(schema_generator=_WithoutTitles)
        del schema["title"]
        return schema

    def arguments(self, input: dict[str, Any], ctx: Context) -> dict[str, Any]:
        """The input as the function's own types, with the defaults filled in."""
        parsed = self.inputs.model_validate(input)
        values = {str(field.alias): getattr(parsed, name) for name, field in self.inputs.model_fields.items()}
        return {**values, "ctx": ctx} if self.takes_context else values


@overload
def tool(function: Callable[P, R], /) -> Declared[P, R]: ...
@overload
def tool(
    *,
    name: str | None = None,
    human: Human = None,
    read_only: bool | None = None,
    timeout: float | None = None,
    prepare: Callable[..., Any] | None = None,
) -> Callable[[Callable[P, R]], Declared[P, R]]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    human: Human = None,
    read_only: bool | None = None,
    timeout: float | None = None,
    prepare: Callable[..., Any] | None = None,
) -> Any:
    """Make a tool of a function, sync or async. Its docstring describes it, and its types are the schema.

    Describe a parameter with `Annotated[str, "text"]` or a pydantic `Field`. A parameter named `ctx` gets
    the `Context`. `prepare` takes the same parameters as the function and returns a `Plan`.
    """

    def declare(function: Callable[P, R]) -> Declared[P, R]:
        parameters = dict(inspect.signature(function).parameters)
        takes_context = parameters.pop("ctx", None) is not None
        hints = get_type_hints(function, include_extras=True)
        # Fields go by position and alias, since a parameter may be named like something of pydantic's.
        fields: dict[str, Any] = {
            f"field{at}": _field(function, parameter, hints) for at, parameter in enumerate(parameters.values())
        }
        inputs = create_model("Input", __config__=ConfigDict(extra="forbid"), **fields)
        description = inspect.getdoc(function) or ""
        title = name or function.__name__
        return Declared(function, title, description, human, read_only, timeout, prepare, inputs, takes_context)

    return declare(function) if function else declare


def _field(function: Callable[..., Any], parameter: inspect.Parameter, hints: dict[str, Any]) -> tuple[Any, Any]:
    if parameter.name not in hints or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(f"{function.__name__}: the parameter {parameter} needs a name and a type annotation")
    hint = hints[parameter.name]
    described = [Field(description=note) for note in getattr(hint, "__metadata__", ()) if isinstance(note, str)]
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hint, *described, Field(alias=parameter.name)], default
