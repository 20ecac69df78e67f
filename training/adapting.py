"""Adapts a bundle to a user's own labels."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl

from ..export.weights import LSTM, Weights
from ..model.bundle import Bundle
from ..model.classifier import Classifier
from ..model.pieces import Vocabulary
from ..model.targets import find_targets
from ..model.word_list import WordList
from ..model.words import split_words
from .corpora import fingerprint, shuffled
from .errors import TrainingError
from .examples import from_labels
from .measures.figures import Figure, gain_figure, label_figures, net_sentiment_figure
from .papers.traced import TRACED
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
    gain: Figure
    repeats: int
    unsupported: int

    @property
    def conclusion(self) -> str:
        gain = self.gain
        if gain.low > 0 or gain.high < 0:
            return f"Accuracy {'rose' if gain.low > 0 else 'fell'} by {abs(100 * gain.value):.1f} points."
        return (
            f"{gain.size:,} held-out posts are too few to tell whether the model got better: the gain in "
            f"accuracy is between {100 * gain.low:+.1f} and {100 * gain.high:+.1f} points."
        )


def adapt(base: Bundle, posts: pl.DataFrame, seed: int = 0) -> Adapted:
    before = Classifier(base, device="cpu")
    # Where the model would answer with the tone, the label teaches the tone.
    is_mentioned = np.diff(find_targets(split_words(posts["text"]), posts["target"]).offsets) > 0
    posts = posts.with_columns(pl.when(pl.Series(is_mentioned & before.knows_targets)).then("target"))
    distinct = posts.filter(pl.struct(fingerprint(), "target").is_first_distinct())
    answers = before.score_texts(distinct["text"])
    can_be_given = answers["label"].is_not_null() & distinct["label"].is_in(base.manifest.classes)
    usable = shuffled(distinct.with_columns(answers["lang"]).filter(can_be_given), seed)
    if len(usable) < _MIN_POSTS or usable["label"].n_unique() < 2:
        raise TrainingError(
            f"There are {len(usable)} different posts in a supported language, in "
            f"{usable['label'].n_unique()} classes. Label at least {_MIN_POSTS}, in two classes or three."
        )
    # A post's labels for several targets stay together: a training post among the held-out would flatter.
    usable = usable.with_row_index().with_columns(
        post=pl.col("index").min().over(fingerprint()).rank("dense")
    )
    share = pl.col("post") / pl.col("post").max()
    held_out = usable.filter(share <= _HELD_OUT_SHARE)
    choosing = usable.filter(share > _HELD_OUT_SHARE, share <= _HELD_OUT_SHARE + _CHOOSING_SHARE)
    bundle = _tuned(
        base, usable.filter(share > _HELD_OUT_SHARE + _CHOOSING_SHARE), choosing, seed
    ).to_bundle()
    old, new = (
        each.score_texts(held_out["text"], held_out["target"])
        for each in (before, Classifier(bundle, device="cpu"))
    )
    figures = [
        [*label_figures(test, held_out, given).values(), net_sentiment_figure(test, held_out, given)]
        for test, given in (("before", old), ("after", new))
    ]
    paired = [figure for pair in zip(*figures, strict=True) for figure in pair]
    gain = gain_figure(held_out, old, new)
    return Adapted(bundle, paired, gain, len(posts) - len(distinct), len(distinct) - len(usable))


def _tuned(base: Bundle, training: pl.DataFrame, choosing: pl.DataFrame, seed: int) -> Weights:
    """The weights after the epoch that fits `choosing` best: the base's own, if none helps."""
    manifest = base.manifest
    is_paper = manifest.network == "paper"
    weights = Weights.from_bundle(base, TRACED if is_paper else LSTM)
    vocabulary = (
        WordList(base.words, manifest.normalisation, manifest.format)
        if manifest.vocabulary == "words"
        else Vocabulary(base.pieces, manifest.format)
    )
    table = PieceTable.of_vectors(weights.vectors)
    student = Student(table, weights.network)
    examples = from_labels(training, times=1.0)
    schedule = _PAPERS_SCHEDULE if is_paper else _SCHEDULE
    fit_best(student, examples, choosing, vocabulary, schedule, seed, patience=schedule.epochs)
    data = base.manifest.data | {"own labels": base.manifest.data.get("own labels", 0) + len(training)}
    return replace(
        weights, manifest=msgspec.structs.replace(base.manifest, data=data), vectors=table.folded()
    )
