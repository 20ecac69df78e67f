"""The JSON API. docs/api.md explains it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Annotated, Literal, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import anyio
import msgspec
from anyio.to_thread import run_sync
from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse

from ..pipeline.buckets import DAY_S
from ..read import shapes
from ..read.questions import BadQuestion, Question
from ..read.reader import USUAL_POINTS, Reader
from ..read.series import MAX_POINTS
from ..read.spreadsheets import csv_chunks
from .access import Access

# Questions that read posts wait their turn in so many threads, so that counting and /metrics keep a core.
QUESTIONS_AT_ONCE = 2

Result = TypeVar("Result")
Label = Literal["negative", "neutral", "positive"]
Time = Annotated[int | None, Query(ge=0, le=10**10, description="Unix seconds.")]
Copies = Annotated[Literal["all", "once"], Query(description="`once` leaves out reposts and copies.")]
Limit = Annotated[int, Query(gt=0, le=100)]

_KEY = "^[0-9a-f]{16}$"
_NO_STORE = {"Cache-Control": "no-store"}


def _zone(timezone: Annotated[str | None, Query(description="Such as Asia/Almaty.")] = None) -> str | None:
    try:
        return timezone and ZoneInfo(timezone).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadQuestion("timezone must be a name such as Asia/Almaty or UTC") from None


Zone = Annotated[str | None, Depends(_zone)]


def api_router(reader: Reader, access: Access) -> APIRouter:
    api, turns = APIRouter(prefix="/api"), _Turns()
    api.include_router(_counts_router(reader, access))
    api.include_router(_posts_router(reader, turns))
    api.include_router(_writing_router(reader), dependencies=[Depends(access.check_writing)])
    return api


class _Turns:
    def __init__(self) -> None:
        self._limiter = anyio.CapacityLimiter(QUESTIONS_AT_ONCE)

    async def run(
        self, request: Request, work: Callable[[Event], Result], cancel: Event | None = None
    ) -> Result:
        """Runs `work` in its turn, and sets the event that it is given if the client hangs up."""
        cancel = cancel or Event()

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            cancel.set()

        def unless_cancelled() -> Result:
            if cancel.is_set():  # While it waited.
                raise HTTPException(499)
            return work(cancel)

        watching = asyncio.create_task(watch())
        try:
            return await run_sync(unless_cancelled, limiter=self._limiter)
        except Exception:
            if cancel.is_set():
                raise HTTPException(499, "the question was cancelled") from None
            raise
        finally:
            watching.cancel()

    async def stream(
        self, request: Request, chunks: Callable[[Event], Iterator[bytes]], name: str
    ) -> Response:
        """A CSV download. Its first chunk is made before the headers go, so that an error has its status."""
        cancel = Event()
        rest = await self.run(request, chunks, cancel)
        first = await self.run(request, lambda _: next(rest), cancel)

        async def body() -> AsyncIterator[bytes]:
            try:
                yield first
                while (chunk := await run_sync(next, rest, None, limiter=self._limiter)) is not None:
                    yield chunk
            finally:
                cancel.set()

        headers = _NO_STORE | {"Content-Disposition": f'attachment; filename="{name}"'}
        return StreamingResponse(body(), media_type="text/csv; charset=utf-8", headers=headers)


def _counts_router(reader: Reader, access: Access) -> APIRouter:
    api = APIRouter()

    @api.get("/summary", response_model=shapes.Summary)
    def summary() -> Response:
        """The books and each topic's totals over the store's lifetime, and the last week's shifts."""
        return _json(reader.summary())

    @api.get("/windows", response_model=shapes.Windows)
    def windows() -> Response:
        """The rolling 1m, 5m, 1h and 24h windows of each topic, whole and by language."""
        return _json(reader.windows())

    @api.get("/overview", response_model=shapes.Overview)
    def overview() -> Response:
        """All topics at a glance: their windows, their trend over a day, and the last week's shifts."""
        return _json(reader.overview())

    @api.get("/table", response_model=shapes.TopicTable)
    def table(request: Request, window: Literal["1m", "5m", "1h", "24h", "all"] = "1h") -> Response:
        """One window of every topic, the status and the main shifts: small enough to poll."""
        found = reader.table("24h" if window == "all" else window)
        may_write, has_history = access.may_write(request), found.about.searchable
        needs_token = has_history and not may_write and access.token is not None
        about = replace(found.about, writable=has_history and may_write, needs_token=needs_token)
        return _json(replace(found, about=about))

    @api.get("/topics", response_model=list[shapes.TopicGlance])
    def topics(name: Annotated[tuple[str, ...], Query(max_length=100)] = ()) -> Response:
        """The named topics with their trends, or with no name all topics without."""
        return _json(reader.topics(name, trends=bool(name)))

    @api.get("/shifts", response_model=list[shapes.ExplainedShift])
    def shifts(
        topic: str | None = None, start_s: Time = None, end_s: Time = None, floods: bool = False
    ) -> Response:
        """The shifts of one topic or of all, newest first. `floods` adds bursts that are only copies."""
        return _json(reader.shifts(topic, start_s, end_s, floods=floods))

    @api.get("/series", response_model=shapes.Series)
    def series(
        topic: str,
        timezone: Zone,
        start_s: Time = None,
        end_s: Time = None,
        every_s: Annotated[int | None, Query(gt=0, le=7 * DAY_S)] = None,
        points: Annotated[
            int, Query(gt=0, le=MAX_POINTS, description="About the most wanted, if every_s is not given.")
        ] = USUAL_POINTS,
        copies: Copies = "all",
    ) -> Response:
        """One topic over time, by default the last 24 hours. Time that was not counted has no buckets."""
        return _json(
            reader.series(topic, start_s, end_s, every_s, points, once=copies == "once", timezone=timezone)
        )

    @api.get("/figures", response_model=shapes.RangeFigures)
    def figures(topic: str, start_s: Time = None, end_s: Time = None, copies: Copies = "all") -> Response:
        """A topic's figures for a range, and for the period of the same length before it."""
        return _json(reader.figures(topic, start_s, end_s, once=copies == "once"))

    return api


def _posts_router(reader: Reader, turns: _Turns) -> APIRouter:
    api = APIRouter()

    def selection(
        topic: str | None = None,
        q: Annotated[str | None, Query(description="A query. With `topic`, it searches that topic.")] = None,
        start_s: Time = None,
        end_s: Time = None,
        label: Label | Literal["unscored"] | None = None,
        lang: str | None = None,
        source: str | None = None,
        author: str | None = None,
        field: Annotated[str | None, Query(pattern=":", description="A kept field, as NAME:VALUE.")] = None,
        link: str | None = None,
        copy_of: Annotated[str | None, Query(pattern=_KEY, description="A post's `copy_key`.")] = None,
        reposts: bool = True,
        copies: Copies = "all",
    ) -> Question:
        if start_s is not None and end_s is not None and start_s >= end_s:
            raise BadQuestion("the range must start before it ends")
        return reader.question(
            topic,
            q,
            start_s=start_s,
            end_s=end_s,
            label=label,
            lang=lang,
            source=source,
            author=author,
            field=field and tuple(field.split(":", 1)),
            link=link,
            copy_of=copy_of and int(copy_of, 16),
            reposts=reposts,
            once=copies == "once",
        )

    @api.get("/posts", response_model=shapes.PostPage)
    async def posts(
        request: Request,
        question: Annotated[Question, Depends(selection)],
        sort: shapes.Sort = "-time",
        limit: Limit = 20,
        cursor: str | None = None,
    ) -> Response:
        """A page of the selected posts, with the words behind each score."""
        return _json(
            await turns.run(request, lambda cancel: reader.posts(question, cancel, sort, limit, cursor))
        )

    @api.get("/posts.csv", response_class=StreamingResponse)
    async def export(
        request: Request, question: Annotated[Question, Depends(selection)], timezone: Zone
    ) -> Response:
        """All the selected posts, never a sample."""
        return await turns.stream(
            request, lambda cancel: csv_chunks(reader.export(question, cancel, timezone)), "posts.csv"
        )

    @api.get("/examples", response_model=list[shapes.Post])
    async def examples(
        request: Request,
        topic: str,
        start_s: Annotated[int, Query(ge=0, le=10**10)],
        end_s: Annotated[int, Query(ge=0, le=10**10)],
        limit: Limit = 20,
    ) -> Response:
        """A uniform sample of a topic's posts in a range, with the words behind each score."""
        return _json(
            await turns.run(request, lambda cancel: reader.examples(topic, start_s, end_s, limit, cancel))
        )

    @api.get("/breakdown", response_model=shapes.Breakdown)
    async def breakdown(request: Request, question: Annotated[Question, Depends(selection)]) -> Response:
        """The selected posts' phrases, hashtags, links, authors and most copied texts."""
        return _json(await turns.run(request, lambda cancel: reader.breakdown(question, cancel)))

    @api.get("/preview", response_model=shapes.Preview)
    async def preview(request: Request, question: Annotated[Question, Depends(selection)]) -> Response:
        """The volume, the sentiment and some posts of a query, before it is made a topic."""
        return _json(await turns.run(request, lambda cancel: reader.preview(question, cancel)))

    @api.get("/compare", response_model=shapes.Comparison)
    async def compare(
        request: Request,
        topic: Annotated[list[str], Query(min_length=1, max_length=20)],
        timezone: Zone,
        start_s: Time = None,
        end_s: Time = None,
        field: Annotated[
            str | None, Query(description="A kept field, `lang` or `source`, to split by.")
        ] = None,
        copies: Copies = "all",
    ) -> Response:
        """Topics side by side: share of voice, sentiment, worst day and top complaints."""
        compared = partial(
            reader.compare, topic, start_s, end_s, field=field, once=copies == "once", timezone=timezone
        )
        return _json(await turns.run(request, compared))

    @api.get("/check", response_model=shapes.TopicCheck)
    async def check(
        request: Request,
        topic: str,
        start_s: Time = None,
        end_s: Time = None,
        limit: Annotated[int, Query(ge=0, le=100)] = 20,
    ) -> Response:
        """Random posts to label, and the net sentiment that the labels so far give."""

        def checked(cancel: Event) -> shapes.TopicCheck:
            return reader.check(reader.question(topic, None, start_s=start_s, end_s=end_s), limit, cancel)

        return _json(await turns.run(request, checked))

    @api.get("/labels.csv", response_class=StreamingResponse)
    async def labels(request: Request) -> Response:
        """People's labels, as a file for `moodwire train --from`."""
        return await turns.stream(request, lambda _: csv_chunks([reader.labels()]), "labels.csv")

    return api


def _writing_router(reader: Reader) -> APIRouter:
    api = APIRouter()

    @api.put("/topics/{name:path}", response_model=shapes.TopicDefinition)
    def put_topic(name: str, query: Annotated[str, Body(embed=True)]) -> Response:
        """Makes or changes a topic. Its past is then counted from the kept posts."""
        return _json(reader.put_topic(name, query))

    @api.delete("/topics/{name:path}", status_code=204)
    def delete_topic(name: str) -> None:
        reader.delete_topic(name)

    @api.post("/labels", status_code=204)
    def put_label(
        topic: Annotated[str, Body()],
        key: Annotated[str, Body(pattern=_KEY, description="The post's `key`.")],
        label: Annotated[Label | None, Body(description="Null undoes.")] = None,
        time_s: Annotated[
            float | None,
            Body(ge=-(10**11), le=10**10, description="The post's time: it is then found sooner."),
        ] = None,
        random: Annotated[bool, Body(description="The post came from /api/check.")] = False,
    ) -> None:
        """A person's label for a post and a topic, which is counted in the place of the model's."""
        reader.put_label(topic, int(key, 16), None if time_s is None else int(time_s), label, random=random)

    return api


def _json(answer: object) -> Response:
    return Response(msgspec.json.encode(answer), media_type="application/json", headers=_NO_STORE)
