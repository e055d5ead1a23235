"""Calls to Slack, each failure as an error that says whether trying again can help."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import aiohttp
from pydantic import SecretStr
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from midwatch.config import Config
from midwatch.config.adapter import Slack
from midwatch.errors import MidwatchError, PermanentError, Unavailable
from midwatch.plumbing.waiting import retrying

Json = dict[str, Any]

_TIMEOUT = aiohttp.ClientTimeout(total=120, connect=10, sock_read=30)
_FILE_HOST = "https://files.slack.com/"
_PASSING = (
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
    "team_added_to_org",
    "fetch_members_failed",
)
_LIMITED = ("ratelimited", "rate_limited", "message_limit_exceeded")
_BAD_TOKEN = (
    "invalid_auth",
    "not_authed",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "not_allowed_token_type",
)
_ANSWERS = {
    "apps.connections.open": "url",
    "auth.test": "user_id",
    "chat.getPermalink": "permalink",
    "chat.postMessage": "ts",
    "chat.update": "ts",
    "conversations.history": "messages",
    "conversations.info": "channel",
    "conversations.members": "members",
    "conversations.replies": "messages",
    "files.getUploadURLExternal": "upload_url",
    "usergroups.users.list": "users",
    "users.info": "user",
}
"""The field that each is called for. An answer without it counts as an outage."""
_WHERE = {
    "bot_token": "the Bot User OAuth Token (xoxb-…) under OAuth & Permissions",
    "app_token": "an App-Level Token (xapp-…) with connections:write, under Basic Information",
    "signing_secret": "the Signing Secret under Basic Information",
}
_FIXES = {
    "not_in_channel": "Invite the bot there with /invite.",
    "channel_not_found": "Check the channel's ID, and invite the bot there with /invite.",
    "is_archived": "Unarchive the channel, or use another.",
}
REINSTALL = "Paste the output of `midwatch slack manifest` under App Manifest, and reinstall the app."


class Refused(PermanentError):
    """`reason` is Slack's own word for it."""

    def __init__(self, code: str, cause: str, fix: str, reason: str) -> None:
        super().__init__(code, cause, fix)
        self.reason = reason


class Api:
    """It does not retry."""

    def __init__(self, config: Config, kind: str | None = None) -> None:
        self.config, self.kind = config, kind or config.settings.adapter.slack_kind
        self.settings: Slack = getattr(config.settings.adapter, self.kind)
        self.key = f"adapter.{self.kind}"
        self._token = self.secret("bot_token")
        self.rejection: MidwatchError | None = None
        """From when Slack refuses the bot token until it next accepts it."""

    def secret(self, name: str) -> str:
        self.config.require("adapter", self.kind, name)
        value: SecretStr | None = getattr(self.settings, name)
        if not value or not (secret := value.get_secret_value().strip()):
            key, fix = ("adapter", self.kind, name), f"Set it to {_WHERE[name]}."
            raise self.config.document.problem("CONFIG_BAD_VALUE", key, "is missing.", fix)
        return secret

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(timeout=_TIMEOUT)

    @cached_property
    def client(self) -> AsyncWebClient:
        return AsyncWebClient(self._token, self.settings.api_url, session=self._session, retry_handlers=[])

    async def aclose(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    async def call(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        """As a form, which every method takes. JSON is not read by all."""
        form = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in arguments.items()
            if value is not None
        }
        token = "app_token" if method.startswith("apps.connections.") else "bot_token"
        headers = {"Authorization": f"Bearer {self.secret(token)}"}
        with self._reaching(method):
            try:
                response = await self.client.api_call(method, data=form, headers=headers)
            except SlackApiError as error:
                failure = self._failure(method, token, error.response)
                if token == "bot_token" and failure.code == "SLACK_BAD_TOKEN":
                    self.rejection = failure
                raise failure from None
            except (AttributeError, UnicodeDecodeError):  # the SDK takes the body for a JSON object
                raise _delay(method, "a body that is not its own", 200, {}) from None
        if (field := _ANSWERS.get(method)) and response.get(field) is None:
            raise _delay(method, f"no {field}", 200, {})
        if token == "bot_token":
            self.rejection = None
        return response

    async def pages(self, method: str, field: str, **arguments: Any) -> AsyncIterator[Any]:
        cursor = None
        while True:
            page = await self.call(method, cursor=cursor, **arguments)
            for each in page.get(field) or ():
                yield each
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    async def upload(self, name: str, data: bytes, title: str, chat: str, thread: str | None) -> str:
        """Returns the file's id."""
        slot = await self.call("files.getUploadURLExternal", filename=name, length=len(data))
        with self._reaching("an upload"):
            async with self._session.post(slot["upload_url"], data=data, proxy=self.client.proxy) as response:
                response.raise_for_status()
        files = [{"id": slot["file_id"], "title": title}]
        await self.call("files.completeUploadExternal", files=files, channel_id=chat, thread_ts=thread)
        return str(slot["file_id"])

    async def download(self, address: str, most: int) -> bytes:
        """A message can name any address as a file's, so the token goes only to Slack's own."""
        headers = {"Authorization": f"Bearer {self._token}"}
        if not address.startswith((_FILE_HOST, f"{URL(self.settings.api_url).origin()}/")):
            raise MidwatchError("SLACK_FILE_UNREADABLE", "It is not kept by Slack.", "Upload the file itself.")
        with self._reaching("a download"):
            request = self._session.get(address, headers=headers, allow_redirects=False, proxy=self.client.proxy)
            async with request as response:
                if response.status == 429 or response.status >= 500:
                    raise _delay("a download", f"HTTP {response.status}", response.status, response.headers)
                if response.status != 200:  # without the scope, Slack redirects to its sign-in page
                    cause = f"Slack answered its download with HTTP {response.status}."
                    raise MidwatchError("SLACK_FILE_UNREADABLE", cause, "Check that the app has files:read.")
                data = bytearray()
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > most:
                        raise too_large(most)
        return bytes(data)

    @contextmanager
    def _reaching(self, what: str) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = f"Slack cannot be reached for {what}: {str(error) or type(error).__name__}."
            raise Unavailable("SLACK_UNAVAILABLE", cause, f"Check the network and {self.key}.api_url.") from None

    def _failure(self, method: str, token: str, response: Any) -> MidwatchError:
        if not isinstance(response, AsyncSlackResponse):
            return _delay(method, "a body that is not JSON", response.status, response.headers)
        data = response.data if isinstance(response.data, dict) else {}
        reason = str(data.get("error") or "")
        if not reason or reason in (*_PASSING, *_LIMITED) or response.status_code >= 429:
            status = 429 if reason in _LIMITED else response.status_code
            return _delay(method, reason or f"HTTP {status}", status, response.headers)
        if reason in _BAD_TOKEN:
            cause = f"Slack does not accept {self.key}.{token}: {reason}."
            return Refused("SLACK_BAD_TOKEN", cause, f"Set it to {_WHERE[token]}.", reason)
        if reason == "missing_scope":
            cause = f"{self.key}.{token} lacks the scope {data.get('needed')}, which {method} needs."
            fix = REINSTALL if token == "bot_token" else f"Set it to {_WHERE[token]}."
            return Refused("SLACK_MISSING_SCOPE", cause, fix, reason)
        fix = _FIXES.get(reason, f"See https://docs.slack.dev/reference/methods/{method}")
        return Refused("SLACK_REFUSED", f"Slack refused {method}: {reason}.", fix, reason)


async def insist(api: Api, method: str, **arguments: Any) -> None:
    """For a courtesy that is not stored, and so has no job to try it again."""
    await retrying(lambda: api.call(method, **arguments), (1, 2, 4, 8))


def too_large(most: int) -> MidwatchError:
    return MidwatchError("SLACK_FILE_UNREADABLE", f"It is over {most // 2**20} MB.", "Send a smaller one.")


def _delay(what: str, why: str, status: int, headers: Mapping[str, str]) -> Unavailable:
    if status != 429:
        return Unavailable("SLACK_UNAVAILABLE", f"Slack answered {what} with {why}.", "Try again shortly.")
    asked = headers.get("Retry-After", "")
    seconds = max(int(asked), 1) if asked.isdecimal() else 30
    return Unavailable("SLACK_RATE_LIMITED", f"Slack limits {what}.", f"Try again in {seconds} s.", seconds)
