"""The `adapter` block: the channels that an agent is reached by."""

import re
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, SecretStr

from midwatch.config.section import Ids, Section
from midwatch.records import OPERATOR

Kind = Literal["cli", "slack", "slack_http", "telegram", "api"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Respond = Literal["mentions", "all"]
Port = Annotated[int, Field(ge=0, le=65535)]


def _url(value: str) -> str:
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/\S*)?", value):
        raise ValueError("should be an http:// or https:// address")
    return value


Url = Annotated[str, AfterValidator(_url)]
Switch = Annotated[bool | None, BeforeValidator(lambda value: None if value in ("auto", "") else value)]


class Channel(Section):
    approval_timeout: PositiveFloat | None = None
    enabled: Switch = True

    @property
    def is_on(self) -> bool:
        """`auto` is on if it has a bot token."""
        return bool(getattr(self, "bot_token", True)) if self.enabled is None else self.enabled


class Slack(Channel):
    bot_token: SecretStr | None = None
    app_token: SecretStr | None = None
    api_url: Url = "https://slack.com/api/"
    respond: Respond = "mentions"
    allowed_channels: Ids | None = None
    allow_guests: bool = False
    allow_external_users: bool = False
    allow_posting_in_external_channels: bool = False


class SlackHttp(Slack):
    signing_secret: SecretStr | None = None
    host: str = "127.0.0.1"
    port: Port = 3000
    managed: bool = False


class Telegram(Channel):
    bot_token: SecretStr | None = None
    api_url: Url = "https://api.telegram.org"
    respond: Respond = "mentions"
    allowed_chat_ids: Ids = []


class Adapter(Section):
    type: Kind | None = None
    types: Annotated[list[Kind], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = []
    socket_mode: bool | None = None
    """Picks `slack` or `slack_http`, where both have a block."""
    cli: Channel = Channel.model_construct()
    slack: Slack = Slack.model_construct()
    slack_http: SlackHttp = SlackHttp.model_construct()
    telegram: Telegram = Telegram.model_construct()
    api: Channel = Channel.model_construct()

    @property
    def kinds(self) -> list[Kind]:
        """Those in use: `types`, else `type`, else each that has a block."""
        named = self.types or ([self.type] if self.type else [])
        kinds = list(dict.fromkeys(named)) or [kind for kind in KINDS if kind in self.model_fields_set]
        both = {"slack", "slack_http"} <= set(kinds) and self.socket_mode is not None
        other = ("slack_http" if self.socket_mode else "slack") if both else None
        return [kind for kind in kinds if kind != other and getattr(self, kind).is_on]

    @property
    def slack_kind(self) -> Literal["slack", "slack_http"]:
        return "slack_http" if "slack_http" in self.kinds and "slack" not in self.kinds else "slack"

    def approval_timeout(self, platform: str) -> float | None:
        blocks = {
            OPERATOR: self.cli,
            "slack": getattr(self, self.slack_kind),
            "telegram": self.telegram,
            "http": self.api,
        }
        return blocks[platform].approval_timeout if platform in blocks else None
