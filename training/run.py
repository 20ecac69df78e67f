"""Runs a recipe from corpora to weights: vocabulary, teachers, the LSTM, the language detector."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from ..export.weights import Weights
from ..model.bundle import Manifest, read_bundle
from ..model.labels import LABELS
from ..model.language import EMOJI, language_of
from ..model.lstm import Lstm
from ..model.pieces import Vocabulary
from ..model.runtime import Device
from ..model.words import UNSPACED, spans
from .calibration import calibrate
from .checkpoints import cached_tensor, settings_key
from .committee import Committee
from .corpora import read_corpora, sample_corpora
from .detector import train_detector
from .encoder import Encoder
from .errors import TrainingError
from .examples import from_closed_labels, from_teacher
from .features import input_features, output_features
from .fitting import fit
from .labelling import Labeller
from .made_targets import from_teacher_targets
from .mix import Mix
from .recipe import FeatureRecipe, Recipe, RefineRecipe, Schedule
from .student import PieceTable, Student
from .vocabulary import EMOJI_SIGN, WORD_START, choose_pieces, piece_model
from .word_counts import count_words

_MAX_WORDS = 512
# Encoding pieces is slow, and one that millions of posts hardly use is as rare in new ones.
_MIN_USES_TO_READ = 4


@dataclass(frozen=True)
class TrainingRun:
    """What takes long is kept in `work` under the settings that made it, and is not done again."""

    recipe: Recipe
    data: Path
    work: Path
    device: str

    @classmethod
    def prepare(cls, recipe: Recipe, data: Path, work: Path, device: Device) -> "TrainingRun":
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
        weights = self._distilled()
        if recipe.refine is not msgspec.UNSET:
            weights = self._refined(weights, recipe.refine)
        scored = [tag for tag in weights.manifest.languages if tag not in recipe.withheld]
        weights = replace(weights, manifest=msgspec.structs.replace(weights.manifest, languages=scored))
        weights.save(self.work)
        return weights

    def _distilled(self) -> Weights:
        recipe = self.recipe
        # The quick steps come first, so that a missing corpus is found before the teachers' hours.
        held_out = self._read(recipe.student.calibrate_on)
        for folder in () if recipe.refine is msgspec.UNSET else recipe.refine.bundles:
            read_bundle(self.data / folder)
        spoken = sample_corpora(self.data, recipe.detector, recipe.seed)
        detector, scores = train_detector(spoken, self._pieces, self._vocabulary, recipe.languages)
        mix, share = self._mix, recipe.student.targets.from_teachers
        labelled = mix.labelled(recipe.student.labels, {})
        taught = [(each.labelled_posts(), each.recipe.times) for each in self._labellers.values()]
        examples = mix.with_plain_and_negated(labelled, *(from_teacher(*each) for each in taught))
        targets = [from_teacher_targets(posts, mix.names, share, recipe.seed) for posts, _ in taught]
        student, network = self._student(mix.with_made(examples, *targets))
        calibrate(student, network, held_out, self._vocabulary)
        manifest = Manifest(
            network="target",
            classes=list(LABELS),
            languages=[*recipe.languages, EMOJI],
            max_words=_MAX_WORDS,
            detector=detector,
            data=_texts_by_corpus(examples, spoken),
        )
        return Weights(manifest, network, piece_model(self._pieces), student.table.folded(), scores)

    def _refined(self, weights: Weights, refine: RefineRecipe) -> Weights:
        recipe, mix = self.recipe.student, self._mix
        labelled = mix.labelled(recipe.labels | refine.labels, refine.prior_weights)
        is_lesson = pl.col("target").is_null() & ~pl.col("corpus").str.starts_with("written")
        lessons = labelled.filter(is_lesson)
        committee = Committee(refine, weights.to_bundle(), lessons, mix.names, mix.seed, self.data, self.work)
        taught, varied = committee.examples()
        share = pl.when(is_lesson).then(refine.label_share).otherwise(1.0)
        examples = mix.with_plain_and_negated(labelled.with_columns(pl.col("times") * share), taught)
        network = Lstm.from_state(weights.network.state_dict())
        student = Student(PieceTable.of_vectors(weights.vectors), network).to(self.device)
        self._fit(student, pl.concat([mix.with_made(examples), varied]), refine.schedule, self.recipe)
        calibrate(student, network, self._read(recipe.calibrate_on), self._vocabulary)
        before = weights.manifest.data
        data = {name: max(rows, before.get(name, 0)) for name, rows in _texts_by_corpus(examples).items()}
        manifest = msgspec.structs.replace(weights.manifest, data=dict(sorted((before | data).items())))
        return replace(weights, manifest=manifest, network=network, vectors=student.table.folded())

    def _student(self, examples: pl.DataFrame) -> tuple[Student, Lstm]:
        recipe = self.recipe.student
        features = torch.cat([self._features(feature) for feature in recipe.features], dim=1)
        torch.manual_seed(self.recipe.seed)
        projection = nn.Sequential(
            nn.Linear(features.shape[1], recipe.projection_size),
            nn.GELU(),
            nn.Linear(recipe.projection_size, recipe.vector_size),
        )
        network = Lstm(
            recipe.vector_size,
            recipe.hidden_size,
            recipe.dense_size,
            len(LABELS),
            recipe.dropout,
            targets=True,
        )
        network.share_forward_layer()
        is_listed = pl.col("piece").is_in([WORD_START + name for name in recipe.more_names.split()])
        rows = self._pieces.select(pl.when(is_listed).then(pl.col("is_name").arg_max()).otherwise("row"))
        rows = rows.to_series().to_numpy(writable=True)
        student = Student(PieceTable(features, projection, recipe.vector_size, rows), network).to(self.device)
        unrefined = msgspec.structs.replace(self.recipe, refine=msgspec.UNSET)
        self._fit(
            student, examples, recipe.schedule, msgspec.structs.replace(unrefined, finish=msgspec.UNSET)
        )
        if (finish := self.recipe.finish) is not msgspec.UNSET:
            written = (
                pl.when(pl.col("corpus").str.starts_with("written/")).then(finish.written).otherwise(1.0)
            )
            targets = pl.when(pl.col("target").is_not_null()).then(finish.targets).otherwise(1.0)
            more = [
                from_closed_labels(read_corpora(self.data, name), times)
                for name, times in finish.labels.items()
            ]
            examples = pl.concat([examples.with_columns(pl.col("times") * written * targets), *more])
            self._fit(student, examples, finish.schedule, unrefined)
        return student, network

    def _fit(self, student: Student, examples: pl.DataFrame, schedule: Schedule, made_by: Recipe) -> None:
        checkpoint = self.work / f"student-{settings_key(made_by, examples['text'].to_list())}.pt"
        for _ in fit(student, examples, self._vocabulary, schedule, self.recipe.seed, checkpoint):
            pass

    def _features(self, feature: FeatureRecipe) -> Tensor:
        """Zeros for names and for pieces that only other languages use. Only words in use are read whole."""
        pieces, labeller = self._pieces, self._labellers.get(feature.model)
        counts = self._counts.filter(pl.col("lang").is_in(feature.languages or self._languages))
        cut = self._vocabulary.cut(counts["word"])
        used = cut.ids[spans(cut.starts, cut.counts)]
        uses = pl.lit(pl.Series(np.bincount(used, np.repeat(counts["uses"], cut.counts), len(pieces))))
        piece = pl.col("piece")
        if feature.layer == "output":
            wanted = (uses >= _MIN_USES_TO_READ) & piece.str.starts_with(WORD_START)
        else:
            wanted = uses > 0
        if not feature.languages:  # The counts are of single letters where there are no spaces.
            wanted |= piece.str.contains(f"^{UNSPACED}|{EMOJI_SIGN}")
            wanted |= (pl.col("spelling").str.to_lowercase() != piece) & piece.str.starts_with(WORD_START)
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
    def _mix(self) -> Mix:
        names = self._counts.filter("is_name")["word"]
        return Mix(self.recipe.student, self._languages, names, self.recipe.seed, self.data)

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


def _texts_by_corpus(*parts: pl.DataFrame) -> dict[str, int]:
    texts = pl.concat(part.select("corpus", "text") for part in parts).unique()
    return dict(texts.group_by("corpus").len().sort("corpus").iter_rows())
