"""The posts and topics that the speed benchmarks run on."""

import time
from pathlib import Path

import polars as pl


def read_rows(files):
    return pl.concat(
        pl.read_ndjson(file, schema={"text": pl.String, "label": pl.String}) for file in sorted(files)
    )


def real_posts(data: Path, count: int, seed: int = 0) -> pl.DataFrame:
    """A uniform draw from all training and unlabelled text, in twelve languages, with no text twice.

    The posts have ids, and are dated over the last minute, as in a live stream.
    """
    rows = read_rows([*data.glob("sentiment/*/*.train.jsonl.zst"), *data.glob("unlabelled/*/*.jsonl.zst")])
    texts = rows.select(pl.col("text").unique(maintain_order=True).sample(count, shuffle=True, seed=seed))
    time_ms = int(time.time() * 1000) - 60_000 + pl.int_range(count) * 60_000 // count
    return texts.with_columns(
        id=(pl.int_range(count) + 1_700_000_000_000_000_000).cast(pl.String),
        created_at=time_ms.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
        source=pl.lit("benchmark"),
    )


def topic_words(posts: pl.DataFrame, count: int, *, skip: int = 500) -> list[str]:
    """Words of middling frequency, as the names of brands are."""
    words = posts["text"].head(100_000).str.to_lowercase().str.extract_all(r"\b\p{Ll}{4,}\b").explode()
    ranked = words.drop_nulls().value_counts().sort("count", "text", descending=True)["text"]
    return ranked.filter(ranked != "near")[skip : skip + count].to_list()
