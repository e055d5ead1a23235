"""The console: pages for people, beside the API."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.routing import BaseRoute

    from midwatch.api.callers import Callers
    from midwatch.api.limits import Rates
    from midwatch.api.visit import Service

ROOT = "/console"


def routes(service: "Service", callers: "Callers", rates: "Rates") -> "list[BaseRoute]":
    from midwatch.console.app import build

    return build(service, callers, rates)
