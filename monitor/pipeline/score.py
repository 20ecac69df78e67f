"""A verdict for every item, whatever it matches and however often it comes."""

import polars as pl

from ...model import Classifier
from ...model.labels import LABELS
from .schemas import IS_POST

_WORDS = pl.List(pl.Struct({"word": pl.String, "share": pl.Float64}))


def score_items(
    items: pl.DataFrame, classifier: Classifier, *, target: str | None = None, explain: bool
) -> pl.DataFrame:
    """The items beside their verdicts, which are null for a drop. `explain` adds `words`."""
    texts = items.filter(IS_POST)["text"]
    targets = pl.repeat(target, len(texts), dtype=pl.String, eager=True) if target else None
    verdicts = classifier.score_texts(texts, targets).with_columns(
        pl.col("score", *LABELS).cast(pl.Float64).round(4)
    )
    if explain:
        shares = classifier.explain(texts, targets)
        words = [[{"word": word.word, "share": round(word.share, 4)} for word in post] for post in shares]
        verdicts = verdicts.with_columns(pl.Series("words", words, _WORDS))
    places = items.select(pl.when(IS_POST).then(IS_POST.cum_sum() - 1)).to_series()
    return items.hstack(verdicts.select(pl.all().gather(places)))
