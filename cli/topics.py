"""`topics`: tries a query on some files."""

from typing import TYPE_CHECKING

import click

from .options import model_option, option
from .process import start_log
from .reading import read_files, reading_options

if TYPE_CHECKING:
    from ..ingest.files import ReadOptions


@click.command()
@click.argument("query")
@click.argument("files", nargs=-1, required=True)
@option("--limit", type=click.IntRange(0), default=20, help="How many of the matching posts to show.")
@reading_options
@model_option
def topics(query: str, files: tuple[str, ...], limit: int, reading: "ReadOptions", model: str | None) -> None:
    """Show which posts of FILES a QUERY would match."""
    start_log()
    from collections import Counter

    from ..model import Classifier
    from ..monitor.pipeline.match import Pipeline
    from ..monitor.pipeline.tally import counted
    from ..monitor.topics.config import Topic
    from .lines import LINES
    from .progress import by_class

    pipeline = Pipeline(Classifier(model, device="cpu"), [Topic("query", query)])
    source, labels = read_files(files, reading, progress=False), Counter[str]()
    for items in source:
        posts = counted(items, pipeline.matches(items))
        click.echo(LINES["table"](posts.head(max(limit - labels.total(), 0)), False), nl=False)
        labels.update(posts["label"])
    click.echo(f"{labels.total():,} of {source.drops.posts:,} posts match: {by_class(labels)}")
