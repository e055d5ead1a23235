"""What every block of the config has in common."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator


class Section(BaseModel):
    """Unknown keys are kept, so that the loader can report each with its line.

    A block's default is made by `model_construct`, since calling its class would build a validator for it alone.
    """

    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return {} if data is None else data


Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
"""A list, or one entry on its own."""


def _listed(value: Any) -> Any:
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, str | int) for entry in entries):
        return value
    return [id.strip() for entry in entries for id in str(entry).split(",") if id.strip()]


Ids = Annotated[list[str], BeforeValidator(_listed)]
"""A list, or entries with commas between them, as one variable can hold."""


def _address(value: str) -> str:
    if not re.fullmatch(r"[a-z]+:\S+", value):
        raise ValueError("should name a platform and a chat, as in slack:C0123ABCD or telegram:-1001234")
    return value


Address = Annotated[str, AfterValidator(_address)]
