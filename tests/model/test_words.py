import numpy as np
import polars as pl
import pytest

from moodwire.model.normalisation import clean, normalise, tag_parts
from moodwire.model.word_cache import WordCache
from moodwire.model.words import NO_WORD, locate, split_words


def spelled(words):
    return [words.take(np.array([row])).running().to_list() for row in range(len(words))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("see https://example.org/a?b=1#c now", ["see", "https://example.org/a?b=1#c", "now"]),
        ("#NeverAgain @some_one", ["#NeverAgain", "@some_one"]),
        ("Zorvex's app isn’t up", ["Zorvex's", "app", "isn’t", "up"]),
        ("what?!! fine... :-) ок)))", ["what", "?!!", "fine", "...", ":-)", "ок", ")))"]),
        ("❤️😡\u200f &lt;3", ["❤", "😡", "&lt;3"]),
        (
            "नमस्ते। 안녕 東京 Zorvex™ ﴿إن﴾ 3️⃣",
            ["नमस्ते", "।", "안녕", "東", "京", "Zorvex", "™", "﴿", "إن", "﴾", "3"],
        ),
        ("ter\u200bri\u034fble 👎🏽", ["terrible", "👎"]),
        ("ᴡᴏʀꜱᴛ sh*t :thumbs_down: :poop: :p", ["ᴡᴏʀꜱᴛ", "sh*t", ":thumbs_down:", ":poop:", ":p"]),
        (
            "ahttps://pic.twitter.com/x bpic.twitter.com/y",
            ["a", "https://pic.twitter.com/x", "b", "pic.twitter.com/y"],
        ),
        ("ร้านZorvexดี", ["ร้", "า", "น", "Zorvex", "ดี"]),
        ("padded\x00\x00 out\x1a", ["padded", "out"]),
        ("", []),
        (None, []),
    ],
)
def test_words_are_kept_as_typed(text, expected):
    assert spelled(split_words(pl.Series(["before", text, "after"]))) == [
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
        ("и\u0306од", "йод"),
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


def test_matching_and_scoring_share_one_cleaning():
    typed = pl.Series(["ᴡᴏʀꜱᴛ", "🅑𝐚ⓓ", "b\u0336a\u0336d", "İSTANBUL", "الخـــدمة", "Ещё", "#Nestlé"])
    assert clean(typed).to_list() == ["worst", "bad", "bad", "istanbul", "الخدمة", "еще", "#nestlé"]


def test_a_tag_or_handle_has_parts():
    tags = pl.Series(["#BBCNews_24", "@zorvex.bsky.social", "#zorvex_fail", ":zorvex_logo:", "iPhone"])
    parts = [["BBC", "News", "24"], ["zorvex"], ["zorvex", "fail"], ["zorvex", "logo"], []]
    assert tag_parts(tags).to_list() == parts


def test_words_are_located_through_invisible_characters():
    text = "a ter\u200brible terrible day"
    assert list(locate(text, split_words(pl.Series([text])).running())) == [
        (0, 1),
        (2, 11),
        (12, 20),
        (21, 24),
    ]


def test_words_that_fold_to_nothing_keep_their_lines():
    assert normalise(pl.Series(["ـ"] * 4 + ["a"])) == "\n\n\n\na\n"


def test_each_spelling_gets_one_number():
    running = np.random.default_rng(0).zipf(1.2, 100_000).astype(str).tolist()
    words = split_words(pl.Series([" ".join(running)]))
    assert words.running().to_list() == running
    assert sorted(words.spellings) == sorted(set(running))


def test_a_cache_computes_a_word_once_and_ends_in_a_row_of_zeros():
    computed = []

    def lengths(words):
        computed.extend(words)
        return (words.str.len_chars().to_numpy(),)

    cache = WordCache(lengths)
    cache.tables(pl.Series(["a", "bb"]))
    [table] = cache.tables(pl.Series(["ccc", "a"]))
    assert (table.tolist(), table[NO_WORD]) == ([3, 1, 0], 0)
    assert computed == ["a", "bb", "ccc"]


def test_a_word_in_steady_use_outlives_the_words_that_came_once():
    computed = []
    cache = WordCache(lambda words: computed.extend(words) or (np.zeros(len(words)),), size=1024)
    for batch in range(40):
        cache.tables(pl.Series([*map(str, range(50)), *(f"{batch}.{word}" for word in range(100))]))
    # The ring went round four times. A few words lose their slot to another, and are computed again.
    assert sum("." not in word for word in computed) < 150


def test_a_cache_that_overflows_stays_right():
    cache, rng = (
        WordCache(lambda words: (words.cast(pl.Int64).to_numpy(),), size=16),
        np.random.default_rng(0),
    )
    for _ in range(300):
        numbers = rng.permutation(60)[: rng.integers(40)]
        assert cache.tables(pl.Series(numbers).cast(pl.String))[0].tolist() == [*numbers, 0]
