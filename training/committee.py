"""A recipe's last step: the trained LSTM learns from a committee of which it is a member.

The others are an n-gram model of each language and any earlier bundles. They are all so cheap that they can
label millions of variations, where a transformer labels thousands of posts.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from ..model.bundle import Bundle
from ..model.classifier import Classifier
from ..model.labels import LABELS
from ..model.pieces import Vocabulary
from .checkpoints import cached_tensor, settings_key
from .corpora import sample_corpora
from .examples import from_teacher
from .made_targets import with_some_target
from .ngrams import NgramModel
from .recipe import RefineRecipe
from .variations import BLANK, variations

_VARIATIONS = "variations"
# The tone's say in the attitude to a post's only name. On tweets the mean of the two beats either.
_TONE_SHARE = 0.5


@dataclass(frozen=True)
class Committee:
    recipe: RefineRecipe
    own: Bundle
    lessons: pl.DataFrame
    """The examples that the n-gram models learn from."""
    names: pl.Series
    seed: int
    data: Path
    work: Path

    def examples(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Real posts, each for its tone and again for a target if it has one; and variations on them."""
        recipe = self.recipe
        posts = sample_corpora(self.data, recipe.label, self.seed, pl.col("lang").is_in(self._own.languages))
        toned = posts.with_columns(target=pl.lit(None, pl.String), is_alone=False)
        posts = pl.concat([toned, with_some_target(posts, self.names, self.seed)])
        parts = posts.select("text", "target", "lang", "corpus", "is_alone").partition_by(
            "lang", as_dict=True
        )
        examples = pl.concat(
            self._labelled(str(lang), pl.concat([real, self._varied(str(lang), real)]))
            for (lang,), real in tqdm(parts.items(), "Labelling by committee")
        )
        is_varied = pl.col("corpus") == _VARIATIONS
        return (
            from_teacher(examples.filter(~is_varied), recipe.times),
            from_teacher(examples.filter(is_varied), recipe.variation_times),
        )

    def _varied(self, lang: str, posts: pl.DataFrame) -> pl.DataFrame:
        rows = posts.select("text", "target").iter_rows()
        blanked = [text.replace(target, f" {BLANK} ") if target else text for text, target in rows]
        made = variations(blanked, self.recipe.variations.get(lang, 0), self.seed)
        indexes, texts = pl.DataFrame(made, {"index": pl.Int64, "text": pl.String}, orient="row")
        target = pl.when(texts.str.contains(BLANK)).then(pl.lit(BLANK))
        return posts[indexes].with_columns(texts, target=target, corpus=pl.lit(_VARIATIONS))

    def _labelled(self, lang: str, posts: pl.DataFrame) -> pl.DataFrame:
        """Without the posts that the LSTM leaves unscored."""
        recipe, lessons = self.recipe, self.lessons.filter(lang=lang)
        members = [each.model_id for each in (self._own, *self._earlier)], recipe.ngram_shares.get(lang)
        path = self.work / f"committee-{settings_key(members, lessons.write_json(), posts.write_json())}.pt"
        odds = cached_tensor(path, lambda: torch.tensor(self._odds(lang, posts, lessons))).numpy()
        return posts.with_columns(logits=_logits(odds)).filter(pl.Series(odds.sum(axis=1)).is_not_nan())

    def _odds(self, lang: str, posts: pl.DataFrame, lessons: pl.DataFrame) -> NDArray[np.float64]:
        """Of the members, only the LSTM knows attitudes."""
        odds, has_target = self._tones(lang, posts["text"], lessons), posts["target"].is_not_null().to_numpy()
        asked = posts.drop_nulls("target")
        attitudes = _odds_of(self._own.score_texts(asked["text"], asked["target"]))
        share = _TONE_SHARE * asked["is_alone"].to_numpy()[:, None]
        odds[has_target] = (1 - share) * attitudes + share * odds[has_target]
        return odds

    def _tones(self, lang: str, texts: pl.Series, lessons: pl.DataFrame) -> NDArray[np.float64]:
        own = _odds_of(self._own.score_texts(texts))
        earlier = [_odds_of(each.score_texts(texts)) for each in self._earlier if lang in each.languages]
        tones = np.mean([own, *(_or(odds, own) for odds in earlier)], axis=0)
        if share := self.recipe.ngram_shares.get(lang):
            ngrams = NgramModel(lessons, Vocabulary(self.own.pieces), self.names)
            return (1 - share) * tones + share * _or(ngrams.odds(texts), tones)
        return tones

    @cached_property
    def _own(self) -> Classifier:
        return Classifier(self.own, device="cpu")

    @cached_property
    def _earlier(self) -> list[Classifier]:
        return [Classifier(self.data / folder, device="cpu") for folder in self.recipe.bundles]


def _odds_of(answers: pl.DataFrame) -> NDArray[np.float64]:
    """As `NgramModel.odds` gives them. NaN for an unscored text."""
    negative, neutral, positive = answers.select(LABELS).to_numpy().astype(np.float64).T + 1e-6
    return np.log(np.stack([neutral / (negative + positive), positive / negative], axis=1))


def _logits(odds: NDArray[np.float64]) -> NDArray[np.float32]:
    neutral, lean = np.nan_to_num(odds).T
    return np.stack([-np.logaddexp(0, lean), neutral, -np.logaddexp(0, -lean)], axis=1).astype(np.float32)


def _or(odds: NDArray[np.float64], otherwise: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(np.isnan(odds), otherwise, odds)
