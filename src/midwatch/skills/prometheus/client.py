"""Requests to a configured Prometheus or Alertmanager, and what to say when one fails."""

import asyncio
import base64
import re
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from midwatch.config import Config
from midwatch.errors import MidwatchError, Unavailable, suggest
from midwatch.showing import clip, visible
from midwatch.skills.prometheus.settings import DEFAULT, Access, Settings
from midwatch.tools.cutoff import CutOff

if TYPE_CHECKING:
    from midwatch.tools.http.wire import Attempt

T = TypeVar("T")

MOST_BYTES = 32 << 20
TOO_LARGE = "PROMETHEUS_TOO_LARGE"

_LONGEST_URL = 4000
_MOST_NOTES = 5
_NARROW = "Ask for less: narrow the selector or the time, or aggregate with sum by or topk."


class Answer(msgspec.Struct, Generic[T]):
    data: T
    warnings: list[str] | None = None
    infos: list[str] | None = None

    @property
    def notes(self) -> list[str]:
        said = [f"Warning: {it}" for it in self.warnings or ()] + [f"Info: {it}" for it in self.infos or ()]
        more = [f"{len(said) - _MOST_NOTES} more such notes are left out."] * (len(said) > _MOST_NOTES)
        return [*(visible(it[:1000]) for it in said[:_MOST_NOTES]), *more]


class _Refusal(msgspec.Struct, rename="camel"):
    error_type: str
    error: str


@dataclass(frozen=True)
class Api:
    product: str
    access: Access
    key: str
    """Where it is in the config."""
    config: Config
    seconds: float

    def __str__(self) -> str:
        return f"{self.product} at {self.access.url}"

    @property
    def url(self) -> str:
        if not self.access.url:
            raise MidwatchError("PROMETHEUS_NOT_SET", f"No {self.product} is configured.", f"Set {self.key}.url.")
        return self.access.url.rstrip("/")

    async def get(self, path: str, kind: type[T], params: dict[str, Any] | None = None) -> T:
        attempt = await self._send("GET", path, params=params)
        try:
            return await asyncio.to_thread(msgspec.json.decode, attempt.body, type=kind)
        except msgspec.DecodeError:
            cause = f"{self} did not answer as {self.product} does: {self._said(attempt)}"
            fix = f"Check {self.key}.url, and that no sign-in page stands before it."
            raise MidwatchError("PROMETHEUS_BAD_ANSWER", cause, fix) from None

    async def write(self, method: str, path: str, kind: type[T], body: Any = None) -> T:
        """Raises `CutOff` if it may or may not have happened."""
        attempt = await self._send(method, path, json=body)
        try:
            return msgspec.json.decode(attempt.body or b"null", type=kind)
        except msgspec.DecodeError:
            raise CutOff(f"{self} gave an answer that says nothing of it ({self._said(attempt)})") from None

    async def _send(self, method: str, path: str, **content: Any) -> "Attempt":
        import httpx2

        from midwatch.tools.http.shapes import Tls
        from midwatch.tools.http.wire import Wire

        access, url = self.access, self.url + path
        tls = Tls(**{name: self._path(getattr(access, name)) for name in Tls.model_fields})
        try:
            headers = await asyncio.to_thread(self._headers)
            if path.startswith("/api/v1/query") and len(str(httpx2.QueryParams(content["params"]))) > _LONGEST_URL:
                request = httpx2.Request("POST", url, headers=headers, data=content["params"])
            else:  # a read-only proxy may pass nothing but GET
                request = httpx2.Request(method, url, headers=headers, **content)
            async with aclosing(Wire()) as wire:
                attempt = await wire.send(request, tls, self.seconds, MOST_BYTES)
        except OSError as error:
            files = [it for it in (self._path(access.token_file), *dict(tls).values()) if it]
            cause = f"{error.filename or ' or '.join(files)} cannot be used: {error.strerror}."
            raise MidwatchError("PROMETHEUS_BAD_FILE", cause, f"Check the files under {self.key}.") from None
        if method != "GET" and attempt.sent and (attempt.status >= 500 or (attempt.error and attempt.status < 300)):
            how = f"HTTP {attempt.status}: {self._said(attempt)}" if attempt.status >= 500 else "no whole answer"
            raise CutOff(f"{self} gave {how}")
        if attempt.error or attempt.too_long or attempt.status >= 300:
            raise self._refused(attempt) if attempt.status >= 300 else self._unanswered(attempt)
        return attempt

    def _path(self, name: str) -> str | None:
        return str(self.config.folder / Path(name).expanduser()) if name else None

    def _headers(self) -> dict[str, str]:
        access, token = self.access, self.access.token.strip()
        headers = {"Accept-Encoding": "gzip", "User-Agent": "midwatch"}
        if file := self._path(access.token_file):
            self.config.redactor.learn(token := Path(file).read_text(errors="replace").strip())
        if token:
            headers["Authorization"] = f"Bearer {token}"
        if access.username:
            pair = f"{access.username}:{access.password}".encode()
            headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
        headers |= {name: value.strip() for name, value in access.headers.items()}
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+\n[ -~]*", f"{name}\n{value}", re.ASCII):
                cause = f"The header {clip(name, 60)} for {self} has a character that HTTP does not allow."
                raise MidwatchError("PROMETHEUS_BAD_HEADER", cause, f"Correct it under {self.key}.")
        return headers

    def _unanswered(self, attempt: "Attempt") -> MidwatchError:
        if attempt.too_long:
            return MidwatchError(TOO_LARGE, f"The answer of {self} is over {MOST_BYTES >> 20} MB.", _NARROW)
        if attempt.untrusted:
            cause = f"The certificate of {self} is not trusted: {_why(attempt.error)}."
            return MidwatchError("PROMETHEUS_UNTRUSTED", cause, f"Check the host's name, and {self.key}.ca_file.")
        late = isinstance(attempt.error, TimeoutError)
        if late and attempt.sent:
            cause = f"{self} gave no answer in {self.seconds:g} seconds."
            return Unavailable("PROMETHEUS_TIMEOUT", cause, f"It may be overloaded. {_NARROW}")
        why = f"no connection in {self.seconds:g} seconds" if late else _why(attempt.error)
        fix = f"Check that it runs, and {self.key}.url."
        return Unavailable("PROMETHEUS_UNREACHABLE", f"{self} cannot be reached: {why}.", fix)

    def _refused(self, attempt: "Attempt") -> MidwatchError:
        status = attempt.status
        cause = f"{self} answered HTTP {status}: {self._said(attempt)}"
        if status < 400 and attempt.response:
            place = clip(attempt.response.headers.get("location", "").partition("?")[0], 200)
            fix = f"Credentials never follow a redirect. Set {self.key}.url to the API's own address."
            return MidwatchError("PROMETHEUS_REDIRECT", f"{self} redirects to {place}.", fix)
        if status in (401, 403):
            fix = f"Check the token, the username and password, or the headers under {self.key}."
            return MidwatchError("PROMETHEUS_DENIED", cause, fix)
        try:
            refusal = msgspec.json.decode(attempt.body, type=_Refusal)
            said = visible(self.config.redactor.text(refusal.error)[:2000])
            cause = f"{clip(refusal.error_type, 40)}: {said.rstrip('.')}."
            return MidwatchError("PROMETHEUS_QUERY_FAILED", cause, "Correct the query, or ask for less.")
        except msgspec.DecodeError:
            pass
        if status == 404 and attempt.body:
            fix = f"{self.key}.url must hold any path prefix, and end before /api."
            return MidwatchError("PROMETHEUS_WRONG_PATH", cause, fix)
        if status >= 500 or status == 429:
            return Unavailable("PROMETHEUS_UNAVAILABLE", cause, "It may be starting or overloaded. Try again.")
        fix = f"Check what was asked for, and {self.key}.url."
        return MidwatchError("PROMETHEUS_NOT_FOUND" if status == 404 else "PROMETHEUS_REFUSED", cause, fix)

    def _said(self, attempt: "Attempt") -> str:
        text = self.config.redactor.text(attempt.body[:65_536].decode(errors="replace"))
        return f"{clip(text, 200).rstrip('.') or 'nothing'}."


@dataclass(frozen=True)
class Site:
    """A Prometheus with its Alertmanager."""

    name: str
    settings: Settings
    prometheus: Api
    alertmanager: Api

    @classmethod
    def of(cls, config: Config, name: str = "", seconds: float | None = None) -> "Site":
        settings = read_settings(config)
        named = settings.named
        name = name or (next(iter(named)) if len(named) == 1 else DEFAULT)
        if not (server := named.get(name)):
            fix = f"{suggest(name[:60], named)} Set server to one of: {', '.join(named)}.".strip()
            raise MidwatchError("PROMETHEUS_UNKNOWN_SERVER", f'No server is named "{clip(name, 60)}".', fix)
        key = "skills.config.prometheus" + ("" if server is settings else f".servers.{name}")
        seconds = min(seconds or settings.timeout, settings.timeout)
        alertmanager = Api("Alertmanager", server.alertmanager, f"{key}.alertmanager", config, seconds)
        return cls(name, settings, Api("Prometheus", server, key, config, seconds), alertmanager)

    @property
    def notes(self) -> list[str]:
        """No schema can list the servers, so results do."""
        others = [name for name in self.settings.named if name != self.name]
        return [f"This is server {self.name}. Others: {', '.join(others)}."] if others else []


def read_settings(config: Config) -> Settings:
    return Settings.model_validate(config.settings.skills.config.get("prometheus", {}))


def _why(error: BaseException | None) -> str:
    """The innermost cause, which names what happened."""
    while error and (inner := error.__cause__ or error.__context__):
        error = inner.exceptions[0] if isinstance(inner, BaseExceptionGroup) else inner
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused"
    said = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)
    return clip(said, 200).rstrip(".") or "the connection was closed"
