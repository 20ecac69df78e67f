"""What both papers' experiments share: their corpora, a memory of finished work, and scoring as served."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from ...export.folder import write_bundle
from ...model.bundle import Bundle
from ...model.classifier import Classifier
from ..checkpoints import replacing, settings_key
from ..corpora import fingerprint, read_corpora, shuffled
from ..errors import TrainingError
from ..labelled_file import LabelledFile
from .methods import Method, Trained, train
from .recurrent import Recurrent
from .word_vectors import WordVectors

Margins = Callable[[pl.Series], NDArray[np.floating]]
"""For each text, a number that is above zero if it is judged positive."""
Measures = dict[str, float]
Results = dict[str, list[Measures]]
"""Each row's measures, once a seed."""
SHIPPED = "moodwire's shipped model"

_Kept = TypeVar("_Kept")
_POLARITIES = ("0=negative", "2=neutral", "4=positive")


@dataclass(frozen=True)
class Task:
    """One network to train. `key` stands for the data and the word vectors."""

    name: str
    method: Method
    languages: list[str]
    table: WordVectors
    posts: pl.DataFrame
    choosing: pl.DataFrame
    key: str


@dataclass(frozen=True)
class Study:
    data: Path
    out: Path
    seeds: int
    shipped: Bundle
    sentiment140: str | None = None

    def polar(self, corpus: str) -> pl.DataFrame:
        """A corpus without its neutral posts."""
        return read_corpora(self.data, f"sentiment/{corpus}").filter(pl.col("label") != "neutral")

    def english(self) -> pl.DataFrame:
        """Sentiment140's training tweets, in a fixed random order."""
        if not self.sentiment140:
            return shuffled(self.polar("en/sentiment140.train"), 0)
        posts, _ = LabelledFile(self.sentiment140, meanings=_POLARITIES).read()
        tested = self.polar("en/sentiment140.test").select(fingerprint()).to_series()
        posts = posts.filter(pl.col("label") != "neutral", ~fingerprint().is_in(tested.implode()))
        return shuffled(posts.with_columns(corpus=pl.lit("sentiment140")), 0)

    def file(self, name: str) -> Path:
        if not (self.data / name).is_file():
            raise TrainingError(f"{self.data} has no {name}. Check --data.")
        return self.data / name

    def remembered(self, name: str, settings: object, compute: Callable[[], _Kept]) -> _Kept:
        """Computes once for these settings. It keeps tensors and plain values."""
        path = self.out / "work" / f"{name}-{settings_key(settings)}.pt"
        if not path.exists():
            try:
                with replacing(path) as partial:
                    print(f"Working on {name}", file=sys.stderr)
                    torch.save(compute(), partial)
            except OSError as error:
                raise TrainingError(f"Cannot write {path} ({error.strerror}). Give another --out.") from error
        return torch.load(path)

    def vectors(self, name: str, settings: object, learn: Callable[[], WordVectors]) -> WordVectors:
        def parts() -> tuple[str, torch.Tensor]:
            table = learn()
            return "\n".join(table.words), torch.tensor(table.vectors)

        words, vectors = self.remembered(f"vectors-{name}", settings, parts)
        return WordVectors(words.split("\n"), vectors.numpy())

    def trained(self, task: Task, seed: int) -> Trained:
        def parts() -> dict[str, Any]:
            done = train(task.method, task.table, task.posts, task.choosing, seed)
            tuned = torch.tensor(done.table.vectors) if task.method.schedule.offset_rate else None
            return {"network": done.network.state_dict(), "tuned": tuned, "data": done.data}

        kept = self.remembered(f"{task.name}-seed{seed}", (task.key, task.method), parts)
        network = Recurrent(task.table.vectors.shape[1], task.method.shape).eval()
        network.load_state_dict(kept["network"])
        table = task.table if kept["tuned"] is None else replace(task.table, vectors=kept["tuned"].numpy())
        return Trained(task.method, network, table, kept["data"])

    def measured(self, task: Task, seed: int, measure: Callable[[Margins], Measures]) -> Measures:
        """The measures of the exported bundle, not of torch's network. The first seed's bundle is written."""

        def compute() -> Measures:
            bundle = self.trained(task, seed).to_bundle(self.shipped, task.languages)
            if seed == 1:
                write_bundle(bundle, self.out / "models" / task.name)
            return measure(_served(bundle))

        return self.remembered(f"{task.name}-seed{seed}-measures", (task.key, task.method), compute)

    def shipped_measures(self, key: str, measure: Callable[[Margins], Measures]) -> Measures:
        settings = (key, self.shipped.model_id)
        return self.remembered("shipped-measures", settings, lambda: measure(_served(self.shipped)))


def data_key(*parts: pl.DataFrame) -> str:
    return settings_key([settings_key(column.to_list()) for part in parts for column in part])


def balanced(posts: pl.DataFrame, most: int | None = None) -> pl.DataFrame:
    """As many positive posts as negative, the first of each, and `most` in all."""
    positives = int((posts["label"] == "positive").sum())
    each = min(positives, len(posts) - positives, len(posts) if most is None else most // 2)
    return posts.filter(pl.int_range(pl.len()).over("label") < each)


def split_off(posts: pl.DataFrame, most: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A balanced part of at most a fifth, and the rest without any copy of a post in that part."""
    part = balanced(posts, min(most, len(posts) // 5))
    return part, posts.filter(~fingerprint().is_in(part.select(fingerprint()).to_series().implode()))


def hits(margins: NDArray[np.floating], posts: pl.DataFrame) -> NDArray[np.bool_]:
    return (margins > 0) == (posts["label"] == "positive").to_numpy()


def _served(bundle: Bundle) -> Margins:
    """Neutral is no answer here, and the language detector has no say."""
    any_language = msgspec.structs.replace(bundle.manifest, languages=bundle.manifest.detector.tags)
    classifier = Classifier(replace(bundle, manifest=any_language), device="cpu")

    def margins(texts: pl.Series) -> NDArray[np.floating]:
        negative, positive = classifier.score_texts(texts).select("negative", "positive").to_numpy().T
        return np.nan_to_num((positive - negative) / (positive + negative))

    return margins
