"""A replay from start to end: score, count, find shifts, write."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import polars as pl

from ....errors import MoodwireError
from ....ingest.clock import now_ms
from ....model import Classifier
from ...pipeline import tally
from ...pipeline.buckets import HOUR_S, MINUTE_S
from ...pipeline.match import Pipeline
from ...read import series, shapes, stories
from ...read.sentiment import moods
from ...shifts import Shift
from ...topics.config import Topic
from ...web.report import write_report
from .files import write_scored_posts, write_time_series
from .openmetrics import write_openmetrics
from .samples import Fold, pick
from .spool import Spool
from .timeline import Timeline

MAX_SERIES_ROWS = 20_000_000
# A report is one file that a browser must open, so its charts and examples are shared out among the topics.
REPORT_POINTS = 100_000
REPORT_POINTS_A_TOPIC = 2500
REPORT_EXAMPLES = 2000
TREND_POINTS = 90

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReplayOptions:
    out: Path
    topics: Sequence[Topic]
    timezone: str = "UTC"
    every_s: int | None = None
    posts: bool = False
    openmetrics: bool = False


def replay(batches: Iterable[pl.DataFrame], options: ReplayOptions, classifier: Classifier) -> shapes.Summary:
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".spool-", dir=options.out) as folder:
            spool = Spool(Path(folder), lambda: Pipeline(classifier, options.topics), now_ms=now_ms())
            spool.fill(batches)
            return _Replay(spool, options, classifier).write(Path(folder))
    except OSError as error:
        raise MoodwireError(f"cannot write to {options.out}: {error.strerror or error}") from None


class _Replay:
    def __init__(self, spool: Spool, options: ReplayOptions, classifier: Classifier) -> None:
        self._spool, self._options, self._topics, self._classifier = (
            spool,
            options,
            options.topics,
            classifier,
        )
        self._books: Counter[str] = Counter()
        cells = Fold(lambda cells: tally.regroup(cells, pl.col("start_s")))
        for items, matches in spool.parts():
            self._books += tally.books(items)
            cells.add(tally.cells(tally.counted(items, matches), MINUTE_S))
        self._minutes = cells.result()
        self._timeline = Timeline.of(self._minutes, options.timezone)

    def write(self, scratch: Path) -> shapes.Summary:
        options, timeline, out = self._options, self._timeline, self._options.out
        width_s = options.every_s or timeline.width_s()
        if (timeline.end_s - timeline.start_s) / width_s * len(self._topics) > MAX_SERIES_ROWS:
            raise MoodwireError(
                f"the time series would have over {MAX_SERIES_ROWS:,} rows: use a wider --every"
            )
        shifts = self._find_shifts()
        chart_s = max(
            width_s, timeline.width_s(min(REPORT_POINTS_A_TOPIC, REPORT_POINTS // len(self._topics)))
        )
        told, examples = self._tell(shifts, chart_s)
        summary = series.summary(self._books, self._minutes, self._topics, told, self._status())
        summary = replace(summary, unread=self._spool.unread)

        (out / "summary.json").write_bytes(msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
        write_time_series(out, self._minutes, self._topics, timeline, width_s)
        write_report(out / "report.html", self._report(summary, examples, chart_s))
        if options.openmetrics:
            write_openmetrics(out / "metrics.om", self._minutes, shifts, self._topics, timeline)
        if options.posts:
            write_scored_posts(out, self._posts(), self._topics, timeline, scratch)
        for name, is_new in (("metrics.om", options.openmetrics), ("scored_posts.csv", options.posts)):
            if not is_new and (out / name).exists():
                log.warning("%s is from an earlier run", out / name)
        return summary

    def _posts(self) -> Iterable[pl.DataFrame]:
        return (tally.counted(items, matches) for items, matches in self._spool.parts())

    def _find_shifts(self) -> dict[str, list[Shift]]:
        start_s, end_s = self._timeline.start_s, self._timeline.end_s
        minutes = self._minutes.filter(pl.col("start_s").is_between(start_s, end_s, "left"))
        hours = tally.regroup(minutes, pl.col("start_s") // HOUR_S * HOUR_S)
        since_s = {topic.key: start_s for topic in self._topics}
        return stories.shifts_by_topic(hours, minutes, since_s, until_s=end_s, minutes_since_s=start_s)

    def _tell(
        self, shifts: Mapping[str, list[Shift]], chart_s: int
    ) -> tuple[list[shapes.ShiftStory], dict[str, list[tally.Example]]]:
        """The shifts explained, newest first, and each topic's example posts."""
        found = [(topic, shift) for topic in self._topics for shift in shifts.get(topic.key, ())]
        spans = [
            (topic.key, span) for topic, shift in found for span in stories.spans(shift, self._timeline.end_s)
        ]
        posts_a_topic = max(REPORT_EXAMPLES // len(self._topics), 10)
        sampled_s = max(chart_s, self._timeline.width_s(posts_a_topic // 3))
        posts_a_bucket = min(20, max(1, posts_a_topic // max(len(self._timeline.starts_s(sampled_s)), 1)))
        bucket = self._timeline.bucket_start(pl.col("time_ms") // 1000, sampled_s)
        examples, around = pick(self._posts(), bucket, posts_a_bucket, spans)
        told: list[shapes.ShiftStory] = []
        for number, (topic, shift) in enumerate(found):
            during, before = around[2 * number], around[2 * number + 1]
            words, places = stories.explain(topic, shift, during, before)
            told.append(stories.story(topic, shift, words, [during[place] for place in places]))
        return sorted(told, key=lambda story: story.start, reverse=True), examples

    def _status(self) -> shapes.Status:
        """An archive's "now" is its end, so that the same input gives the same summary."""
        start_s, end_s = self._timeline.start_s, self._timeline.end_s
        start, end = shapes.moment(start_s or None), shapes.moment(end_s or None)
        models = [shapes.ModelUse(self._classifier.model_id, shapes.moment(start_s))]
        return shapes.Status(shapes.moment(end_s), False, start, end, end, models, losses=[])

    def _report(
        self, summary: shapes.Summary, examples: Mapping[str, list[tally.Example]], chart_s: int
    ) -> shapes.Report:
        timeline, keys = self._timeline, series.topic_rows(self._minutes)
        trend_s = timeline.width_s(TREND_POINTS)
        trends = series.points(timeline.cells(self._minutes, trend_s), keys, timeline.starts_s(trend_s))
        totals = {key: shapes.Mood(*mood) for key, *mood in moods(self._minutes, keys).iter_rows()}
        cells, starts_s = timeline.cells(self._minutes, chart_s), timeline.starts_s(chart_s)
        shown = [stories.shown(post) for topic in self._topics for post in examples[topic.key]]
        marked = iter(stories.highlighted(shown, self._classifier, orders=1))
        since = summary.status.complete_since
        return shapes.Report(
            summary=summary,
            timezone=timeline.timezone,
            topics=[
                shapes.TopicGlance(t.name, t.query, since, {"all": totals[t.key]}, trends[t.key])
                for t in self._topics
            ],
            series={
                t.name: series.series(t.name, cells.filter(topic=t.key), starts_s, chart_s)
                for t in self._topics
            },
            examples={t.name: list(islice(marked, len(examples[t.key]))) for t in self._topics},
        )
