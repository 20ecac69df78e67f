"""Reads corpora into one shape: `text`, `lang`, `label`, `topic`, `target`, `spans` and `corpus`.

A row with a `target` is labelled by the attitude to it, and any other by its tone.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.labels import LABELS
from .errors import TrainingError
from .written import WRITTEN, written_corpora

SPANS = pl.List(pl.List(pl.Int64))
"""Where a target is mentioned: `[start, end)` in characters, for each mention."""
_COLUMNS = dict.fromkeys(("text", "lang", "label", "topic", "target", "emoji"), pl.String) | {"spans": SPANS}
# These corpora were labelled by their emoticons, so a model that saw them would learn nothing else.
_LABELLED_BY_EMOTICON = ("rutweetcorp",)
_EMOTICON = r"[:;=]['-]?[()DdPpOo*|/\\3]+|[()]+|\b[xXхХ][DД]+\b|\b[oOоО0]_+[oOоО0]\b|[\^*-]_*[\^*-]"


def corpus_paths(data: Path, pattern: str) -> list[Path]:
    return sorted(data.glob(f"{pattern}.jsonl*"))


def read_corpora(data: Path, pattern: str) -> pl.DataFrame:
    """Every corpus that matches, such as `sentiment/*/umsab.train`."""
    if pattern.startswith(WRITTEN) and (written := written_corpora(pattern)):
        return pl.concat(_shaped(pl.DataFrame(rows, _COLUMNS), name) for name, rows in written.items())
    paths = corpus_paths(data, pattern)
    if not paths:
        raise TrainingError(f"{data} has no {pattern}.jsonl or .jsonl.zst. Check --data and the recipe.")
    return pl.concat(_read_corpus(path, data) for path in paths)


def sample_corpora(
    data: Path, rows: Mapping[str, int], seed: int, where: pl.Expr | bool = True
) -> pl.DataFrame:
    """Up to so many rows of each pattern, shuffled together, without repeats."""
    samples = [
        shuffled(read_corpora(data, pattern).filter(where), seed).head(count)
        for pattern, count in rows.items()
    ]
    return shuffled(pl.concat(samples).unique(fingerprint(), keep="first", maintain_order=True), seed)


def shuffled(posts: pl.DataFrame, seed: int) -> pl.DataFrame:
    return posts[np.random.default_rng(seed).permutation(len(posts))]


def fingerprint() -> pl.Expr:
    """Equal for the copies of a post that differ in case, handles, links, digits or punctuation."""
    return pl.col("text").str.to_lowercase().str.replace_all(r"@\w+|http\S*|[\s\d\p{P}]", "")


def class_numbers(posts: pl.DataFrame) -> NDArray[np.int64]:
    return posts["label"].cast(pl.Enum(LABELS)).to_physical().cast(pl.Int64).to_numpy(writable=True)


def log_priors(posts: pl.DataFrame) -> NDArray[np.float32]:
    """For each post, the log share of each class in its own corpus.

    Added to the logits in training, it keeps a corpus's mix of classes out of the model, and leaves
    a class that the corpus lacks unjudged.
    """
    shares = posts.select((pl.col("label") == label).mean().over("corpus").alias(label) for label in LABELS)
    return np.log(shares.fill_null(1).to_numpy() + 1e-9).astype(np.float32)


def _read_corpus(path: Path, data: Path) -> pl.DataFrame:
    name = path.relative_to(data).as_posix().partition(".jsonl")[0]
    try:
        posts = pl.read_ndjson(path, schema=_COLUMNS).drop_nulls(["text", "lang"])
        posts["label"].cast(pl.Enum(LABELS))
    except (OSError, pl.exceptions.PolarsError) as error:
        raise TrainingError(
            f"{path} is not a corpus. Each line must be JSON with text, lang and, if labelled, "
            f"a label of {', '.join(LABELS)}."
        ) from error
    return _shaped(posts, name)


def _shaped(posts: pl.DataFrame, name: str) -> pl.DataFrame:
    text = pl.concat_str("text", "emoji", separator=" ", ignore_nulls=True)
    if any(corpus in name for corpus in _LABELLED_BY_EMOTICON):
        text = text.str.replace_all(r"http\S+", "http").str.replace_all(_EMOTICON, " ")
    language = pl.col("lang").str.replace("-.*", "")  # `hi-Deva` is Hindi.
    return posts.select(
        text.alias("text"), language, "label", "topic", "target", "spans", corpus=pl.lit(name)
    )
