"""A reply's chart as a picture, for a page that cannot draw Vega-Lite."""

from fastapi import APIRouter, Response

from midwatch.api.visit import Visiting
from midwatch.errors import MidwatchError
from midwatch.records import Chart
from midwatch.render.charts import draw

router = APIRouter()


@router.get("/api/chart", include_in_schema=False)
async def chart(visit: Visiting, conversation: str, turn: int, number: int = 1) -> Response:
    if not isinstance(found := await visit.render(conversation, turn, number), Chart):
        raise MidwatchError("NOT_FOUND", "That is a table.", "Its rows are in the reply.")
    return Response((await draw(found)).png, media_type="image/png")
