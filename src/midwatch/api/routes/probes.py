"""For a supervisor or a load balancer, which has no token."""

from fastapi import APIRouter, Request, Response

from midwatch.api.openapi import described
from midwatch.api.shapes import Fine, Readiness, answer
from midwatch.api.visit import Service
from midwatch.records import Failure

router = APIRouter()


@router.get("/health", **described({200: Fine}, open=True))
@router.head("/health", include_in_schema=False)
async def health() -> Response:
    """The process answers."""
    return answer(Fine())


@router.get("/ready", **described({200: Readiness, 503: Readiness}, open=True))
@router.head("/ready", include_in_schema=False)
async def ready(request: Request) -> Response:
    """Every channel hears its platform, and the process is not shutting down."""
    service: Service = request.app.state.service
    troubles = [Failure.of(each, service.desk.config.redactor) for each in service.troubles()]
    return answer(Readiness(not troubles, troubles, next(iter(troubles), None)), 503 if troubles else 200)
