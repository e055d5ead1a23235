"""Puts the routes behind the guard."""

from functools import cache

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute

from midwatch.api import mubit, openapi
from midwatch.api.browsers import Browsers
from midwatch.api.callers import Callers
from midwatch.api.failures import refusal
from midwatch.api.guard import Cors, Guard
from midwatch.api.limits import Rates
from midwatch.api.routes import (
    account,
    alerts,
    charts,
    chat,
    conversations,
    decisions,
    links,
    metrics,
    probes,
    project,
    sessions,
    trigger,
)
from midwatch.api.shapes import answer
from midwatch.api.visit import Pages, Service
from midwatch.store.keys import Keys


def build(service: Service, token: str, pages: Pages) -> FastAPI:
    desk = service.desk
    ui, redactor = desk.config.settings.ui, desk.config.redactor
    app = FastAPI(
        openapi_url=None,  # which also leaves out the pages that load from a CDN
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"logs": False},  # they would hold a request's body, unredacted
    )
    app.state.service = service
    open = _open_routes(service)
    guarded = (chat, trigger, alerts, conversations, charts, decisions, account, sessions, project, metrics)
    for router in (*(it.router for it in guarded), open):
        app.include_router(router)
    app.mount("/v2", mubit.router)
    document = cache(lambda: openapi.document(app))

    @app.get("/openapi.json", include_in_schema=False)
    def describe() -> Response:
        return answer(document())

    @app.exception_handler(HTTPException)
    @app.exception_handler(RequestValidationError)
    async def refuse(request: Request, error: Exception) -> Response:
        return refusal(error, redactor, request.scope["path"])

    callers = Callers(token, Keys(desk.store.database), desk.config.settings)
    browsers, personal, rates = Browsers(service.stations), _personal_routes(), Rates(desk)
    guarded_apart = pages(service, callers, rates)
    app.router.routes.extend(guarded_apart)
    app.add_middleware(
        Guard, callers, rates, [*open.routes, *guarded_apart], browsers, personal, ui.max_body_bytes, redactor
    )
    if ui.cors_origins:
        app.add_middleware(Cors, ui.cors_origins, bool(browsers.desks))
    return app


def _personal_routes() -> list[BaseRoute]:
    own = [it for it in decisions.router.routes if getattr(it, "path", "").startswith("/api/approvals")]
    return [*(route for it in (chat, conversations, charts, account) for route in it.router.routes), *own]


def _open_routes(service: Service) -> APIRouter:
    """Those that take no bearer token. Where agents share a channel's path, the plain one is the first's."""
    open = APIRouter()
    open.include_router(probes.router)
    open.add_api_route("/v2/core/health", probes.health, include_in_schema=False)
    if any(station.agent.desk.linking.accounts.backend for station in service.stations.values()):
        open.include_router(links.router, include_in_schema=False)
    for name, station in service.stations.items():
        for reception in station.receptions.values():
            if routes := reception.channel.routes(reception):
                open.include_router(routes, include_in_schema=False)
                open.include_router(routes, prefix=f"/agents/{name}", include_in_schema=False)
    return open
