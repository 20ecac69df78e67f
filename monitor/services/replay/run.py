"""A replay from start to end: score, count, find shifts, write."""

import logging
import shutil
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import gettempdir

import msgspec
import polars as pl

from ....errors import MoodwireError
from ....ingest.clock import now_ms
from ....model import Classifier
from ...counts.layout import StoredTopic
from ...read import shapes
from ...read.archive import ArchiveStore
from ...read.grid import Grid
from ...read.reader import Reader
from ...read.spool import Spool
from ...topics.config import Topic
from ...web.document import report_document
from . import report, tables
from .openmetrics import openmetrics_text
from .outputs import replacing

USUAL_BUCKETS = 400
MAX_SERIES_ROWS = 20_000_000

log = logging.getLogger(__name__)


class Replay:
    """An archive, scored and counted. What does not fit in memory goes to nameless files in `scratch`."""

    def __init__(
        self,
        batches: Iterable[pl.DataFrame],
        topics: Sequence[Topic],
        classifier: Classifier,
        about: shapes.About,
        *,
        every_s: int | None = None,
        scratch: Path | None = None,
    ) -> None:
        with writing_to(scratch):
            spool = Spool(batches, topics, classifier, scratch, now_ms=now_ms(), keeps_all=False)
        stored = [StoredTopic(topic.name, topic.query) for topic in topics]
        self._store, self._classifier = ArchiveStore(spool, lambda: stored, classifier, about), classifier
        self._reader, self._every_s = Reader(self._store, classifier), every_s
        timeline = self._store.timeline
        self._grid = Grid(every_s, timeline.timezone) if every_s else timeline.grid(USUAL_BUCKETS)
        if (timeline.end_s - timeline.start_s) / self._grid.every_s * len(topics) > MAX_SERIES_ROWS:
            raise MoodwireError(
                f"the time series would have over {MAX_SERIES_ROWS:,} rows: use a wider --every"
            )

    @cached_property
    def summary(self) -> shapes.Summary:
        """What `summary.json` holds."""
        self._store.snapshot().find_shifts(self._reader.board)
        return self._reader.summary()

    @cached_property
    def posts(self) -> pl.DataFrame:
        """A row for each post and topic that it matches. `file` and `row` say where it came from."""
        return pl.concat(tables.scored_posts(self._store))

    @cached_property
    def series(self) -> pl.DataFrame:
        """A row for each topic and bucket."""
        return tables.time_series(self._store, self._grid, by_language=False)

    @cached_property
    def shifts(self) -> pl.DataFrame:
        """A row for each shift, newest first."""
        return tables.shift_table(self.summary.shifts, self._grid.timezone)

    def write(self, folder: str | Path, *, posts: bool = True, openmetrics: bool = False) -> None:
        """Writes the report, the summary and the tables. They replace older ones all together."""
        out, store, summary = Path(folder), self._store, self.summary
        grid, note = report.chart_grid(store, self._grid, is_asked_for=self._every_s is not None)
        if note:
            log.warning("%s", note)
        frozen = report.freeze(self._reader, store, self._classifier, summary, grid, note)
        by_language = tables.time_series(store, self._grid, by_language=True)
        is_ascii = all(name.isascii() for name in summary.topics)
        with writing_to(out), replacing(out) as create:
            create("summary.json").write(msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
            create("report.html").write(report_document(msgspec.json.encode(frozen).decode()).html.encode())
            tables.write_table(create, "timeseries", lambda: iter([self.series]), is_ascii=is_ascii)
            tables.write_table(
                create, "timeseries_by_language", lambda: iter([by_language]), is_ascii=is_ascii
            )
            if posts:
                tables.write_table(create, "scored_posts", lambda: tables.scored_posts(store), is_ascii=False)
            if openmetrics:
                text = openmetrics_text(store, self._reader.board.shifts(store.snapshot()))
                create("metrics.om").writelines(map(str.encode, text))
        for left in out.glob(".spool-*"):  # Version 0.1 left one, with posts in it, when it was killed.
            shutil.rmtree(left, ignore_errors=True)
        for name, is_new in (("metrics.om", openmetrics), ("scored_posts.csv", posts)):
            if not is_new and (out / name).exists():
                log.warning("%s is from an earlier run", out / name)


@contextmanager
def writing_to(folder: Path | None, *, mode: int = 0o777) -> Generator[None]:
    """Makes the folder, and names it in any error of writing. None is the system's temporary one."""
    try:
        if folder:
            folder.mkdir(mode, parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise MoodwireError(f"cannot write to {folder or gettempdir()}: {error.strerror or error}") from None
