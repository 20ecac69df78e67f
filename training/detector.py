"""Trains the language detector: naive Bayes over the vocabulary's pieces."""

from typing import Any

import numpy as np
import polars as pl
import sklearn.feature_extraction.text
from numpy.typing import NDArray

from ..model.bundle import Detector
from ..model.language import EMOJI, MAX_WORD_SCORE, UNDETERMINED
from ..model.normalisation import LINK_WORD, MENTION_WORD
from ..model.pieces import UNKNOWN_PIECE, Vocabulary
from ..model.words import UNSPACED, spans
from .kazakh import respelled_posts
from .student import Sequences
from .vocabulary import EMOJI_SIGN, EMOTICON, WORD_START

_POINTS_A_NAT = 4
# The share of a piece that a language never used falls with the size of its corpus, at this rate. With one
# share for all, a language with little text loses its sentences to a neighbour that has seen more words.
_UNSEEN_SHARE, _UNSEEN_POWER = 0.0026, -0.7
# A word's thousandth use says less about a language than its first.
_COUNT_POWER = 0.8
_SPELLING_WEIGHT = 0.09
_MIN_LETTER_USES = 5
# Each language's start, behind the first supported one: in a stream most posts are in that, and one name or
# slip of the finger must not outweigh it.
_UNSUPPORTED_PRIOR = -32
_SUPPORTED_PRIOR = -12
# Hindi in Latin letters is rare, and its posts are in good part English. A piece that English uses about as
# often is put down to that, and keeps only a share of its count.
_MIXED_TAG, _MIXED_WITH, _MIXED_PRIOR = "hi-Latn", "en", -24
_ABOUT_AS_OFTEN, _BORROWED_SHARE = 0.7, 0.15
# A word in another script says nothing for a language in Latin letters, or a brand's name in those would
# decide a short post. A language is in Latin letters if no more than this share of its text is not.
_OTHER_SCRIPT, _STRAY_SHARE = r"[\p{L}--\p{Latin}--\p{Common}]", 0.1
_NO_LANGUAGE = rf"^[^\p{{L}}\p{{M}}]*$|^{WORD_START}(?:{LINK_WORD}|{MENTION_WORD}|rt|{EMOTICON})$"


def train_detector(
    posts: pl.DataFrame, table: pl.DataFrame, vocabulary: Vocabulary, supported: list[str]
) -> tuple[Detector, NDArray[np.uint8]]:
    """The detector and its language scores, a row for each piece of `table`.

    A word that many languages share goes to a supported language, and to the first of those.
    """
    pieces, posts = table["piece"], pl.concat([posts, respelled_posts(posts)])
    in_latin = pl.col("lang") + "-Latn"
    is_romanised = in_latin.is_in(supported) & ~pl.col("text").str.contains(r"[\p{L}--\p{Latin}]")
    tagged = posts.select(pl.when(is_romanised).then(in_latin).otherwise("lang")).to_series()
    tags: list[str] = tagged.unique().sort().to_list()
    counts = _piece_counts(Sequences.of(posts["text"], vocabulary), tagged, tags, len(pieces))
    sizes = counts.sum(axis=0)
    spelling = _spelling_evidence(pieces, counts)
    if {_MIXED_TAG, _MIXED_WITH} <= set(tags):
        mixed, lender = tags.index(_MIXED_TAG), tags.index(_MIXED_WITH)
        is_borrowed = counts[:, lender] / sizes[lender] > _ABOUT_AS_OFTEN * counts[:, mixed] / sizes[mixed]
        counts[is_borrowed, mixed] *= _BORROWED_SHARE
    evidence = np.log(counts / sizes + _UNSEEN_SHARE * sizes**_UNSEEN_POWER)
    evidence += _SPELLING_WEIGHT * spelling
    scores = np.zeros((len(pieces), 2 + len(tags)), dtype=np.uint8)
    behind = evidence.max(axis=1, keepdims=True) - evidence
    scores[:, 2:] = np.rint(np.maximum(MAX_WORD_SCORE - _POINTS_A_NAT * behind, 0))
    in_other_script = pieces.str.contains(_OTHER_SCRIPT).to_numpy()
    is_in_latin = counts[in_other_script].sum(axis=0) < _STRAY_SHARE * sizes
    scores[:, 2:][np.ix_(in_other_script, is_in_latin)] = 0

    unknown = (pieces.str.len_chars() == 1).to_numpy() & (counts.sum(axis=1) < _MIN_LETTER_USES)
    unknown &= ~pieces.str.contains(UNSPACED).to_numpy()
    unknown[UNKNOWN_PIECE] = True
    scores[unknown] = 0
    scores[unknown, 0] = MAX_WORD_SCORE // 2
    scores[pieces.str.contains(_NO_LANGUAGE).to_numpy()] = 0
    scores[pieces.str.contains(rf"^{WORD_START}(?:{EMOJI_SIGN}|{EMOTICON})$").to_numpy(), 1] = 1
    is_code = (table["row"] != np.arange(len(table))) & ~table["is_name"]
    scores[is_code.to_numpy()] = scores[table["row"].filter(is_code).to_numpy()]

    priors = dict.fromkeys(supported, _SUPPORTED_PRIOR) | {_MIXED_TAG: _MIXED_PRIOR, supported[0]: 0}
    return Detector(
        [UNDETERMINED, EMOJI, *tags], [0, 0, *(priors.get(tag, _UNSUPPORTED_PRIOR) for tag in tags)]
    ), scores


def _piece_counts(sequences: Sequences, lang: pl.Series, tags: list[str], size: int) -> NDArray[np.float32]:
    words, pieces = sequences.words, sequences.pieces
    tag = np.repeat(lang.cast(pl.Enum(tags)).to_physical().to_numpy(), words.lengths)
    pairs, uses = np.unique(words.ids.astype(np.int64) * len(tags) + tag, return_counts=True)
    word, tag = np.divmod(pairs, len(tags))
    lengths = pieces.counts[word]
    counts = np.zeros((size, len(tags)), dtype=np.float32)
    cells = pieces.ids[spans(pieces.starts[word], lengths)], np.repeat(tag, lengths)
    np.add.at(counts, cells, np.repeat(uses**_COUNT_POWER, lengths))
    return counts


def _spelling_evidence(pieces: pl.Series, counts: NDArray[np.float32]) -> NDArray[np.float32]:
    """How much each piece looks like each language, by its runs of letters. It speaks for rare pieces."""
    library: Any = sklearn.feature_extraction.text
    runs = library.CountVectorizer(analyzer="char", ngram_range=(1, 4), min_df=2, dtype=np.float32)
    runs_in_piece = runs.fit_transform(pieces)
    shares: NDArray[np.float32] = runs_in_piece.T @ np.sqrt(counts)
    shares /= shares.sum(axis=0)
    return runs_in_piece @ np.log(shares / (shares.mean(axis=1, keepdims=True) + 1e-12) + 0.02)
