import os
import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.errors import MoodwireError
from moodwire.model.words import split_words
from moodwire.monitor.topics.config import Topic, TopicsConfig, load_topics
from moodwire.monitor.topics.matcher import Matcher
from moodwire.monitor.topics.query import parse


def matches(queries, texts, **fields):
    columns = {name: pl.Series(values, dtype=pl.String) for name, values in fields.items()}
    rows, topics = Matcher([parse(q) for q in queries]).match(split_words(pl.Series(texts)), columns)
    return list(zip(rows.tolist(), topics.tolist(), strict=True))


@pytest.mark.parametrize(
    ("query", "yes", "no"),
    [
        (
            "zorvex OR зорвекс",
            [
                "#Zorvex",
                "Zorvex's",
                "Zorvex’s",
                "@ZORVEX",
                "в Зорвексе",
                "Зорвекстің",
                "Zorvex-ке",
                "d'Zorvex",
            ],
            [
                "https://example.org/#zorvex",
                "www.zorvex.example",
                "zorvex.org/a",
                "zorvexia",
                "зорвексизм",
            ],
        ),
        ("#art", ["#arthttps://example.org/a", "#artpic.twitter.com/a"], ["seehttps://example.org/#art"]),
        ("art", ["Art!", "(art)"], ["party", "artist"]),
        ("доставка", ["доставку", "с ДОСТАВКОЙ", "доставками"], ["доставщик"]),
        ("звонок OR новый", ["звонка", "нового", "новыми"], ["новость", "звонить"]),
        ("мектеп", ["мектептерде", "мектебіміз", "мектепке"], ["мектепшілік"]),
        ("ёлка", ["Елки", "ёлке"], ["белка"]),
        ('"зорвекс"', ["Зорвекс", "#зорвекс"], ["Зорвексе"]),
        ('"zorvex pay"', ["Zorvex Pay's fee", "zorvex-pay"], ["pay zorvex", "zorvex to pay", "zorvex"]),
        ("“customer serv*”", ["customer service"], ["customers service"]),
        ("deliver*", ["Delivery", "#delivered", "deliver"], ["undelivered", "https://delivery.example"]),
        ("http*", ["httpd"], ["https://example.org"]),
        ("#zorvex", ["#ZORVEX"], ["zorvex", "@zorvex", "#zorvexpay"]),
        ("@zorvex", ["hi @Zorvex!"], ["zorvex", "#zorvex"]),
        ("c++ OR AT&T OR $zrvx", ["I write C++", "AT&amp;T", "$ZRVX"], ["plan c", "at t", "zrvx"]),
        ("😡", ["so😡😡"], ["so 😀"]),
        ("a b OR c", ["b a", "c"], ["a", "b"]),
        ("a AND (b OR c) NOT d", ["a c"], ["a c d", "a"]),
        ("a -b", ["a"], ["a b"]),
        ("NOT spam", ["ham", ""], ["spam"]),
        ('app NEAR/1 (slow OR "very bad")', ["app is slow", "very bad, that app"], ["app is so slow", "app"]),
        ("go NEAR/0 go", ["go go"], ["go"]),
        ("*", ["anything", "!"], []),
    ],
)
def test_a_query_matches_what_it_says(query, yes, no):
    assert [(yes + no)[row] for row, _ in matches([query], yes + no)] == yes


def test_a_match_never_spans_two_posts():
    assert matches(['"a b"', "a NEAR/100 b"], ["x a", "b x"]) == []


def test_fields_match_the_language_and_the_source():
    found = matches(
        ["a lang:ru", "source:Bluesky", "NOT source:bluesky"],
        ["a", "a"],
        lang=["ru", "en"],
        source=[None, "bluesky"],
    )
    assert found == [(0, 0), (0, 2), (1, 1)]


def random_query(rng, depth):
    """A query, and a naive judge of it."""
    kind = rng.choice(["word", "phrase", "near"] + ["AND", "OR", "NOT"] * min(depth, 2))
    a, b, gap = rng.choice("abcdef"), rng.choice("abcdef"), rng.randrange(3)
    if kind == "word":
        return a, lambda words: a in words
    if kind == "phrase":
        return f'"{a} {b}"', lambda words: a + b in "".join(words)
    if kind == "near":
        return f"{a} NEAR/{gap} {b}", lambda words: any(
            x == a and y == b and 0 < abs(i - j) <= gap + 1
            for i, x in enumerate(words)
            for j, y in enumerate(words)
        )
    (left, judge_left), (right, judge_right) = random_query(rng, depth - 1), random_query(rng, depth - 1)
    if kind == "NOT":
        return f"NOT ({left})", lambda words: not judge_left(words)
    join = all if kind == "AND" else any
    return f"({left}) {kind} ({right})", lambda words: join([judge_left(words), judge_right(words)])


def test_all_topics_at_once_agree_with_a_naive_judge():
    rng = random.Random(1)
    queries, judges = zip(*(random_query(rng, 3) for _ in range(150)), strict=True)
    posts = [rng.choices("abcdefgh", k=rng.randrange(9)) for _ in range(200)]
    expected = [(row, n) for row, words in enumerate(posts) for n, judge in enumerate(judges) if judge(words)]
    assert matches(queries, [rng.choice([" ", ", "]).join(words) for words in posts]) == expected


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("a OR", "a word is missing, at character 5: a OR▶"),
        ("a (b OR c", r"never closed, at character 3: a ▶\(b OR c"),
        ("a)", "closes nothing, at character 2"),
        ('a "b c', "quote is never closed, at character 3"),
        ("a or b", "write OR"),
        ("a, b", "join words with OR"),
        ("'a b'", "double quotes"),
        ("a NEAR b", "NEAR/3"),
        ("a NEAR/2 (b c)", "each side of NEAR"),
        ("*ing", "only end a word"),
        ("from:someone", "only fields"),
        ("lang:russian", "lang:ru"),
        ("https://example.org", "links are never searched"),
        ("lang:kz", "lang:kk"),
        ("a ИЛИ b", "AND, OR and NOT"),
        ("+a +b", "OR or AND"),
        ("we?ork", "only wildcard"),
        ("ceo=neumann", "NAME=QUERY"),
        ("topics.toml", "--topics"),
        ("", "a word is missing"),
        ("(" * 500, "nests more than"),
        ("a " * 6000, "over 10,000 characters"),
    ],
)
def test_a_bad_query_is_refused_at_its_place(query, message):
    with pytest.raises(MoodwireError, match=message):
        parse(query)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*'()"*-#@: ', "OR", "NOT", "NEAR/2", "a", "lang:", "ё"]) | st.text(max_size=3))
)
def test_any_text_is_a_usable_query_or_a_one_line_error(pieces):
    try:
        outcome = matches([" ".join(pieces)], ["a ё"], lang=["en"], source=["x"])
    except MoodwireError as error:
        outcome = len(str(error).splitlines())
    assert outcome in ([], [(0, 0)], 1)


def test_options_name_topics():
    assert load_topics([]) == (Topic("all", "*"),)
    assert load_topics(["zorvex", "x = a OR b"]) == (Topic("zorvex", "zorvex"), Topic("x", "a OR b"))
    with pytest.raises(MoodwireError, match="two topics"):
        load_topics(["a", "a=b"])


def test_counts_are_keyed_by_the_query_alone():
    assert load_topics(["a=x  OR y"])[0].key == Topic("b", "x OR y").key == "70ae61f45e2c"
    assert Topic("a", "x OR z").key != "70ae61f45e2c"


def test_a_broken_file_keeps_the_old_topics_and_a_mended_one_replaces_them(tmp_path, caplog):
    file = tmp_path / "topics.toml"
    file.write_text('\ufeff[topics]\r\na = "a"\r\n')
    config = TopicsConfig([], file)
    for number, broken in enumerate(["", "[topics]\na = (", '[topics]\na = "a OR"', "[topics]\na = 1"]):
        file.write_text(broken)
        os.utime(file, (number, number))
        assert [config.reload() for _ in range(3)] == [False] * 3
        assert (config.topics, config.is_broken) == ((Topic("a", "a"),), True)
    assert caplog.text.count("keeping the old topics") == 4
    file.write_text('[topics]\nb = "b"')
    assert [config.reload() for _ in range(3)] == [False, True, False]
    assert (config.topics, config.is_broken) == ((Topic("b", "b"),), False)


def test_a_handle_matches_by_its_name_or_whole_and_never_by_its_server():
    queries = ["zorvex", "@zorvex", "@zorvex@example.social", "social"]
    texts = ["hi @zorvex@example.social", "hi @Zorvex.bsky.social.", "Zor\u00advex"]
    assert matches(queries, texts) == [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0)]
