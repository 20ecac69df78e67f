"""Examples of attitudes, made from posts that have only a tone or a teacher's reading.

The corpora of targets are news, reviews and a few languages. A network that learned from them alone would do
worse than the tone on the commonest case: a customer who writes to one company.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.labels import LABELS
from .corpora import shuffled
from .examples import from_teacher, has_three_classes
from .teacher import token_weights

_HANDLE = "@user"
# A handle, capitalised words inside a sentence, a word in katakana, or Latin letters in another script.
_NAME = (
    rf"{_HANDLE}|[\p{{Ll}},] \p{{Lu}}\p{{L}}{{2,}}(?: \p{{Lu}}\p{{L}}+){{0,2}}|[\p{{Katakana}}ー]{{3,}}"
    r"|[\p{L}--\p{Latin}] ?[A-Z][A-Za-z]{2,}"
)
_BEFORE_A_NAME = r"^(?:[\p{Ll},] |[\p{L}--\p{Latin}--\p{Cyrillic}--\p{Katakana}--ー] ?|\p{Ll})"
# A topic can also be a common noun. Without a tagger, a word after an article is the best guess at one.
_NOUN = r"(?i)\b(?:the|my|this|your|el|la|le|il|der|die|das|het|este|esse|этот|эта) (\p{L}{4,})\b"
_SHORT_POST_CHARACTERS = 90


def from_teacher_targets(posts: pl.DataFrame, names: pl.Series, times: float, seed: int) -> pl.DataFrame:
    """The teacher's attitude to a name in each post, or else to a noun. `posts` are a labeller's.

    Where a post has one name, what it says is most likely about that, so the tone has half the say.
    """
    named = _with_name_or_noun(posts, names, seed).drop_nulls("target")
    rows = named.select("text", "target", "ends", "token_logits").iter_rows()
    attitudes = np.array([_attitude(*row) for row in rows], dtype=np.float32).reshape(-1, len(LABELS))
    tone_share = named.select(
        pl.when(pl.col("names") != 1).then(0.0).when(target=_HANDLE).then(1.0).otherwise(0.5).cast(pl.Float32)
    ).to_numpy()
    logits = tone_share * named["logits"].to_numpy() + (1 - tone_share) * attitudes
    return from_teacher(named.with_columns(logits=logits).filter(~np.isnan(logits[:, 0])), times)


def with_some_target(posts: pl.DataFrame, names: pl.Series, seed: int) -> pl.DataFrame:
    """The posts in which a target can be found: their own, or a name, or else a noun.

    It `is_alone` if it was found and the post has no other name, so that the tone is most likely about it.
    """
    own = pl.lit(posts["target"])
    found = _with_name_or_noun(posts, names, seed).with_columns(
        target=own.fill_null(pl.col("target")),
        is_alone=own.is_null() & (pl.col("names") <= 1),
    )
    return found.drop("names").drop_nulls("target")


def from_tones(examples: pl.DataFrame, names: pl.Series, share: float, seed: int) -> pl.DataFrame:
    """Posts with one name, and posts with none that are given one, with their tone as the attitude to it."""
    named = _with_names(examples.filter(pl.col("target").is_null()), names, seed)
    nameless = shuffled(named.filter(names=0), seed)
    nameless = nameless.head(len(nameless) // 2)
    # Mostly it stands first, as when a company is addressed; otherwise after any word.
    words, rng = pl.col("text").str.split(" "), np.random.default_rng(seed)
    before = (words.list.len() * pl.Series(rng.random(len(nameless)) * 2.5 - 1.2).clip(0, 1)).cast(pl.Int64)
    text = words.list.head(before).list.join(" ") + f" {_HANDLE} " + words.list.slice(before).list.join(" ")
    made = pl.concat([named.filter(names=1), nameless.with_columns(text=text, target=pl.lit(_HANDLE))])
    return made.drop("names").with_columns(pl.col("times") * share)


def side_by_side(examples: pl.DataFrame, share: float, seed: int) -> pl.DataFrame:
    """Two short posts as one, so that what is said of one name is not held against the other."""
    text, other = pl.col("text"), pl.col("other")
    is_name = pl.col("target").str.contains(r"^\p{Lu}")
    short = shuffled(
        examples.filter(is_name, has_three_classes(), text.str.len_chars() < _SHORT_POST_CHARACTERS), seed
    )
    paired = short.with_columns(other=text.shift(1).over("lang")).filter(
        ~other.str.to_lowercase().str.contains(pl.col("target").str.to_lowercase(), literal=True)
    )
    joined = pl.when(pl.int_range(pl.len()) % 2 == 0).then(text + " " + other).otherwise(other + " " + text)
    return paired.with_columns(joined.alias("text"), pl.col("times") * share).drop("other")


def _with_name_or_noun(posts: pl.DataFrame, names: pl.Series, seed: int) -> pl.DataFrame:
    noun = pl.col("text").str.extract(_NOUN)
    return _with_names(posts, names, seed).with_columns(pl.col("target").fill_null(noun))


def _with_names(posts: pl.DataFrame, names: pl.Series, seed: int) -> pl.DataFrame:
    """Adds how many different `names` a post has, and one of them at random as its `target`."""
    text = pl.col("text")
    first_word = text.str.extract(r"^(\p{Lu}\p{L}+)")
    found = (
        pl.concat_list(
            text.str.extract_all(_NAME).list.eval(pl.element().str.replace(_BEFORE_A_NAME, "")),
            pl.when(first_word.str.to_lowercase().is_in(names.implode())).then(first_word),
        )
        .list.drop_nulls()
        .list.unique(maintain_order=True)
    )
    listed = posts.with_columns(found=found).with_columns(names=pl.col("found").list.len())
    chosen = (pl.col("names") * pl.Series(np.random.default_rng(seed).random(len(posts)))).cast(pl.Int64)
    return listed.with_columns(target=pl.col("found").list.get(chosen, null_on_oob=True)).drop("found")


def _attitude(text: str, target: str, ends: list[int], token_logits: list[float]) -> NDArray[np.floating]:
    """NaN if the teacher did not read as far as the target."""
    start = text.index(target)
    weights = token_weights(np.array(ends, dtype=np.int32), [(start, start + len(target))])
    return (
        weights @ np.reshape(token_logits, (len(ends), -1)) if weights.any() else np.full(len(LABELS), np.nan)
    )
