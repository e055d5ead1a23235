"""The `auth` block: whose credentials a call to an MCP server or an HTTP API carries."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeFloat, SecretStr, model_validator

from midwatch.config.adapter import Url
from midwatch.config.section import Ids, Section

Base = Annotated[Url, AfterValidator(lambda url: url.rstrip("/"))]


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def _encrypted(url: str) -> str:
    if not (url.startswith("https:") or is_local(url)):
        raise ValueError("should be an https:// address, since credentials pass through it")
    return url


Encrypted = Annotated[Url, AfterValidator(_encrypted)]


class _Block(Section):
    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        """As `${VAR:-}` leaves it. A blank mode is no choice of the service's credentials."""
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value != "" or key == "mode"}
        return data


class Login(_Block):
    """davepi's email and password login."""

    url: Base


class Oauth(_Block):
    authorize_url: Encrypted
    token_url: Encrypted
    userinfo_url: Encrypted | None = None
    revoke_url: Encrypted | None = None
    client_id: str
    client_secret: SecretStr | None = None
    auth_method: Literal["client_secret_basic", "client_secret_post"] = "client_secret_basic"
    scopes: Ids = []
    params: dict[str, str] = {}
    """Further parameters of the authorisation request, such as `audience` or `resource`."""


class Cookie(_Block):
    enabled: bool = False
    """Lets in everyone who can sign in at the backend."""
    secret: Annotated[str, Field(min_length=16)] | None = Field(default=None, repr=False)
    secure: bool = True
    days: Annotated[float, Field(gt=0, le=400)] = 30
    widget: bool = False
    """Also hands the session to a page at one of `ui.cors_origins`, to which no cookie is sent."""


class Auth(_Block):
    mode: Literal["service", "per-user"] = "service"
    token: SecretStr | None = None
    client_id: str | None = None
    login: Login | None = None
    oauth: Oauth | None = None
    link_base_url: Base | None = None
    refresh_skew_seconds: NonNegativeFloat = 60
    cookie: Cookie = Cookie.model_construct()

    @property
    def has_browsers(self) -> bool:
        return self.mode == "per-user" and self.cookie.enabled

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        base = self.link_base_url
        if self.login and self.oauth:
            raise ValueError("should have login or oauth, not both")
        if self.has_browsers and not (self.login or (self.oauth and self.oauth.userinfo_url)):
            raise ValueError("needs login, or oauth with a userinfo_url, to tell who holds a cookie")
        if base and self.cookie.secure and not (base.startswith("https:") or is_local(base)):
            raise ValueError("needs an https:// link_base_url, or cookie.secure: false on a network that you trust")
        return self
