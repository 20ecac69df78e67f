"""Training, exporting and measuring models."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import Device, device_option, model_option, option

if TYPE_CHECKING:
    import polars as pl

    from ..training.labelled_file import LabelledFile

_FOLDER = click.Path(file_okay=False, path_type=Path)
_work_option = option(
    "--work", type=_FOLDER, default="moodwire-work", help="Where a recipe keeps its progress."
)
_out_option = option("--out", type=_FOLDER, required=True, help="The folder to write the bundle to.")


def _labelled_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets its argument `path` also as `file`, with the options that say how to read it."""

    @option("--text-field", metavar="NAME", help="The column or key with the text, if unusual.")
    @option("--label-field", metavar="NAME", help="The column or key with the label, if unusual.")
    @option("--target-field", metavar="NAME", help="The column or key that names what a label is about.")
    @option(
        "--label", "meanings", multiple=True, metavar="VALUE=CLASS", help="Such as 4=positive. Repeatable."
    )
    @option("--encoding", metavar="NAME", help="Of a file that is not UTF-8, such as cp1251.")
    @wraps(command)
    def with_file(path: str | None, **settings: Any) -> None:
        from ..training.labelled_file import LabelledFile

        names = ("text_field", "label_field", "target_field", "meanings", "encoding")
        reading = {name: settings.pop(name) for name in names}
        command(file=LabelledFile(path, **reading) if path else None, **settings)

    return with_file


@click.command()
@click.argument("path", metavar="[LABELS]", required=False)
@option("--from", "base", metavar="MODEL", default="default", help="The bundle to adapt to LABELS.")
@option("--recipe", metavar="NAME", default="default", help="A built-in recipe, or a TOML file.")
@option("--data", type=_FOLDER, help="The folder of corpora that the recipe names.")
@option(
    "--network",
    type=click.Choice(["nbow", "rnn-flt", "rnn-tlt", "lstm-flt", "lstm-tlt", "stacked-lstm", "stacked-gru"]),
    help="Train one of the papers' two-class networks on LABELS and --plain, from nothing.",
)
@option("--plain", multiple=True, metavar="LANG=FILE", help="Text to learn word vectors from. Repeatable.")
@option("--dictionary", metavar="FILE", help="Word pairs, one a line, that join two --plain languages.")
@option("--space", type=click.Choice(["mixed", "ridge"]), default="mixed", help="How the two are joined.")
@_work_option
@_out_option
@device_option
@_labelled_file_options
def train(
    file: "LabelledFile | None",
    base: str,
    recipe: str,
    data: Path | None,
    network: str | None,
    plain: tuple[str, ...],
    dictionary: str | None,
    space: str,
    work: Path,
    out: Path,
    device: Device,
) -> None:
    """Adapt a model to a file of your own labels, or train one from a recipe with --data."""
    with train_extra():
        from ..export.folder import check_destination, write_bundle
        from ..model.bundle import read_bundle
        from ..training.adapting import adapt
        from ..training.measures.figures import format_figures

    check_destination(out)
    if network or plain or dictionary:
        if data or not (file and network and plain):
            raise click.UsageError(
                "A paper's network needs a file of labels, --network and --plain, and no --data."
            )
        with train_extra():
            from ..training.papers.own_text import OwnText, train_on_own_text
        text = OwnText(plain, dictionary, space, file.encoding)
        bundle, figures = train_on_own_text(read_bundle(base), _read(file), text, network)
        click.echo(format_figures(figures))
    elif file and not data:
        adapted = adapt(read_bundle(base), _read(file))
        click.echo(
            f"Left out {adapted.repeats:,} repeats and {adapted.unsupported:,} unscored posts.", err=True
        )
        click.echo(format_figures(adapted.figures))
        click.echo(adapted.conclusion, err=True)
        bundle = adapted.bundle
    elif data and not file:
        with train_extra():
            from ..training.recipe import read_recipe
            from ..training.run import TrainingRun
        bundle = TrainingRun.prepare(read_recipe(recipe), data, work, device).train().to_bundle()
    else:
        raise click.UsageError("Give either a file of labels, or --data DIR.")
    write_bundle(bundle, out)
    click.echo(f"Wrote model {bundle.model_id}. Use it with --model {out}", err=True)


@click.command()
@_work_option
@_out_option
def export(work: Path, out: Path) -> None:
    """Write a recipe's trained weights as a bundle, if ONNX Runtime agrees with torch."""
    with train_extra():
        from ..export.folder import write_bundle
        from ..export.weights import Weights

    bundle = Weights.load(work).to_bundle()
    write_bundle(bundle, out)
    click.echo(f"Wrote model {bundle.model_id}. Use it with --model {out}", err=True)


@click.command()
@click.argument("path", metavar="[LABELS]", required=False)
@option("--data", type=_FOLDER, help="A folder of corpora, in place of a file.")
@option("--split", type=click.Choice(["test", "valid"]), default="test", help="Which of the folder's splits.")
@model_option
@device_option
@_labelled_file_options
def evaluate(
    file: "LabelledFile | None", data: Path | None, split: str, model: str | None, device: Device
) -> None:
    """Measure a model, as it is served, on a labelled file or a folder of corpora."""
    from ..model import Classifier
    from ..training.measures.figures import format_figures
    from ..training.measures.suite import measure_folder, measure_posts

    score = Classifier(model, device=device).score_texts
    if file and not data:
        posts = _read(file)
        figures = measure_posts(Path(file.path).name, posts, score(posts["text"], posts["target"]))
    elif data and not file:
        figures = measure_folder(score, data, split)
    else:
        raise click.UsageError("Give either a file of labels, or --data DIR.")
    click.echo(format_figures(figures))


def _read(file: "LabelledFile") -> "pl.DataFrame":
    posts, incomplete = file.read()
    if incomplete:
        click.echo(f"Left out {incomplete:,} rows that lack a text or a label.", err=True)
    return posts


@contextmanager
def train_extra() -> Generator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(f"This needs {error.name}. Install moodwire[train].") from error
