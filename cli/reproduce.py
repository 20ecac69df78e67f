"""Rerunning the two papers."""

from pathlib import Path

import click

from .options import model_option, option
from .training import train_extra


@click.command()
@click.argument("paper", type=click.Choice(["wang2015", "abdullin"]))
@option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The folder of corpora.",
)
@option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="moodwire-papers",
    help="For the report, the bundles, and the progress that a second run resumes from.",
)
@option("--seeds", type=click.IntRange(min=1), default=3, help="How many times to train each network.")
@option("--sentiment140", metavar="CSV", help="The original training file, in place of the folder's.")
@model_option
def reproduce(
    paper: str, data: Path, out: Path, seeds: int, sentiment140: str | None, model: str | None
) -> None:
    """Rerun a paper's experiments, and write its tables and figures beside the published ones."""
    with train_extra():
        from ..model.bundle import read_bundle
        from ..training.papers import abdullin, wang
        from ..training.papers.study import Study

    study = Study(data, out, seeds, read_bundle(model), sentiment140)
    report = {"wang2015": wang, "abdullin": abdullin}[paper].reproduce(study)
    click.echo(f"Wrote {report}", err=True)
