"""How often each word is used, and which words are names."""

import tomllib
from pathlib import Path

import numpy as np
import polars as pl

from ..model.normalisation import normalise
from ..model.words import split_words

_NAMES = Path(__file__).parent / "texts" / "names.toml"
_CAPITALISES_ITS_NOUNS = "de"


def count_words(posts: pl.DataFrame) -> pl.DataFrame:
    """A row for each `lang` and normalised `word`: its `uses`, and whether it `is_name`."""
    words = split_words(posts["text"])
    typed = words.spellings
    post = np.repeat(np.arange(len(words)), words.lengths)
    capital = typed.str.contains(r"^\p{Lu}").to_numpy()[words.ids]
    lower = typed.str.contains(r"^\p{Ll}").to_numpy()[words.ids]
    capital_share = np.bincount(post, capital, len(words)) / np.maximum(words.lengths, 1)
    trusted = (
        (capital_share > 0) & (capital_share < 0.4) & (posts["lang"] != _CAPITALISES_ITS_NOUNS).to_numpy()
    )
    uses = pl.DataFrame(
        {
            "id": words.ids,
            "lang": posts["lang"].cast(pl.Categorical).gather(post),
            "capital": capital,
            # A capital means a name only inside a sentence, in a post that capitalises with care.
            "telling": np.roll(lower, 1) & (np.roll(post, 1) == post) & trusted[post],
        }
    )
    counts = uses.group_by("id", "lang").agg(
        uses=pl.len(),
        capitals=pl.sum("capital"),
        telling=pl.sum("telling"),
        telling_capitals=(pl.col("capital") & pl.col("telling")).sum(),
    )
    normalised = pl.Series("word", normalise(typed).split("\n")[:-1])
    counts = counts.with_columns(normalised.gather(counts["id"]), pl.col("lang").cast(pl.String))
    counts = counts.drop("id").group_by("word", "lang").sum()
    return counts.select("word", "lang", "uses", is_name=_is_name()).sort("lang", "word")


def _is_name() -> pl.Expr:
    def total(column: str) -> pl.Expr:
        return pl.sum(column).over("word")

    listed = "|".join(" ".join(tomllib.loads(_NAMES.read_text(encoding="utf-8")).values()).split())
    by_capitals = (
        pl.col("word").str.contains(r"^\p{L}{3,}('s)?$")
        & (total("telling_capitals") >= 3)
        & (total("telling_capitals") >= 0.8 * total("telling"))
        & (total("capitals") >= 0.55 * total("uses"))
    )
    return by_capitals | pl.col("word").str.contains(f"^(?:{listed})(?:'s)?$")
