"""The tables and the figure of Abdullin et al., as published and as measured."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sklearn.manifold

from .report import BLUE, GREY, ORANGE, Report, new_figure, spread
from .spaces import BANDS, Pair, TwoLanguages
from .study import SHIPPED, Results
from .word_vectors import WordVectors

_NAMES = {"en": "English", "ru": "Russian", "kk": "Kazakh"}
_SPACES = {"mixed": "pseudo-bilingual", "ridge": "ridge map"}
_WORDS_DRAWN = 400
_PAIRS_DRAWN = 16


@dataclass(frozen=True)
class Row:
    pair: str
    space: str
    percent: int
    """Of the training posts, in the second language."""
    published: tuple[float, ...] = ()
    """Accuracy and ROC AUC in the first language, then in the second."""
    network: str = "stacked-lstm"

    @property
    def name(self) -> str:
        return f"{self.pair}-{self.space}-{self.percent}-{self.network}"


ROWS = (
    Row("en-ru", "mixed", 0, (0.73, 0.80, 0.59, 0.62)),
    Row("en-ru", "mixed", 25, (0.73, 0.81, 0.67, 0.76)),
    Row("en-ru", "mixed", 50, (0.74, 0.81, 0.70, 0.78)),
    Row("en-ru", "ridge", 0, (0.69, 0.74, 0.55, 0.60)),
    Row("en-ru", "ridge", 25, (0.70, 0.77, 0.59, 0.60)),
    Row("en-ru", "ridge", 50, (0.71, 0.77, 0.60, 0.64)),
    Row("en-ru", "mixed", 0, network="stacked-gru"),
    Row("ru-kk", "mixed", 0, (0.71, 0.79, 0.55, 0.58)),
    Row("ru-kk", "mixed", 2, (0.72, 0.80, 0.56, 0.64)),
    Row("ru-kk", "mixed", 5, (0.72, 0.79, 0.58, 0.67)),
    Row("ru-kk", "ridge", 0),
    Row("ru-kk", "mixed", 0, network="stacked-gru"),
)
_QUOTED = {"en-ru": {"SVM of Go et al. (2009), quoted": 0.82, "naive Bayes of Go et al., quoted": 0.83}}


def write_report(report: Report, results: Results, figure: Any) -> Path:
    def listed(measure: str) -> str:
        return ", ".join(f"{name} {results[code][0][measure]:,.0f}" for code, name in _NAMES.items())

    report.text(
        "# Abdullin et al.: paper against ours",
        f"{report.method} It learned from labels in all three languages. "
        "The paper's figures are in brackets.",
        f"Test posts: {listed('test')}. Words of plain text: {listed('words')}.",
    )
    _sentiment_table(report, results, "Table III", "en-ru")
    _sentiment_table(report, results, "Table IV", "ru-kk")
    report.text(
        "## Word translation",
        "The percentage of held-out words with a translation among their nearest words of the second "
        "language. No word of a held-out pair was in the dictionary that made the space. The paper gives no "
        "such figure, and the shipped model has no word list to search.",
    )
    counts, ranks = ("pairs", "words", "candidates"), ("at 1", "at 5", "at 10")
    rows: list[list[str]] = []
    for pair in ("en-ru", "ru-kk"):
        for space, title in _SPACES.items():
            runs = results[f"{pair}-{space}"]
            sizes = [f"{runs[0][count]:,.0f}" for count in counts]
            rows.append([f"{pair}, {title}", *sizes, *(spread(runs, rank) for rank in ranks)])
    report.table(["space", "dictionary pairs", "held-out words", "candidates", *ranks], rows)
    _band_table(report, results)
    report.figure(
        "tsne",
        figure,
        "Figure 3: the pseudo-bilingual space of Russian and Kazakh, by t-SNE. The dots are each language's "
        "commonest words, and lines join the commonest held-out pairs.",
    )
    return report.write()


def _band_table(report: Report, results: Results) -> None:
    report.text(
        "Those words are mostly rare in so little text, and a rare word's vector is poor. Here every fifth "
        "word of the dictionary is held out instead, and the words are grouped by how common they are. "
        "Beside the paper's ridge map is an orthogonal one, which only rotates the vectors."
    )
    methods, ranks = ("ridge", "orthogonal"), ("at 1", "at 10")
    rows = [
        [
            f"{pair}, {band}",
            f"{results[f'{pair}-ridge-{band}'][0]['words']:,.0f}",
            *(spread(results[f"{pair}-{method}-{band}"], rank) for method in methods for rank in ranks),
        ]
        for pair in ("en-ru", "ru-kk")
        for band in BANDS
    ]
    report.table(["words", "held out", *(f"{method} {rank}" for method in methods for rank in ranks)], rows)


def _sentiment_table(report: Report, results: Results, title: str, pair: str) -> None:
    codes = pair.split("-")
    first, second = (_NAMES[code] for code in codes)
    columns = {f"{code} {what}": f"{_NAMES[code]} {what}" for code in codes for what in ("accuracy", "AUC")}
    own = [row for row in ROWS if row.pair == pair]

    def cells(name: str, published: tuple[float, ...] = ()) -> list[str]:
        papers = [f" ({value:.2f})" for value in published] or [""] * len(columns)
        ours = [spread(results[name], column, scale=1, digits=3) for column in columns]
        return [mine + theirs for mine, theirs in zip(ours, papers, strict=True)]

    rows: list[list[str]] = []
    for row in own:
        network = row.network.removeprefix("stacked-").upper()
        rows.append(
            [f"{network}, {_SPACES[row.space]}, {row.percent}% {second}", *cells(row.name, row.published)]
        )
    rows += [[name, f"({value})", "", "", ""] for name, value in _QUOTED.get(pair, {}).items()]
    rows.append([SHIPPED, *cells(f"{pair}-{SHIPPED}")])
    posts = results[own[0].name][0]["posts"]
    report.text(
        f"## {title}: {first} and {second}",
        f"Each network trained on {posts:,.0f} posts: the stated share in {second}, the rest in {first}.",
    )
    report.table(["model", *columns.values()], rows)


def pair_map(languages: TwoLanguages, space: WordVectors, held_out: list[Pair]) -> Any:
    library: Any = sklearn.manifold
    ranked = sorted(
        languages.testable(held_out, space), key=lambda pair: max(space.rows[word] for word in pair)
    )
    commonest = dict(reversed(ranked))
    pairs = [pair for pair in ranked if commonest[pair[0]] == pair[1]][:_PAIRS_DRAWN]
    sides = [
        [word for word in space.words if languages.is_target(word) == side][:_WORDS_DRAWN] for side in (0, 1)
    ]
    words = list(dict.fromkeys(word for group in (*sides, *pairs) for word in group))
    tsne = library.TSNE(perplexity=min(30, len(words) // 3), random_state=0)
    places = dict(zip(words, tsne.fit_transform(space.directions(words)), strict=True))
    figure, [[axes]] = new_figure(10, 7.5)
    for side, colour, name in zip(sides, (BLUE, ORANGE), ("Russian", "Kazakh"), strict=True):
        axes.scatter(
            *zip(*(places[word] for word in side), strict=True), s=8, c=colour, alpha=0.35, label=name
        )
    for pair in pairs:
        axes.plot(*zip(*(places[word] for word in pair), strict=True), "o-", c=GREY, ms=3, mfc="k", mec="k")
        for word, colour, lift in zip(pair, (BLUE, ORANGE), (4, -11), strict=True):
            axes.annotate(word, places[word], (3, lift), textcoords="offset points", color=colour, size=10)
    axes.legend(frameon=False, markerscale=2)
    axes.set_axis_off()
    return figure
