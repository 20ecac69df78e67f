"""Figures 4 to 7 of Wang et al. (2015)."""

from typing import Any

import numpy as np
import polars as pl
import sklearn.manifold

from .methods import Trained
from .report import BLUE, GREY, ORANGE, new_figure
from .tuning import activations, commonest_opinions, is_negation, moved_most
from .word_vectors import WordVectors

_WORDS_DRAWN = 20
_COLOURS = {"good": BLUE, "bad": ORANGE, "positive": BLUE, "negative": ORANGE}


def moved_words(before: WordVectors, after: WordVectors) -> Any:
    figure, [[axes]] = new_figure(8, 3.2)
    moved = moved_most(before, after)
    colours = [ORANGE if is_negation(word) else GREY for word in moved]
    axes.bar(range(len(moved)), moved.values(), color=colours)
    axes.set_xticks(
        range(len(moved)), moved, rotation=50, ha="right", rotation_mode="anchor", parse_math=False
    )
    axes.set_ylabel("cosine distance, largest = 1")
    return figure


def polarities(before: WordVectors, after: WordVectors, opinions: pl.DataFrame) -> Any:
    library: Any = sklearn.manifold
    figure, [panels] = new_figure(11, 5.5, columns=2)
    words = commonest_opinions(opinions, before, _WORDS_DRAWN)
    for axes, table, title in zip(panels, (before, after), ("skip-gram", "tuned"), strict=True):
        places = library.MDS(n_init=4, init="random", random_state=0).fit_transform(table.of(words["word"]))
        for (word, label), place in zip(words.select("word", "label").iter_rows(), places, strict=True):
            colour = _COLOURS[label]
            axes.plot(*place, "o", color=colour, markerfacecolor=colour if label == "positive" else "white")
            axes.annotate(word, place, (4, 3), textcoords="offset points", color=colour, size=8)
        axes.set(title=title, xticks=[], yticks=[])
    return figure


def paths(seeds: list[Trained]) -> Any:
    figure, [panels] = new_figure(3.8 * len(seeds), 4, columns=len(seeds))
    for seed, (axes, lstm) in enumerate(zip(panels, seeds, strict=True), 1):
        places = {"": np.zeros(2)}
        for phrase in ("not", "good", "bad", "not good", "not bad"):
            head, _, word = phrase.rpartition(" ")
            places[phrase] = activations(lstm, phrase)["hidden"][-1]
            colour = _COLOURS.get(word, "black")
            arrow = {"arrowstyle": "->", "color": colour, "linestyle": ":" if word == "bad" else "-"}
            axes.annotate("", places[phrase], places[head], arrowprops=arrow)
            axes.annotate(phrase, places[phrase], (4, 4), textcoords="offset points", color=colour)
        reach = float(np.max(list(places.values())))
        edges = np.array([-0.1, 1.25]) * reach
        negative, positive = lstm.network.head.weight.detach().numpy()
        margins = np.stack(np.meshgrid(edges, edges), axis=-1) @ (positive - negative)
        far = np.abs(margins).max()
        axes.contourf(edges, edges, margins, levels=[-far, 0, far], colors=[ORANGE, BLUE], alpha=0.1)
        axes.set(title=f"seed {seed}", xlabel="unit 1", ylabel="unit 2", aspect="equal")
    return figure


def gates(seeds: list[Trained]) -> Any:
    figure, [panels] = new_figure(3.8 * len(seeds) + 0.6, 3.4, columns=len(seeds))
    phrases = ["not", "good", "not good", "bad", "not bad"]
    rows = [(gate, unit) for gate in ("input", "forget", "output") for unit in (0, 1)]
    for seed, (axes, lstm) in enumerate(zip(panels, seeds, strict=True), 1):
        read = [activations(lstm, phrase) for phrase in phrases]
        values = np.array([[each[gate][-1, unit] for each in read] for gate, unit in rows])
        axes.imshow(values, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), value in np.ndenumerate(values):
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", c="w" if value > 0.6 else "k")
        axes.set_xticks(range(len(phrases)), phrases, size=9)
        axes.set_yticks(range(len(rows)), [f"{gate} {unit + 1}" for gate, unit in rows])
        axes.set_title(f"seed {seed}")
    return figure
