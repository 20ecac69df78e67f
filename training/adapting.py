"""Adapts a bundle to a user's own labels."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl
import torch
from torch import nn

from ..export.weights import Weights
from ..model.bundle import Bundle
from ..model.classifier import Classifier
from ..model.pieces import Vocabulary
from ..model.word_list import WordList
from .corpora import fingerprint, shuffled
from .errors import TrainingError
from .lessons import from_labels
from .measures.figures import Figure, label_figures
from .recipe import Schedule
from .stopping import fit_best
from .student import PieceTable, Student

_MIN_POSTS = 50
_HELD_OUT_SHARE = 0.2
_CHOOSING_SHARE = 0.1
_SCHEDULE = Schedule(epochs=8, batch_posts=32, learning_rate=3e-4, offset_rate=100.0, weight_decay=0.0)
_PAPERS_SCHEDULE = msgspec.structs.replace(_SCHEDULE, offset_rate=3.0, optimizer="adam")


@dataclass(frozen=True)
class Adapted:
    bundle: Bundle
    figures: list[Figure]
    """Before and after, on posts that neither trained the model nor chose its epoch."""
    repeats: int
    unsupported: int


def adapt(base: Bundle, posts: pl.DataFrame, seed: int = 0) -> Adapted:
    before = Classifier(base, device="cpu")
    # A copy of a training post among the held-out ones would flatter the result.
    distinct = posts.unique(fingerprint(), keep="first", maintain_order=True)
    answers = before.score_texts(distinct["text"])
    can_be_given = answers["label"].is_not_null() & distinct["label"].is_in(base.manifest.classes)
    usable = shuffled(distinct.with_columns(answers["lang"]).filter(can_be_given), seed)
    if len(usable) < _MIN_POSTS or usable["label"].n_unique() < 2:
        raise TrainingError(
            f"There are {len(usable)} different posts in a supported language, in "
            f"{usable['label'].n_unique()} classes. Label at least {_MIN_POSTS}, in two classes or three."
        )
    cuts = [int(len(usable) * share) for share in (_HELD_OUT_SHARE, _HELD_OUT_SHARE + _CHOOSING_SHARE)]
    held_out, choosing, training = usable[: cuts[0]], usable[cuts[0] : cuts[1]], usable[cuts[1] :]
    bundle = _tuned(base, training, choosing, seed).to_bundle()
    figures = [
        label_figures(test, held_out, classifier.score_texts(held_out["text"])).values()
        for test, classifier in (("before", before), ("after", Classifier(bundle, device="cpu")))
    ]
    paired = [figure for pair in zip(*figures, strict=True) for figure in pair]
    return Adapted(bundle, paired, len(posts) - len(distinct), len(distinct) - len(usable))


def _tuned(base: Bundle, training: pl.DataFrame, choosing: pl.DataFrame, seed: int) -> Weights:
    """The weights after the epoch that fits `choosing` best: the base's own, if none helps."""
    weights = Weights.from_bundle(base)
    vocabulary = WordList(base.words, base.manifest.normalisation) if base.words else Vocabulary(base.pieces)
    # Pieces that share a vector, as all names do, go on sharing it.
    whole_rows = base.vectors.view(f"V{base.vectors.shape[1]}").ravel()
    _, firsts, groups = np.unique(whole_rows, return_index=True, return_inverse=True)
    table = PieceTable(torch.tensor(weights.vectors), nn.Identity(), weights.vectors.shape[1], firsts[groups])
    student = Student(table, weights.network)
    lessons = from_labels(training, times=1.0)
    schedule = _PAPERS_SCHEDULE if base.words else _SCHEDULE
    fit_best(student, lessons, choosing, vocabulary, schedule, seed, patience=schedule.epochs)
    data = base.manifest.data | {"own labels": base.manifest.data.get("own labels", 0) + len(training)}
    return replace(
        weights, manifest=msgspec.structs.replace(base.manifest, data=data), vectors=table.folded()
    )
