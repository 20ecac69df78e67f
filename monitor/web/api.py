"""The JSON API. It only reads."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response

from ..pipeline.buckets import DAY_S
from ..read import shapes
from ..read.reader import MAX_POINTS, USUAL_POINTS, Reader

Time = Query(ge=0, le=10**10, description="Unix seconds.")


def api_router(view: Reader) -> APIRouter:
    api = APIRouter(prefix="/api")

    @api.get("/summary", response_model=shapes.Summary)
    def summary() -> Response:
        """The books and each topic's totals over the store's lifetime, and the last week's shifts."""
        return _json(view.summary())

    @api.get("/windows", response_model=shapes.Windows)
    def windows() -> Response:
        """The rolling 1m, 5m, 1h and 24h windows of each topic, whole and by language."""
        return _json(view.windows())

    @api.get("/overview", response_model=shapes.Overview)
    def overview() -> Response:
        """All topics at a glance: their windows, their trend over a day, and the last week's shifts."""
        return _json(view.overview())

    @api.get("/series", response_model=shapes.Series)
    def series(
        topic: str,
        start_s: Annotated[int | None, Time] = None,
        end_s: Annotated[int | None, Time] = None,
        every_s: Annotated[int | None, Query(gt=0, le=7 * DAY_S)] = None,
        points: Annotated[
            int, Query(gt=0, le=MAX_POINTS, description="About the most wanted, if every_s is not given.")
        ] = USUAL_POINTS,
    ) -> Response:
        """One topic over time, by default the last 24 hours. The range is cut to what the store holds."""
        return _json(view.series(topic, start_s, end_s, every_s, points))

    @api.get("/examples", response_model=list[shapes.Post])
    def examples(
        topic: str,
        start_s: Annotated[int, Time],
        end_s: Annotated[int, Time],
        limit: Annotated[int, Query(gt=0, le=100)] = 20,
    ) -> Response:
        """A uniform sample of a topic's posts in a range, with the words behind each score."""
        return _json(view.examples(topic, start_s, end_s, limit))

    return api


def _json(answer: object) -> Response:
    return Response(
        msgspec.json.encode(answer), media_type="application/json", headers={"Cache-Control": "no-store"}
    )
