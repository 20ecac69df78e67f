"""The one rule for a copy. A post that is neither a marked repost nor a copy is a voice.

Within one topic and one clock hour, a post is a copy if an earlier one with the same label opens or closes
with the same words, or if its author has had two voices already. Earlier means by the posts' own times,
so the order in which they arrive changes nothing.
"""

from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from ...model.words import Words, split_words
from .buckets import HOUR_S
from .schemas import CLASS

# Many people type "app is down" by themselves, so a text this short is nobody's copy. With a link it is
# likelier to be a headline. The letters matter in scripts where every character counts as a word.
FEWEST_WORDS, FEWEST_WORDS_WITH_A_LINK, FEWEST_LETTERS = 8, 5, 24
# A post of at least so many words is known by so many at either end: about a third of it or more, so that a
# shared greeting or footer does not make two long posts copies.
_WORDS_COMPARED = {0: 8, 24: 16, 48: 32}
# A remark and an afterthought. More would let a few floods move a small topic.
VOICES_AN_AUTHOR = 2
# Above this, a topic's hour is not searched for copies. It bounds what the store keeps.
MOST_POSTS_AN_HOUR = 250_000
_NO_AUTHOR = ["", "[deleted]", "anonymous", "Anonymous", "A Google user"]

# All that the rule needs of a post, as the store keeps it. A hash of 0 stands for none.
SIGNATURE = np.dtype([("opening", "<u4"), ("closing", "<u4"), ("author", "<u4"), ("moment", "<u2")])
"""`moment` is the second within the hour times four, plus the label's place among the classes."""
Signatures = NDArray[np.void]

COPIES_SCHEMA = pl.Schema({"topic": pl.String, "start_s": pl.Int64, "label": CLASS, "copies": pl.Int64})

# A character's weight packs three things that add up over a word: its hash, and counts of letters and signs.
_HASH, _LETTER, _SLASH, _SIGN = (np.uint64(1 << shift) for shift in (32, 20, 10, 0))
_COUNT = np.uint64(1023)


def fingerprints(words: Words) -> pl.Series:
    """For each post, hashes of its opening and closing words in the two halves of a UInt64; 0 if it is short.

    Links, handles, hashtags, numbers, emoji, punctuation and case play no part.
    """
    spelled = _weights(words.spellings)
    has_letters = spelled >= _LETTER
    is_plain = has_letters & (spelled & (_LETTER - 1) == 0)
    hashes = spelled // _HASH
    # Squared, so that it matters which word a letter is in.
    worth = (hashes * hashes >> np.uint64(16)) * _HASH + (spelled & (_HASH - 1)) // _LETTER
    plain = np.flatnonzero(is_plain.take(words.ids))
    total = np.zeros(len(plain) + 1, np.uint64)
    np.cumsum(worth.take(words.ids.take(plain)), out=total[1:])
    edges = plain.searchsorted(words.offsets)
    first, last, count = edges[:-1], edges[1:], np.diff(edges)

    is_link = has_letters & (spelled // _SLASH & _COUNT > 0)
    has_link = np.diff(np.flatnonzero(is_link.take(words.ids)).searchsorted(words.offsets)) > 0
    is_long = count >= np.where(has_link, FEWEST_WORDS_WITH_A_LINK, FEWEST_WORDS)
    is_long &= (total[last] - total[first]) % _HASH >= FEWEST_LETTERS

    least, compared = np.array(list(_WORDS_COMPARED.items())).T
    span = np.minimum(compared[least.searchsorted(count, "right") - 1], count)
    opening, closing = total[first + span] - total[first], total[last] - total[last - span]
    return pl.Series("fingerprint", (opening // _HASH * _HASH + closing // _HASH) * is_long)


def text_fingerprints(texts: pl.Series) -> pl.Series:
    return fingerprints(split_words(texts))


def signatures(posts: pl.DataFrame) -> Signatures:
    """From `fingerprint`, `author`, `time_ms` and `label`."""
    signed = np.zeros(len(posts), SIGNATURE)
    signed["opening"], signed["closing"] = np.divmod(posts["fingerprint"].to_numpy(), _HASH)
    labels = posts["label"].cast(CLASS).to_physical().to_numpy()
    signed["moment"] = posts["time_ms"].to_numpy() // 1000 % HOUR_S * 4 + labels
    named = (~posts["author"].is_in(_NO_AUTHOR)).arg_true()
    # Stored, so it must never change: polars' own hash differs between its releases.
    names = posts["author"].gather(named).cast(pl.Binary).to_list()
    signed["author"][named.to_numpy()] = np.fromiter(map(xxh32_intdigest, names), np.uint32, len(names))
    return signed


def copied(signed: Signatures, groups: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which signatures are copies. `groups` numbers each one's topic and hour from 0."""
    # Posts of one second are put in order by what they say.
    said = (signed["opening"] ^ signed["closing"] * np.uint32(3) ^ signed["author"]) >> 8
    order = ((groups << 14 | signed["moment"]) << 24 | said).argsort()
    signed, groups = signed.take(order), groups.take(order)

    def beyond(allowed: int, hashes: NDArray[np.uint32], rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """The rows that have more than `allowed` of their group with their hash, counting those before."""
        keys = np.sort(hashes.take(rows).astype(np.uint64) << np.uint64(32) | rows.astype(np.uint64))
        same = np.flatnonzero((keys[allowed:] ^ keys[:-allowed]) < _HASH)
        earlier, later = ((keys[at] % _HASH).astype(np.int64) for at in (same, same + allowed))
        return later[groups[earlier] == groups[later]]

    is_repeat, label = np.zeros(len(signed), np.bool_), (signed["moment"] % 4).astype(np.uint32)
    for words in (signed["opening"], signed["closing"]):
        is_repeat[beyond(1, words ^ label, np.flatnonzero(words))] = True
    is_repeat[
        beyond(VOICES_AN_AUTHOR, signed["author"], np.flatnonzero((signed["author"] > 0) & ~is_repeat))
    ] = True
    is_copy = np.empty(len(signed), np.bool_)
    is_copy[order] = is_repeat & (np.bincount(groups) <= MOST_POSTS_AN_HOUR)[groups]
    return is_copy


def mark_copies(posts: pl.DataFrame) -> pl.DataFrame:
    """Adds `copy` to counted posts, which must include all of each topic's hour that they touch.

    It reads `topic`, `repost` and what `signatures` does. Reposts and undated posts are not copies.
    """
    dated = posts.select("topic", "time_ms", "label", "author", "fingerprint", "repost").with_row_index("row")
    dated = dated.filter(~pl.col("repost"), pl.col("time_ms").is_not_null())
    is_copy = np.zeros(len(posts), np.bool_)
    is_copy[dated["row"].to_numpy()] = copied(signatures(dated), topic_hours(dated))
    return posts.with_columns(copy=is_copy)


def topic_hours(posts: pl.DataFrame) -> NDArray[np.int64]:
    """A number for each post's topic and hour, from 0 and in order of both."""
    topic = pl.col("topic").cast(pl.Categorical) if posts.schema["topic"] == pl.String else pl.col("topic")
    both = topic.to_physical().cast(pl.Int64) * int(_HASH) + pl.col("time_ms") // (HOUR_S * 1000)
    return posts.select(both.rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


def copy_counts(marked: pl.DataFrame, width_s: int) -> pl.DataFrame:
    """The copies among marked posts, by topic, bucket and label, in `COPIES_SCHEMA`."""
    start_s = (pl.col("time_ms") // (width_s * 1000) * width_s).alias("start_s")
    return marked.filter("copy").group_by("topic", start_s, "label").len("copies").cast(COPIES_SCHEMA)


def first_with_the_text(prints: pl.Series) -> NDArray[np.int64]:
    """For each of some `fingerprints`, the row of the first post that it copies, or its own.

    This is the rule's test of words alone, for posts of any span of time, or a sample of them.
    """
    opening, closing = np.divmod(prints.to_numpy(), _HASH)
    firsts = np.arange(len(prints))
    for words in (opening, closing, opening):  # A copy of a copy is one too.
        _, text = np.unique(words, return_inverse=True)
        least = np.full(len(prints), len(prints))
        np.minimum.at(least, text, firsts)
        firsts = np.where(words > 0, least[text], firsts)
    return firsts


def distinct_texts(posts: pl.DataFrame) -> pl.DataFrame:
    """The first post with each text, and as `copies` how many have it, the most copied first."""
    prints = posts["fingerprint"] if "fingerprint" in posts.columns else text_fingerprints(posts["text"])
    firsts, counts = np.unique(first_with_the_text(prints), return_counts=True)
    order = (-counts).argsort(kind="stable")
    return posts[firsts[order]].with_columns(copies=counts[order])


def _weights(spellings: pl.Series) -> NDArray[np.uint64]:
    """The sum of the characters' weights in each spelling."""
    if spellings.is_empty():
        return np.zeros(0, np.uint64)
    characters = np.frombuffer(spellings.str.join("").item().encode("utf-32-le"), np.uint32)
    lengths = spellings.str.len_chars().to_numpy().astype(np.int64)
    return np.add.reduceat(_character_weights().take(characters, mode="clip"), np.cumsum(lengths) - lengths)


@cache
def _character_weights() -> NDArray[np.uint64]:
    """Tabulation hashing over the Basic Multilingual Plane. The emoji beyond it weigh nothing."""
    characters = np.arange(0x10000, dtype=np.uint32).view("U1")
    hashes = np.strings.lower(characters).astype("U1").view(np.uint32).astype(np.uint64)
    for _ in range(3):  # A multiply-xorshift mixer, with the golden ratio's constant.
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    is_sign = np.strings.isdigit(characters) | np.isin(characters, list("@#&_"))
    letters = (hashes // _HASH * _HASH + _LETTER) * np.strings.isalpha(characters)
    return letters + _SLASH * (characters == "/") + _SIGN * is_sign
