"""`score`: a verdict for every item of some files."""

import os
import sys
from typing import TYPE_CHECKING

import click

from .options import Device, device_option, model_option, option
from .process import start_log
from .reading import read_files, reading_options

if TYPE_CHECKING:
    import polars as pl

    from ..ingest.files import ReadOptions


@click.command()
@click.argument("files", nargs=-1)
@option("--text", help="Score this one text.")
@option("--target", metavar="NAME", help="Score the attitude to this name, where a text mentions it.")
@option(
    "--format",
    "form",
    type=click.Choice(["table", "jsonl", "csv"]),
    help="Default: a table on a terminal, else jsonl.",
)
@option("--explain", is_flag=True, help="Add each word's share in the score.")
@reading_options
@model_option
@device_option
def score(
    files: tuple[str, ...],
    text: str | None,
    target: str | None,
    form: str | None,
    explain: bool,
    reading: "ReadOptions",
    model: str | None,
    device: Device,
) -> None:
    """Score every item of FILES, one line each, in order. - is standard input."""
    if bool(files) == (text is not None):
        raise click.ClickException('give files (or - for standard input), or else --text "..."')
    if files and " " in files[0] and not os.path.lexists(files[0]):
        raise click.ClickException(f"there is no file {files[0]!r}: to score a text, give it with --text")
    start_log()
    from ..ingest.platforms import items_from_records
    from ..model import Classifier
    from ..monitor.pipeline.cores import on_every_core
    from ..monitor.pipeline.score import score_items
    from .lines import LINES, Layout

    classifier = Classifier(model, device=device)
    lines = LINES[form or ("table" if sys.stdout.isatty() else "jsonl")]
    source = read_files(files, reading, progress=not sys.stdout.isatty()) if files else None

    def scored(number: int, items: "pl.DataFrame") -> bytes:
        verdicts = score_items(items, classifier, target=target, explain=explain)
        return lines(verdicts, Layout(number == 0, reading.keep_fields)).encode()

    def write(content: bytes) -> None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()

    on_every_core(scored, source or [items_from_records([{"text": text}])], write)
