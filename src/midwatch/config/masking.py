"""The config as it may be shown."""

from typing import Any

from midwatch.config.loading import Config
from midwatch.secrets import MARK, holds_a_secret

MASK = "***REDACTED***"


def masked(config: Config) -> dict[str, Any]:
    """What the file sets, with its variables filled in, as JSON.

    A secret is hidden wherever its value stands. One that is too short to be told by that is hidden by its key.
    """

    def text(value: object) -> str:
        return config.redactor.text(str(value)).replace(MARK, MASK)

    def shown(name: str, value: Any) -> Any:
        match value:
            case dict():
                return {text(key): shown(str(key), item) for key, item in value.items()}
            case list():
                return [shown(name, item) for item in value]
            case None | bool():
                return value
        if holds_a_secret(name, str(value)):
            return MASK
        return value if isinstance(value, int | float) and text(value) == str(value) else text(value)

    return dict(shown("", config.document.data or {}))
