"""Each network of the papers as settings of the one training loop, and the way from there to a bundle."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl
import torch
from msgspec.structs import replace as changed
from torch import nn

from ...export.weights import Weights
from ...model.bundle import Bundle
from ...model.word_list import Normalisation, WordList
from ..examples import from_labels
from ..recipe import Schedule
from ..stopping import fit_best
from ..student import PieceTable, Student
from .cells import CellName
from .recurrent import Recurrent, Shape
from .traced import TRACED
from .word_vectors import SkipGram, WordVectors

# `from_labels` leaves room for doubt in a label. The papers do not.
_CERTAINTY = 10


class Method(msgspec.Struct, frozen=True):
    shape: Shape
    schedule: Schedule
    normalisation: Normalisation
    skip_gram: SkipGram
    patience: int = 1
    """Training stops after so many epochs without a lower validation loss."""


def _wang(cell: CellName, *, tuned: bool, hidden: int = 60) -> Method:
    schedule = Schedule(
        epochs=3,
        batch_posts=256,
        learning_rate=0.03,
        offset_rate=30.0 if tuned else 0.0,
        weight_decay=0.0,
        optimizer="adam",
    )
    return Method(
        Shape(cell, hidden), schedule, "social", SkipGram(25, window=5, passes=3, hierarchical=True)
    )


def _abdullin(cell: CellName) -> Method:
    shape = Shape(cell, 64, layers=2, dense=True, word_dropout=0.25, input_dropout=0.2, recurrent_dropout=0.2)
    schedule = Schedule(
        epochs=2, batch_posts=128, learning_rate=0.001, offset_rate=0.0, weight_decay=0.0, optimizer="rmsprop"
    )
    return Method(shape, schedule, "letters", SkipGram(64, window=6, passes=5, hierarchical=False))


METHODS = {
    "nbow": _wang("sum", tuned=True, hidden=25),
    "rnn-flt": _wang("elman", tuned=False),
    "rnn-tlt": _wang("elman", tuned=True),
    "lstm-flt": _wang("peephole", tuned=False),
    "lstm-tlt": _wang("peephole", tuned=True),
    "stacked-lstm": _abdullin("lstm"),
    "stacked-gru": _abdullin("gru"),
}


def for_few_posts(method: Method) -> Method:
    """A few thousand posts need smaller batches and more epochs than hundreds of thousands."""
    rate = min(method.schedule.learning_rate, 0.002)
    offset_rate = method.schedule.offset_rate / 8
    schedule = changed(
        method.schedule, epochs=20, batch_posts=32, learning_rate=rate, offset_rate=offset_rate
    )
    return changed(method, schedule=schedule, patience=3)


@dataclass(frozen=True)
class Trained:
    method: Method
    network: Recurrent
    table: WordVectors
    data: dict[str, int]

    def to_bundle(self, base: Bundle, languages: list[str]) -> Bundle:
        """`base` lends its language detector, which then gives `languages` the best head start it has."""
        detector = base.manifest.detector
        tags = [tag for tag in detector.tags if tag in languages]
        priors = [
            0 if tag in tags else prior for tag, prior in zip(detector.tags, detector.priors, strict=True)
        ]
        manifest = changed(
            base.manifest,
            classes=["negative", "positive"],
            languages=tags,
            normalisation=self.method.normalisation,
            network="paper",
            vocabulary="words",
            detector=changed(detector, priors=priors),
            data=self.data,
        )
        vectors, words = self.table.vectors, _lines(self.table)
        return Weights(
            manifest, self.network, base.pieces, vectors, base.language_scores, words, TRACED
        ).to_bundle()


def train(
    method: Method, table: WordVectors, posts: pl.DataFrame, choosing: pl.DataFrame, seed: int
) -> Trained:
    """Stops early, and keeps the epoch that fits `choosing` best."""
    torch.manual_seed(seed)
    count, size = len(table.words), int(table.vectors.shape[1])
    network = Recurrent(size, method.shape)
    student = Student(PieceTable(torch.tensor(table.vectors), nn.Identity(), size, np.arange(count)), network)
    vocabulary = WordList(_lines(table), method.normalisation)
    examples = from_labels(posts.with_columns(lang=pl.lit(None)), times=1.0)
    examples = examples.with_columns(logits=examples["logits"].to_numpy() * _CERTAINTY)
    fit_best(student, examples, choosing, vocabulary, method.schedule, seed, method.patience)
    data = dict(posts.group_by("corpus").len().sort("corpus").iter_rows())
    return Trained(method, network.eval(), replace(table, vectors=student.table.folded()), data)


def _lines(table: WordVectors) -> bytes:
    return "\n".join(table.words).encode()
