"""Long lists, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query

T = TypeVar("T")

SIZE = 25


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    more: bool


@dataclass(frozen=True)
class Window:
    number: int = 1
    limit = SIZE + 1
    """One more than is shown tells whether there is a next page."""

    @property
    def offset(self) -> int:
        return (self.number - 1) * SIZE

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.limit)

    def page(self, found: Sequence[T]) -> Page[T]:
        """Of what was read with `offset` and `limit`."""
        return Page(found[:SIZE], self.number, len(found) > SIZE)

    def cut(self, everything: Sequence[T]) -> Page[T]:
        return self.page(everything[self.span])


async def _window(page: Annotated[int, Query(ge=1, le=10**6)] = 1) -> Window:
    return Window(page)


Paged = Annotated[Window, Depends(_window)]
