"""For Prometheus."""

from fastapi import APIRouter, Request, Response

from midwatch.api.visit import Service
from midwatch.errors import MidwatchError

router = APIRouter()


@router.get("/metrics", include_in_schema=False)
async def metrics(request: Request) -> Response:
    service: Service = request.app.state.service
    request.user.check_scrapes(service.stations)
    config = service.desk.config
    if not config.settings.telemetry.enabled:
        fix = "Set telemetry.enabled to true. With `exporter: none` beside it, nothing is sent anywhere."
        raise MidwatchError("NOT_FOUND", "There are no metrics, since telemetry is off.", fix)
    from midwatch import telemetry

    return Response(await telemetry.exposition(config), media_type="text/plain; version=0.0.4; charset=utf-8")
