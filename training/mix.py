"""Puts together the examples that a recipe asks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from .corpora import read_corpora
from .examples import from_closed_labels, from_labels, from_plain_text, with_retyped
from .made_targets import from_tones, side_by_side
from .negation import negation_examples
from .recipe import StudentRecipe


@dataclass(frozen=True)
class Mix:
    recipe: StudentRecipe
    languages: list[str]
    names: pl.Series
    seed: int
    data: Path

    def labelled(self, labels: Mapping[str, float], prior_weights: Mapping[str, float]) -> pl.DataFrame:
        """The corpora of `labels`, with their own labels. A pattern may have a prior weight of its own."""
        recipe = self.recipe

        def from_corpus(pattern: str, times: float) -> pl.DataFrame:
            posts = read_corpora(self.data, pattern)
            if pattern in recipe.weak_neutrals:
                return from_labels(posts.filter(pl.col("label") != "neutral"), times)
            if pattern in recipe.never_neutral or posts["label"].n_unique() == 1:
                return from_closed_labels(posts, times)
            has_targets = posts["target"].is_not_null().all()
            usual = recipe.targets.prior_weight if has_targets else recipe.prior_weight
            return from_labels(posts, times, prior_weights.get(pattern, usual))

        return pl.concat(from_corpus(pattern, times) for pattern, times in labels.items())

    def with_plain_and_negated(self, *parts: pl.DataFrame) -> pl.DataFrame:
        plain = [
            from_plain_text(read_corpora(self.data, name).filter(pl.col("lang").is_in(self.languages)), times)
            for name, times in self.recipe.plain_text.items()
        ]
        examples = pl.concat([*parts, *plain])
        return pl.concat([examples, negation_examples(examples, self.recipe.negation, self.seed)])

    def with_made(self, examples: pl.DataFrame, *taught_targets: pl.DataFrame) -> pl.DataFrame:
        """Adds made targets, and then retyped posts."""
        shares, with_targets = self.recipe.targets, pl.concat([examples, *taught_targets])
        toned = from_tones(examples, self.names, shares.from_tones, self.seed)
        paired = side_by_side(with_targets, shares.side_by_side, self.seed)
        return with_retyped(pl.concat([with_targets, toned, paired]), self.seed)
