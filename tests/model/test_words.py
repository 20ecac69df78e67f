import gc
import weakref

import numpy as np
import polars as pl
import pytest

from moodwire.model.normalisation import normalise
from moodwire.model.words import NO_WORD, WordCache, WordSplitter


def spelled(words):
    return [words.lexicon.spell(words.take(np.array([row])).ids).to_list() for row in range(len(words))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("see https://example.org/a?b=1#c now", ["see", "https://example.org/a?b=1#c", "now"]),
        ("#NeverAgain @some_one", ["#NeverAgain", "@some_one"]),
        ("Zorvex's app isn’t up", ["Zorvex's", "app", "isn’t", "up"]),
        ("what?!! fine... :-) ок)))", ["what", "?!!", "fine", "...", ":-)", "ок", ")))"]),
        ("❤️😡\u200f &lt;3", ["❤", "😡", "&lt;3"]),
        ("", []),
        (None, []),
    ],
)
def test_words_are_kept_as_typed(text, expected):
    assert spelled(WordSplitter().split(pl.Series(["before", text, "after"]))) == [
        ["before"],
        expected,
        ["after"],
    ]


@pytest.mark.parametrize(
    ("typed", "folded"),
    [
        ("GOOOOOD", "good"),
        ("baaaad", "bad"),
        ("оооочень", "очень"),
        ("ещё", "еще"),
        ("𝐛𝐨𝐥𝐝", "bold"),
        ("isn’t", "isn't"),
        ("#NeverAgain", "# never again"),
        ("iPhone", "iphone"),
        ("@someone", "@user"),
        ("HTTPS://example.org/A", "http"),
        (":-)))))", ":))"),
        ("جَمِيـــل", "جميل"),
    ],
)
def test_ways_of_typing_a_word_fold_into_one(typed, folded):
    assert normalise(pl.Series([typed])) == f"{folded}\n"


def test_words_that_fold_to_nothing_keep_their_lines():
    assert normalise(pl.Series(["ـ"] * 4 + ["a"])) == "\n\n\n\na\n"


def test_a_cache_computes_each_word_once_and_keeps_a_row_of_zeros():
    computed = []

    def lengths(words):
        computed.extend(words)
        return words.str.len_chars().to_numpy()

    cache, splitter, other = WordCache(lengths), WordSplitter(), WordSplitter()
    cache.table(splitter.split(pl.Series(["a bb a"])))
    cache.table(other.split(pl.Series(["elsewhere"])))
    words = splitter.split(pl.Series(["bb " + " ".join("c" * size for size in range(3, 40))]))
    table = cache.table(words)
    assert table[words.ids].tolist() == list(range(2, 40))
    assert table[NO_WORD] == 0
    assert len(computed) == len(set(computed))


def test_a_full_lexicon_is_dropped_with_its_cached_rows():
    cache, splitter = WordCache(lambda words: words.str.len_chars().to_numpy()), WordSplitter(max_words=2)
    old_table = weakref.ref(cache.table(splitter.split(pl.Series(["a bb ccc"]))))
    words = splitter.split(pl.Series(["dddd"]))
    gc.collect()
    assert cache.table(words)[words.ids].tolist() == [4]
    assert old_table() is None
