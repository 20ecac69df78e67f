"""What the LSTM learns from: people's labels, teachers' labels, and both as people might retype them.

An example has a `text`, perhaps the name of a `target` in it, its `lang` and `corpus`, the `logits` to learn,
the `priors` to add to the network's own, and how many `times` an epoch it is shown, on average.
"""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.labels import LABELS
from .corpora import class_numbers, log_priors, shuffled
from .hindi import romanised
from .kazakh import respelled_posts

_COLUMNS = ("text", "target", "lang", "corpus", "logits", "priors", "times")
# A label is about 93% sure: people disagree.
_LABEL_LOGIT = 3.3
_PLAIN_TEXT_LOGIT = 2.2
_ABSENT_CLASS = -10.0
_SIGN_LOGIT = 3.5
_HEARTS = "❤♥❣🧡💛💚💙💜🤍💕💞💓💗💖💘💝🫶"
_SIGNS = {
    "positive": [":)", ":-)", ":D", "=)", ";)", "<3", *"😀😃😄😁😊☺🙂😍🥰😘🤩🥳🤗😻👍👏🙌👌🎉", *_HEARTS],
    "negative": [":(", ":-(", "=(", ":'(", ":/", "</3", *"😞😔😟🙁☹😣😖😫😢😠😡🤬😤😒🙄😕🤮🤢👎💔🖕💩🤦"],
}
_BRACKET_SMILEYS = {"positive": "))", "negative": "(("}
_USE_BRACKET_SMILEYS = ("ru", "kk", "uk")
_NAME_IN_SENTENCE = r"(\p{Ll} )(\p{Lu}\p{Ll}{3,})\b"
_SWEARING = (
    "fuck",
    "shit",
    "bitch",
    "crap",
    "damn",
    "asshole",
    "mierda",
    "merd",
    "scheiß",
    "говн",
    "пизд",
    "бляд",
)
_CLEAR_LEAD = 1.5  # In logits, of the neutral class over the others or of one of those over it.
_RETYPED_SHARE = 0.02


def from_labels(posts: pl.DataFrame, times: float, prior_weight: float = 0.0) -> pl.DataFrame:
    """`prior_weight` is how much of a corpus's mix of classes is put down to how it was gathered."""
    priors = log_priors(posts)
    absent = priors < _ABSENT_CLASS
    logits = _label_logits(posts)
    examples = posts.with_columns(
        logits=np.where(absent, priors, logits), priors=np.where(absent, priors, priors * prior_weight)
    )
    return _as_examples(examples, times)


def from_closed_labels(posts: pl.DataFrame, times: float) -> pl.DataFrame:
    """The classes that a corpus lacks are ruled out. `from_labels` leaves them open."""
    return from_teacher(posts.with_columns(logits=_label_logits(posts)), times)


def from_teacher(posts: pl.DataFrame, times: float) -> pl.DataFrame:
    no_priors = np.zeros((len(posts), len(LABELS)), dtype=np.float32)
    return _as_examples(posts.with_columns(priors=no_priors), times)


def from_plain_text(posts: pl.DataFrame, times: float) -> pl.DataFrame:
    """Unlabelled text that is mostly neutral, such as news."""
    logits = np.array([_PLAIN_TEXT_LOGIT * (label == "neutral") for label in LABELS], dtype=np.float32)
    return from_teacher(posts.with_columns(logits=np.tile(logits, (len(posts), 1))), times)


def with_retyped(examples: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Adds what the corpora are short of: signs, asides, hashtags, names, stars, other alphabets."""
    rng = np.random.default_rng(seed)
    text = pl.col("text")
    three_classes = examples.filter(has_three_classes())
    in_devanagari = examples.filter(text.str.contains(r"\p{Devanagari}"), lang="hi")

    def some() -> pl.DataFrame:
        return shuffled(three_classes, int(rng.integers(2**31))).head(
            int(len(three_classes) * _RETYPED_SHARE)
        )

    return pl.concat(
        [
            examples,
            *(_signed(pl.concat([some(), some()]), label, rng) for label in _SIGNS),
            some().with_columns(text.str.replace(r" (\w+(?: \w+)?)\W*$", " ($1)")),
            some().with_columns(text.str.replace_all(r" (\p{L}{5,})", " #$1")),
            _renamed(three_classes.filter(pl.col("target").is_null())),
            _masked(examples),
            _buried(some(), some()),
            respelled_posts(examples).with_columns(pl.col("times") / 2),
            in_devanagari.with_columns(romanised(pl.col("text", "target")), pl.col("times") / 2),
        ]
    )


def has_three_classes() -> pl.Expr:
    return pl.col("priors").arr.min() > _ABSENT_CLASS


def _label_logits(posts: pl.DataFrame) -> NDArray[np.float32]:
    return np.eye(len(LABELS), dtype=np.float32)[class_numbers(posts)] * np.float32(_LABEL_LOGIT)


def _as_examples(posts: pl.DataFrame, times: float) -> pl.DataFrame:
    target = pl.col("target") if "target" in posts.columns else pl.lit(None, pl.String).alias("target")
    return posts.with_columns(target, times=pl.lit(times, pl.Float64)).select(_COLUMNS)


def _signed(examples: pl.DataFrame, label: str, rng: np.random.Generator) -> pl.DataFrame:
    """Each post gets a sign, which decides a plain post and does not overturn a heated one.

    Half have it at the end and half after any word, or the network would heed only a last sign.
    """
    size = len(examples)
    signs = " " + pl.Series(rng.choice(_SIGNS[label], size))
    runs = signs.repeat_by(pl.Series(rng.choice([1, 1, 2, 3], size))).list.join("")
    in_brackets = pl.col("lang").is_in(_USE_BRACKET_SMILEYS) & pl.Series(rng.random(size) < 0.5)
    sign = pl.when(in_brackets).then(pl.lit(_BRACKET_SMILEYS[label])).otherwise(runs)
    shift = np.array([_SIGN_LOGIT * (name == label) for name in LABELS], dtype=np.float32)
    words = pl.col("text").str.split(" ")
    before = (words.list.len() * pl.Series(rng.random(size) * 2).clip(0, 1)).cast(pl.Int64)
    text = words.list.head(before).list.join(" ") + sign + " " + words.list.slice(before).list.join(" ")
    return examples.with_columns(text=text, logits=examples["logits"].to_numpy() + shift)


def _buried(examples: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """An opinion amid plain text, as in a long comment. The corpora's posts are all short."""
    text, logits = pl.col("text"), pl.col("logits").arr
    lead = logits.get(LABELS.index("neutral")) - pl.max_horizontal(logits.first(), logits.last())
    number = pl.int_range(pl.len()).over("lang").alias("number")
    before, after = (
        pl.concat_str([text.shift(shift).over("lang") for shift in shifts], separator=" ", ignore_nulls=True)
        for shifts in ((0, 1), (2, 3, 4))
    )
    plain = others.filter(lead > _CLEAR_LEAD).select("lang", number, before=before, after=after)
    opinions = examples.filter(lead < -_CLEAR_LEAD, pl.col("target").is_null()).with_columns(number)
    buried = opinions.join(plain, ["lang", "number"], maintain_order="left")
    return buried.with_columns(text=pl.concat_str("before", text, "after", separator=" ")).select(_COLUMNS)


def _masked(examples: pl.DataFrame) -> pl.DataFrame:
    """Swear words with a star for a vowel, or for all their inner letters."""
    text, swearing = pl.col("text"), examples.filter(pl.col("text").str.contains_any(list(_SWEARING)))
    starred = {word: re.sub("[aeiouоияу]", "*", word, count=1) for word in _SWEARING}
    blanked = {word: word[0] + "*" * (len(word) - 2) + word[-1] for word in _SWEARING}
    ways = [
        swearing.with_columns(text.str.replace_many(way), pl.col("times") / 4) for way in (starred, blanked)
    ]
    return pl.concat(ways)


def _renamed(examples: pl.DataFrame) -> pl.DataFrame:
    """Names spliced from two real ones. A new name is cut into pieces of words, which must not be read."""
    text, name = pl.col("text"), pl.col("name")
    named = examples.with_columns(name=text.str.extract(_NAME_IN_SENTENCE, 2))
    named = named.filter(name.is_not_null(), pl.col("lang") != "de")  # German capitalises every noun.
    spliced = name.str.head(3) + name.shift(1).over("lang").str.tail(4).str.to_lowercase().fill_null("")
    renamed = text.str.replace(_NAME_IN_SENTENCE, "${1}" + spliced)
    return named.with_columns(text=renamed, times=pl.col("times") / 2).drop("name")
