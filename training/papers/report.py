"""A report in Markdown, with its figures beside it."""

import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure

from .study import Measures, Study

BLUE, ORANGE, GREY = "#1f6fb2", "#d9600f", "#9aa0a6"


def new_figure(width: float, height: float, rows: int = 1, columns: int = 1) -> tuple[Any, Any]:
    """A figure of so many inches, and its grid of axes."""
    library: Any = matplotlib.figure
    figure = library.Figure(figsize=(width, height), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def spread(runs: Sequence[Measures], measure: str, *, scale: float = 100, digits: int = 1) -> str:
    """The mean over the runs and, if there are several, their standard deviation."""
    values = [scale * run[measure] for run in runs if measure in run]
    if not values:
        return ""
    mean = f"{statistics.mean(values):.{digits}f}"
    return f"{mean} ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else mean


class Report:
    def __init__(self, study: Study, name: str) -> None:
        self._folder, self._name = study.out, name
        self._blocks: list[str] = []
        seeds = "one seed" if study.seeds == 1 else f"the mean ± standard deviation of {study.seeds} seeds"
        self.method = (
            f"Written by `moodwire reproduce {name}`. Each network's figures are {seeds}, measured on its "
            f"exported bundle. The shipped model is `{study.shipped.model_id}`, made to choose between "
            "negative and positive."
        )

    def text(self, *blocks: str) -> None:
        self._blocks += blocks

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
        self.text("\n".join(f"| {' | '.join(line)} |" for line in lines))

    def figure(self, name: str, figure: Any, caption: str) -> None:
        file = f"{self._name}-{name}.png"
        figure.savefig(self._folder / file, dpi=100)
        self.text(caption, f"![{caption.partition('.')[0]}]({file})")

    def write(self) -> Path:
        path = self._folder / f"{self._name}.md"
        path.write_text("\n\n".join(self._blocks) + "\n", encoding="utf-8")
        return path
