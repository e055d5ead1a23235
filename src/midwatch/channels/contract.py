"""What a chat platform provides. It translates, and holds no rule of the engine or the gate."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from midwatch.channels import markdown
from midwatch.errors import MidwatchError, PermanentError
from midwatch.messages import Image, Record
from midwatch.records import Principal, Table
from midwatch.store.arrivals import Ignored

if TYPE_CHECKING:
    from fastapi import APIRouter

    from midwatch.channels.reception import Reception


class Prose(Record, frozen=True):
    """Markdown, mostly a model's. It may not ping a crowd, or have the platform fetch a link or an image."""

    text: str


class Notice(Record, frozen=True):
    """Our own words around other people's, all to be shown as plain text."""

    text: str
    mentions: tuple[str, ...] = ()
    """Accounts and groups to call on. A platform leaves out those that are not its own."""


class Button(Record, frozen=True):
    label: str
    action: str
    """At most 64 bytes. It goes back to `Reception.press`."""
    style: Literal["go", "stop"] | None = None


class Item(Record, frozen=True):
    """One call on a card."""

    title: str
    detail: str
    """What will run: to be shown whole and exactly, in a fixed-width font."""
    notes: tuple[str, ...]
    buttons: tuple[Button, ...] = ()


class Card(Record, frozen=True):
    """All its text is plain."""

    title: str
    notes: tuple[str, ...]
    items: tuple[Item, ...]
    mentions: tuple[str, ...] = ()
    buttons: tuple[Button, ...] = ()


class File(Record, frozen=True):
    name: str
    data: bytes
    media_type: str
    title: str


Post = Prose | Notice | Card | Table | File


class Sent(Record, frozen=True):
    ref: str
    """Enough to edit or delete the message."""
    thread: str | None = None
    """Its address, if the message began a thread in which the conversation should go on."""


class Form(Record, frozen=True):
    """Asks the presser for a line of text, which goes to `Reception.press` with `action`."""

    title: str
    prompt: str
    action: str
    submit: str


class Place(Record, frozen=True):
    address: str
    audience: str


@dataclass(frozen=True)
class Incoming:
    """A message from someone who is served, in a place that is."""

    place: Place
    by: Principal
    text: str
    addressed: bool = True
    """False for one that the agent only overhears."""
    conversation: str | None = None
    """Left out, the address names it."""
    images: Sequence[Image] = ()
    attachment: str | AsyncIterable[bytes] | None = None
    context: str | None = None


class MessageGone(PermanentError):
    """The message to edit has been deleted."""


class Channel(ABC):
    """One agent's presence on one platform. An address is `platform:chat` or `platform:chat:thread`.

    A method raises `Unavailable` if trying again can help, with `seconds` if the platform says how long to
    wait, and otherwise a `PermanentError`. It does not retry by itself.
    """

    platform: str
    room: int
    """The most characters of Markdown in one message."""
    card_room: int
    """The most characters of all the text on one card."""
    table_rows: int = 20
    """A longer table is posted in part, and whole as a file."""
    trouble: MidwatchError | None = None
    """Why it hears nothing at the moment."""

    @abstractmethod
    async def open(self) -> None:
        """Check the credentials and learn who we are. If the platform is down, the other methods try again."""

    @abstractmethod
    async def aclose(self) -> None: ...

    @abstractmethod
    async def serve(self, reception: "Reception") -> None:
        """Listen until cancelled, reconnecting as needed and keeping `trouble` true.

        Acknowledge a message only once `reception.arrive` has returned.
        """

    @abstractmethod
    async def translate(self, payload: Any, reception: "Reception") -> Incoming | Ignored | None:
        """What an arrival means. `Ignored` if it is not to be served, after saying why where that helps.

        None if it is no message, or has been dealt with. A thumb on a message goes to `reception.rate`.
        """

    @abstractmethod
    async def send(self, address: str, post: Post) -> Sent: ...

    @abstractmethod
    async def edit(self, ref: str, post: Prose | Card) -> None: ...

    @abstractmethod
    async def delete(self, ref: str) -> None:
        """A message that is already gone is no error."""

    @abstractmethod
    async def locate(self, address: str) -> Place:
        """Raises `CHANNEL_NOT_SERVED` for a place in which the agent may not speak."""

    @abstractmethod
    async def identify(self, id: str, address: str) -> Principal:
        """An account with the rights that it has there now. Raises `PERSON_NOT_SERVED` if it has none."""

    @abstractmethod
    def examine(self) -> AsyncIterator[str | MidwatchError]:
        """For `doctor`: what works, and each problem, such as that nobody can approve.

        It changes and posts nothing, and needs no `open`.
        """

    @abstractmethod
    def draft_gaps(self, address: str) -> tuple[float, float]:
        """The least seconds between two updates of live progress: in this chat, and on the whole platform."""

    async def confide(self, id: str, text: str, url: str) -> Sent:
        """Send the account `id` a direct message that ends in `url`, which nothing may fetch for a preview."""
        return await self.send(f"{self.platform}:{id}", Notice(f"{text}\n{url}"))

    async def link(self, address: str) -> str | None:
        """The URL of a thread, where the platform has such a thing."""
        return None

    async def find_thread(self, address: str, word: str) -> Sent | None:
        """The first of our recent messages there that holds `word`, where a message would begin a thread."""
        return None

    def size(self, text: str) -> int:
        """As the platform counts it against `room` and `card_room`."""
        return len(text)

    def split(self, text: str) -> list[Prose]:
        return [Prose(piece) for piece in markdown.split(text, self.room, self.size)]

    def routes(self, reception: "Reception") -> "APIRouter | None":
        """For the main HTTP server. They must carry a proof of their own."""
        return None

    @asynccontextmanager
    async def working(self, address: str, key: str | None) -> AsyncIterator[None]:
        """Held during a turn, to show a sign of life. `key` is that of the arrival that began it."""
        yield
