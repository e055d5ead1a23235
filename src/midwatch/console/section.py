"""A part of the console: its entry in the navigation, its routes, and the least role that may use them."""

from dataclasses import dataclass, field

from fastapi import APIRouter

from midwatch.console.roles import Role


@dataclass(frozen=True)
class Section:
    path: str
    title: str
    icon: str
    """The id of a symbol in static/icons.svg."""
    role: Role
    group: str = ""
    """Its heading in the navigation. Those with none are always at hand on a phone."""
    key: str = ""
    """`g`, then this, leads to it."""
    router: APIRouter = field(default_factory=APIRouter)
    """Its paths follow `path`."""
