"""Examples in negation. Real posts teach it badly: `not bad` is rare, and `not` is common in complaints."""

import tomllib
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from ..model.labels import LABELS
from .examples import from_teacher

_WORDS_AND_FRAMES = Path(__file__).parent / "texts" / "negations.toml"
_SETTINGS = ("{phrase}", "{phrase}", "{phrase}", "{phrase}, {post}", "{post} {phrase}", "{post} {phrase}")
# The classes' probabilities when a word stands plain, and when it is negated.
_PROBABILITIES = {
    "negative": ((0.85, 0.12, 0.03), (0.1, 0.35, 0.55)),
    "positive": ((0.03, 0.12, 0.85), (0.78, 0.18, 0.04)),
}
_SHORT_POST_CHARACTERS = 60


def negation_examples(examples: pl.DataFrame, times: float, seed: int) -> pl.DataFrame:
    """Polar words, plain and negated, alone and beside a neutral post, in the languages of `examples`."""
    rng = np.random.default_rng(seed)
    is_neutral = pl.col("logits").arr.arg_max() == LABELS.index("neutral")
    posts = examples.filter(is_neutral, pl.col("text").str.len_chars() < _SHORT_POST_CHARACTERS)
    rows: list[tuple[str, str, list[float]]] = []
    for lang, listed in tomllib.loads(_WORDS_AND_FRAMES.read_text(encoding="utf-8")).items():
        neutral: list[str] = posts.filter(lang=lang)["text"].to_list()
        words = [(word, label) for label in _PROBABILITIES for word in listed[label].split() if neutral]
        pairs: list[list[str]] = listed["frames"]
        for (word, label), frames, setting in product(words, pairs, _SETTINGS):
            post = neutral[rng.integers(len(neutral))]
            for frame, probabilities in zip(frames, _PROBABILITIES[label], strict=True):
                rows.append(
                    (
                        setting.format(phrase=frame.format(word), post=post),
                        lang,
                        np.log(probabilities).tolist(),
                    )
                )
    schema = {"text": pl.String, "lang": pl.String, "logits": pl.Array(pl.Float32, len(LABELS))}
    made = pl.DataFrame(rows, schema=schema, orient="row").with_columns(corpus=pl.lit("negation examples"))
    return from_teacher(made, times)
