"""Who a bearer token stands for, and what they may do."""

import hashlib
import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass

from midwatch.config.schema import Settings
from midwatch.errors import MidwatchError
from midwatch.gate import people
from midwatch.records import Principal, chat_of
from midwatch.store.keys import LOOP_ROLES, TOKEN_ID, Key, Keys

PLATFORM = "http"
ALERTS_PATH = "/alerts"
LOOP_PATH = "/v2/"
_VISITOR = re.compile(rb"([!-~]+)\.visitor-([0-9a-f]{32})")


@dataclass(frozen=True)
class Caller:
    principal: Principal
    requests_per_minute: int
    key: Key | None = None
    signed_in_to: str | None = None
    """Of a person in a browser: the agent. With neither this nor a key, it is the operator."""

    @property
    def is_approver(self) -> bool:
        return self.principal.approver

    @property
    def allowance(self) -> str:
        """Whose requests it spends. All the visitors of one widget share theirs."""
        return self.key.id if self.key else self.principal.id

    @property
    def prefix(self) -> str:
        """A chat key names conversations in a space of its own, so no name can hit, or give away, another's."""
        if self.signed_in_to:  # a backend's id may be long, and hold a colon
            return f"web:{hashlib.sha256(self.principal.id.encode()).hexdigest()[:20]}:"
        return "" if self.is_approver else f"key:{self.principal.id}:"

    def shown(self, conversation: str) -> str:
        return conversation.removeprefix(self.prefix)

    def check_chats(self) -> None:
        if self.key and self.key.role not in ("chat", "widget"):
            raise self._forbidden("chat", "Use a key whose role is chat.")

    def check_path(self, path: str) -> None:
        """A monitor's key lies in its config, where many can read it."""
        if self.key and self.key.role == "alerts" and path != ALERTS_PATH:
            raise self._forbidden("do anything but send alerts", "Use a key of another role.")
        if self.key and self.key.role == "metrics" and path != "/metrics":
            raise self._forbidden("do anything but read /metrics", "Use a key of another role.")
        if self.key and (self.key.role in LOOP_ROLES) != path.startswith(LOOP_PATH):
            if self.key.role in LOOP_ROLES:
                raise self._forbidden("do anything but use the loop", "Use a key of another role.")
            raise self._forbidden("use the loop", "`midwatch keys create --role user` makes one that may.")

    def check_scrapes(self, agents: Collection[str]) -> None:
        if not (self.is_approver or (self.key and self.key.role == "metrics")):
            fix = "`midwatch keys create prometheus --role metrics` makes one that may."
            raise self._forbidden("read metrics", fix)
        if (bound := self.agent(None)) and set(agents) != {bound}:
            raise self._forbidden("read every agent's metrics", "Use a key that was made without --agent.")

    def check_impersonal(self, what: str = "do anything but chat") -> None:
        """Of what is for programs. A widget's key lies in a page, where anyone can read it."""
        if self.key and self.key.role == "widget":
            raise self._forbidden(what, "Use a key of another role.")

    def check_alerts(self) -> None:
        if self.signed_in_to or (self.key and self.key.role != "alerts"):
            raise self._forbidden("send alerts", "Use a key whose role is alerts.")

    def check_decides(self, what: str = "decide calls") -> None:
        if not self.is_approver:
            raise self._forbidden(what, "Use a key whose role is approver.")

    def check_operates(self, what: str = "act for another person") -> None:
        if self.key or self.signed_in_to:
            raise self._forbidden(what, "Use the operator's token.")

    def check_decides_for(self, agents: Collection[str]) -> None:
        self.check_decides()
        if (bound := self.agent(None)) and set(agents) != {bound}:
            raise self._forbidden("decide for every agent", "Use a key that was made without --agent.")

    def agent(self, wanted: str | None) -> str | None:
        bound = self.signed_in_to or (self.key and self.key.agent)
        if bound and wanted and wanted != bound:
            raise self._forbidden(f"use any agent but {bound}", "Leave out `agent`.")
        return bound or wanted

    def channel(self, name: str) -> str:
        """What to look `name` up by, if it may have answers posted there."""
        if not self.key:
            self.check_operates()
            return name
        for address in self.key.channels:
            if name == address.partition(":")[2]:
                return address
            if address in (name, chat_of(name)):
                return name
        raise self._forbidden(f"post to {name[:80]}", "`midwatch keys create --channel` makes one that may.")

    def _forbidden(self, what: str, fix: str) -> MidwatchError:
        return MidwatchError("FORBIDDEN", f"{'The key ' * bool(self.key)}{self.principal} may not {what}.", fix)


class Callers:
    def __init__(self, token: str, keys: Keys, settings: Settings) -> None:
        self._token, self._keys, self._settings = token.encode(), keys, settings
        named = (name for rule in settings.human.rules for name in (*rule.approvers, *rule.escalate_to))
        self._taken = {name.casefold() for name in (*settings.people, *settings.human.approvers, *named)}
        self.operator = Caller(
            self._principal(TOKEN_ID, "the API token", True), settings.ui.operator_requests_per_minute
        )

    async def identify(self, authorization: bytes) -> Caller:
        """`authorization` is the header of that name."""
        scheme, _, secret = authorization.partition(b" ")
        if scheme.lower() != b"bearer" or not (secret := secret.strip()):
            fix = "Send `Authorization: Bearer` with the token or a key."
            raise MidwatchError("UNAUTHORIZED", "The request has no bearer token.", fix)
        if visiting := _VISITOR.fullmatch(secret):
            return await self._visitor(visiting[1].decode(), visiting[2])
        if caller := await self.holder(secret):
            if caller.key and caller.key.role == "widget":
                fix = "Put it in the widget's data-key, or use a key whose role is chat."
                raise MidwatchError("FORBIDDEN", "A widget's key works only in the widget.", fix)
            return caller
        fix = "`midwatch keys create` makes a new key."
        raise MidwatchError("UNAUTHORIZED", "The bearer token is unknown or revoked.", fix)

    async def holder(self, secret: bytes) -> Caller | None:
        """Of the token, or of a key in force."""
        if hmac.compare_digest(secret, self._token):
            return self.operator
        return self._of(await self._keys.find(secret.decode("latin-1")))

    async def with_key(self, id: str) -> Caller | None:
        return self._of(await self._keys.get(id))

    def signature(self, text: str) -> str:
        """Changes with the operator's token, and gives nothing of it away."""
        return hmac.new(self._token, text.encode(), "sha256").hexdigest()

    async def _visitor(self, secret: str, proof: bytes) -> Caller:
        """Everyone has the key, so a visitor is known by a random number that their browser keeps."""
        key = await self._keys.find(secret)
        if not (key and key.role == "widget"):
            fix = "`midwatch keys create NAME --role widget` makes one. Revoke any other that was in a page."
            raise MidwatchError("UNAUTHORIZED", "The widget's data-key is no widget key in force.", fix)
        id = hashlib.sha256(proof).hexdigest()[:20]
        principal = Principal(PLATFORM, f"{key.id}.{id}", "key", name=f"{key.name} (visitor {id[:6]})")
        return Caller(principal, key.rate(self._settings.ui), key)

    def _of(self, key: Key | None) -> Caller | None:
        if not key:
            return None
        return Caller(self._principal(key.id, key.name, key.role == "approver"), key.rate(self._settings.ui), key)

    def _principal(self, id: str, name: str, approver: bool) -> Principal:
        """`people:` joins by id, and only what may decide: a chat key would get the person's talks and account."""
        if person := approver and people.identify(self._settings.people, PLATFORM, id).person:
            return Principal(PLATFORM, id, "key", person, approver=True)
        shown = f"{name} (key {id})" if name.strip().casefold() in self._taken else name
        return Principal(PLATFORM, id, "key", name=shown, approver=approver)
