"""`topics`: tries a query on some files, or lists the topics of a store."""

from typing import TYPE_CHECKING

import click

from .options import model_option, option
from .process import start_log
from .reading import read_files, reading_options
from .servers import connect, redis_option

if TYPE_CHECKING:
    from ..ingest.files import ReadOptions


@click.command()
@click.argument("query", required=False)
@click.argument("files", nargs=-1)
@option("--limit", type=click.IntRange(0), default=20, help="How many of the matching posts to show.")
@redis_option
@reading_options
@model_option
def topics(
    query: str | None,
    files: tuple[str, ...],
    limit: int,
    redis: str,
    reading: "ReadOptions",
    model: str | None,
) -> None:
    """Show which posts of FILES a QUERY would match. With neither, list the topics of the store."""
    start_log()
    if query is None:
        _list_stored(redis)
    elif files:
        _try_query(query, files, limit, reading, model)
    else:
        raise click.UsageError("give the files to try the query on, or no query to list a store's topics")


def _list_stored(redis: str) -> None:
    from ..monitor.counts.reader import StoreReader
    from .progress import printable

    stored = StoreReader(connect(redis)).state().topics
    width = max((len(topic.name) for topic in stored), default=0)
    for topic in stored:
        click.echo(printable(f"{topic.name:{width}}  {topic.origin:4}  {topic.query}"))
    if not stored:
        click.echo("the store has no topics: no worker has counted in it yet", err=True)


def _try_query(
    query: str, files: tuple[str, ...], limit: int, reading: "ReadOptions", model: str | None
) -> None:
    from collections import Counter

    from ..model import Classifier
    from ..monitor.pipeline.match import Pipeline
    from ..monitor.pipeline.tally import counted
    from ..monitor.topics.config import Topic
    from ..monitor.topics.query import target
    from .lines import LINES, Layout
    from .progress import by_class

    topic = Topic("query", query)
    names = [" ".join(term.text for term in phrase.terms) for phrase in target(topic.tree)]
    click.echo(
        f"scoring the attitude to: {', '.join(names)}" if names else "scoring each post's tone", err=True
    )
    pipeline = Pipeline(Classifier(model, device="cpu"), [topic])
    source, labels = read_files(files, reading, progress=False), Counter[str]()
    for items in source:
        posts = counted(items, pipeline.matches(items))
        click.echo(LINES["table"](posts.head(max(limit - labels.total(), 0)), Layout(False, ())), nl=False)
        labels.update(posts["label"])
    click.echo(f"{labels.total():,} of {source.drops.posts:,} posts match: {by_class(labels)}")
