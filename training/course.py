"""Runs a recipe from corpora to weights: vocabulary, teachers, the LSTM, the language detector."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from ..export.weights import Weights
from ..model.bundle import Manifest
from ..model.labels import LABELS
from ..model.language import EMOJI, language_of
from ..model.networks.lstm import Lstm
from ..model.pieces import Vocabulary
from ..model.runtime import Device
from .calibration import calibrate
from .checkpoints import cached_tensor, settings_key
from .corpora import read_corpora, sample_corpora
from .detector import train_detector
from .encoder import Encoder
from .errors import TrainingError
from .features import input_features, output_features
from .fitting import fit
from .labelling import Labeller
from .lessons import from_labels, from_plain_text, from_teacher, with_retyped
from .negation import negation_lessons
from .recipe import FeatureRecipe, Recipe
from .student import PieceTable, Student
from .vocabulary import WORD_START, choose_pieces, piece_model
from .word_counts import count_words

_MAX_WORDS = 512


@dataclass(frozen=True)
class Course:
    """What takes long is kept in `work` under the settings that made it, and is not done again."""

    recipe: Recipe
    data: Path
    work: Path
    device: str

    @classmethod
    def prepare(cls, recipe: Recipe, data: Path, work: Path, device: Device) -> "Course":
        has_gpu = torch.cuda.is_available()
        if device == "cuda" and not has_gpu:
            raise TrainingError("CUDA was asked for, but torch finds no GPU. Use --device cpu or auto.")
        try:
            work.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TrainingError(
                f"Cannot make {work} ({error.strerror}). Give --work another folder."
            ) from error
        return cls(recipe, data, work, "cuda" if has_gpu and device != "cpu" else "cpu")

    def train(self) -> Weights:
        recipe = self.recipe
        # The quick steps come first, so that a missing corpus is found before the teachers' hours.
        held_out = self._read(recipe.student.calibrate_on)
        spoken = sample_corpora(self.data, recipe.detector, recipe.seed)
        detector, votes = train_detector(spoken, self._pieces["piece"], self._vocabulary, recipe.languages)
        lessons = self._lessons()
        student = self._student(with_retyped(lessons, recipe.seed))
        calibrate(student, held_out, self._vocabulary)
        learned = pl.concat([lessons.select("corpus", "text"), spoken.select("corpus", "text")]).unique()
        manifest = Manifest(
            classes=list(LABELS),
            languages=[*recipe.languages, EMOJI],
            max_words=_MAX_WORDS,
            detector=detector,
            data=dict(learned.group_by("corpus").len().sort("corpus").iter_rows()),
        )
        weights = Weights(manifest, student.network, piece_model(self._pieces), student.table.folded(), votes)
        weights.save(self.work)
        return weights

    def _lessons(self) -> pl.DataFrame:
        recipe = self.recipe.student

        def from_corpus(pattern: str, times: float) -> pl.DataFrame:
            posts = read_corpora(self.data, pattern)
            if pattern in recipe.weak_neutrals:
                return from_labels(posts.filter(pl.col("label") != "neutral"), times)
            return from_labels(posts, times, recipe.prior_weight)

        labelled = [from_corpus(pattern, times) for pattern, times in recipe.labels.items()]
        taught = [from_teacher(each.labelled_posts(), each.recipe.times) for each in self._labellers.values()]
        plain = [
            from_plain_text(self._read([pattern]), times) for pattern, times in recipe.plain_text.items()
        ]
        lessons = pl.concat(labelled + taught + plain)
        return pl.concat([lessons, negation_lessons(lessons, recipe.negation, self.recipe.seed)])

    def _student(self, lessons: pl.DataFrame) -> Student:
        recipe = self.recipe.student
        features = torch.cat([self._features(feature) for feature in recipe.features], dim=1)
        # Every name gets one and the same vector, so that no name can set a score.
        is_name = self._pieces["is_name"].to_numpy()
        rows = np.where(is_name, is_name.argmax(), np.arange(len(is_name)))
        torch.manual_seed(self.recipe.seed)
        projection = nn.Sequential(
            nn.Linear(features.shape[1], recipe.projection_size),
            nn.GELU(),
            nn.Linear(recipe.projection_size, recipe.vector_size),
        )
        network = Lstm(recipe.vector_size, recipe.hidden_size, recipe.dense_size, len(LABELS), recipe.dropout)
        student = Student(PieceTable(features, projection, recipe.vector_size, rows), network).to(self.device)
        checkpoint = self.work / f"student-{settings_key(self.recipe, lessons['text'].to_list())}.pt"
        for _ in fit(student, lessons, self._vocabulary, recipe.schedule, self.recipe.seed, checkpoint):
            pass
        return student

    def _features(self, feature: FeatureRecipe) -> Tensor:
        """Zeros for names, and for pieces that only other languages use."""
        pieces, labeller = self._pieces, self._labellers.get(feature.model)
        words = self._counts.filter(pl.col("lang").is_in(feature.languages or self._languages))["word"]
        wanted = pl.int_range(pl.len()).is_in(np.unique(self._vocabulary.cut(words).ids).tolist())
        if not feature.languages:
            wanted |= pl.col("spelling").str.to_lowercase() != pl.col("piece")
        if feature.layer == "output":
            wanted &= pl.col("piece").str.starts_with(WORD_START)
        rows = pieces.select(wanted & ~pl.col("is_name") & (pl.col("spelling") != "")).to_series()
        spellings = pieces["spelling"].filter(rows)

        def compute() -> Tensor:
            encoder = labeller.teacher if labeller else Encoder(feature.model).to(self.device)
            describe = input_features if feature.layer == "input" else output_features
            return describe(encoder, spellings, feature.size)

        folder = labeller.folder if labeller else self.work
        found = cached_tensor(folder / f"features-{settings_key(feature, spellings.to_list())}.pt", compute)
        features = found.new_zeros(len(pieces), found.shape[1])
        features[rows.to_numpy()] = found
        return features

    def _read(self, patterns: list[str]) -> pl.DataFrame:
        posts = pl.concat(read_corpora(self.data, pattern) for pattern in patterns)
        return posts.filter(pl.col("lang").is_in(self._languages))

    @cached_property
    def _languages(self) -> list[str]:
        return [language_of(tag) for tag in self.recipe.languages]

    @cached_property
    def _labellers(self) -> dict[str, Labeller]:
        return {
            name: Labeller(name, teacher, self.recipe.seed, self.data, self.work, self.device)
            for name, teacher in self.recipe.teachers.items()
        }

    @cached_property
    def _counts(self) -> pl.DataFrame:
        return count_words(self._read(self.recipe.vocabulary.corpora))

    @cached_property
    def _pieces(self) -> pl.DataFrame:
        return choose_pieces(
            self.recipe.vocabulary.tokenizer, self._counts, self.recipe.vocabulary.whole_words
        )

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(piece_model(self._pieces))
