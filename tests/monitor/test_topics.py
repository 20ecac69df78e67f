import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.errors import MoodwireError
from moodwire.model.words import split_words
from moodwire.monitor.pipeline.match import PREFILTER_FROM_ITEMS, Pipeline
from moodwire.monitor.topics.config import Topic, TopicsConfig, checked_topic, load_topics
from moodwire.monitor.topics.matcher import Matcher
from moodwire.monitor.topics.parser import QueryError, parse
from moodwire.monitor.topics.prefilter import could_match
from moodwire.monitor.topics.terms import SEARCH_FROM_WORDS, Term, TermIndex, query_words
from support.monitors import items_of
from support.streams import make_posts

MANY_STEMS = [Topic(f"t{number}", f"q{number}") for number in range(201)]


def match(queries, texts, **fields):
    items = pl.DataFrame({"text": texts, **fields}).cast(pl.String)
    matcher = Matcher([parse(query) for query in queries])
    targets, topics = matcher.match(split_words(items["text"]), items.select(**matcher.columns))
    for number, query in enumerate(queries):
        for others in ([], MANY_STEMS):  # Many stems are not sieved.
            passes = items.with_columns(passes=could_match([Topic("t", query), *others]))["passes"]
            assert passes.gather(targets.rows[topics == number]).all(), f"the prefilter loses {query}"
    return targets, topics


def matches(queries, texts, **fields):
    targets, topics = match(queries, texts, **fields)
    return list(zip(targets.rows.tolist(), topics.tolist(), strict=True))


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
        (
            "zorvex",
            ["#ZorvexDown", "#BoycottZorvex", "#zorvex_fail", "@ZorvexSupport", "#Zorvex2027", "#ZORVEXDown"],
            ["#Zorvexia", "#zorvexdown", "@someone@zorvex.example", "ZorvexDown"],
        ),
        ("art", ["#ModernArt"], ["#party", "#PartyTime", "#StartUp"]),
        ("wework", ["#WeWorkIPO", "#we_work", "@WeWorkUK"], ["we work", "#WeWorked"]),
        (
            '"best buy"',
            ["#BestBuy", "@bestbuy", "#NoBestBuy", "#best_buy"],
            ["#BestDeals buy", "bestbuy"],
        ),
        ("#zorvex OR @zorvex", ["#Zórvex"], ["#ZorvexDown", "@ZorvexSupport"]),
        ('"zorvex"', ["𝐙𝐨𝐫𝐯𝐞𝐱", "Zor\u200bvex"], ["#ZorvexDown", "Zórvex"]),
        (
            "zorvex",
            [
                *(f"Zor{mark}v{mark}ex" for mark in "\u200b\u200c\u200d\u200e\ufeff\u034f"),
                "Ｚｏｒｖｅｘ",
            ],
            ["zor vex"],
        ),
        ("nestle", ["Nestlé", "NESTLÉ", "Nestle\u0301"], ["nestles"]),
        ("café OR straße OR şişli", ["cafe", "STRASSE", "SISLI", "ŞİŞLİ'de"], ["caf"]),
        ('"cafe"', ["Cafe"], ["café"]),
        ("халық", ["халык", "ХАЛЫКТЫН", "халықтың", "халыгы"], ["халат"]),
        ("кызмет", ["қызмет", "қызметіңіз", "кызметинде"], ["кызметкер"]),
        ("лен OR мой", ["лена", "мой"], ["Ленин", "мои"]),
        ("ارامكو", ["أرامكو", "وأرامكو", "لأرامكو", "#أرامكو_السعودية"], ["ارام"]),
        ("الخدمة", ["والخدمة", "الخـــدمة", "الخِدْمَة", "بالخدمة", "للخدمة", "الخدمه"], ["الخدم"]),
        ("خدمة", ["الخدمة", "خدمتهم", "وللخدمة"], ["مستخدمة"]),
        ('"халық банк"', ["Халық банкте", "халык банки"], ["халық және банк"]),
        ("халық-банк", ["Халық банкте"], ["банк халық"]),
        ("삼성 OR zorvex", ["삼성이", "삼성에서는", "Zorvex는", "Zorvex'in"], ["삼성동"]),
        ("ไปรษณีย์", ["วันนี้ไปรษณีย์ส่งช้ามาก"], ["วันนี้ส่งช้ามาก"]),
        (
            "ゾルベックス OR 快递",
            ["今ゾルベックスが", "ｿﾞﾙﾍﾞｯｸｽ", "这个快递太慢"],
            ["ソルヘックス", "快点递"],
        ),
        ("a –b", ["a"], ["a b"]),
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


def test_fields_match_the_author_the_site_and_kept_columns():
    queries = ["author:@Ann", 'author:"Bo Li"', "site:example.org", "site:https://www.news.example.org/"]
    queries += ['field."Sales region":"North East"', "field.tier:1"]
    found = matches(
        queries,
        ["a", "a", "see https://example.org/a"],
        author=["@ann", "bo li", "anna"],
        url=["https://News.Example.org:8/a", "http://example.org", "https://notexample.org/?example.org"],
        fields=['{"Sales Region":"north east"}', '{"tier":"1"}', None],
    )
    assert found == [(0, 0), (0, 2), (0, 3), (0, 4), (1, 1), (1, 2), (1, 5)]


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("zorvex OR зорвекс", "Zorvex's app, в Зорвексе", "Zorvex's Зорвексе"),
        ("zorvex AND (slow OR awful)", "awful slow Zorvex", "Zorvex"),
        ("lang:en zorvex NEAR/3 slow NOT quillo", "slow Zorvex", "Zorvex"),
        ("(slow OR awful) AND target:(zorvex OR quillo)", "awful Zorvex", "Zorvex"),
        ('app target:"best buy"', "the Best-Buy app", "Best - Buy"),
        ("outage OR crash target:*", "an outage", ""),
        ("😡 zorvex", "😡 Zorvex", "Zorvex"),
        ("zorvex", "#BoycottZorvex @ZorvexSupport #Zorvex", "@ZorvexSupport #Zorvex"),
        ("NOT spam", "ham", ""),
        ("*", "anything", ""),
    ],
)
def test_the_target_is_the_subject_of_the_query(query, text, marked):
    targets, topics = match(["other", query], ["other words", text], lang=["en", "en"])
    assert (targets.rows[-1], topics[-1]) == (1, 1)
    words = split_words(pl.Series([text])).running()
    assert " ".join(words.gather(sorted(set(targets.positions[targets.offsets[-2] :])))) == marked


def test_a_verdict_depends_on_no_other_topic_and_is_the_one_explained(shipped_classifier):
    texts = [
        "Zorvex is great, unlike Plinvek which is a scam",
        "nothing",
        "#BoycottZorvex",
        "I hate Plinvek",
    ]
    items = items_of([{"text": text} for text in texts * 2], 0)
    topics = [Topic(query, query) for query in ("zorvex", "plinvek", "*")]
    pipeline = Pipeline(shipped_classifier, topics)
    together = pipeline.matches(items)
    for topic in topics:
        alone = Pipeline(shipped_classifier, [topic]).matches(items).drop("topic")
        assert alone.equals(together.filter(topic=topic.key).drop("topic"))
        explained = pipeline.explain(items["text"][alone["row"]].to_list(), [topic.key] * len(alone))
        sums = [sum(word.share for word in shares) for shares in explained]
        assert sums == pytest.approx(alone["score"].fill_null(0).to_list(), abs=1e-3)
    assert pipeline.matched_spans(texts, [topics[0].key] * 4) == [[(0, 6)], [], [(0, 14)], []]
    assert pipeline.target_words(texts, [topics[1].key] * 4) == ["Plinvek", None, None, "Plinvek"]


@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(st.lists(st.lists(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=3), min_size=20))
def test_the_prefilter_keeps_a_post_for_each_of_its_words(insertions):
    texts = [f"zor{''.join(characters)}vex" for characters in insertions]
    words = {word for text in texts[:3] for word in query_words(text) if word.isalnum()}
    assert matches(["zorvex", *(f'"{word}"' for word in words)], [*texts, "Zorvex"])


def test_with_no_topics_nothing_matches(shipped_classifier):
    assert Pipeline(shipped_classifier, ()).matches(items_of([{"text": "a"}] * 2, 0)).is_empty()


def test_a_large_batch_is_prefiltered_and_gives_the_same_matches(shipped_classifier):
    items = items_of(make_posts(PREFILTER_FROM_ITEMS, start_s=0, end_s=1), 0)
    pipeline = Pipeline(shipped_classifier, [Topic("a", "zorvex"), Topic("b", "ужас OR source:other")])
    whole, part = pipeline.matches(items), pipeline.matches(items[:-1])
    assert len(part) > 300
    assert whole.filter(pl.col("row") < len(items) - 1).equals(part)


def test_many_new_words_are_searched_first_and_give_the_same_terms():
    typed = [
        "Zorvex's",
        "#BoycottZORVEX",
        "𝐳orve\u0301x",
        "zor_vex",
        "ДОСТАВКУ",
        "서비스가",
        "…",
        "ʼ",
        "&amp;",
        "no",
    ]
    terms = [Term(text, "inflected") for text in ("zorvex", "доставка", "서비스", "&")]
    index = TermIndex(terms)
    alone = index.look_up(pl.Series(typed)).tolist()
    assert [int(np.sign(found)) for found in alone] == [1, 1, 1, 0, 1, 1, -1, -1, 1, 0]
    assert index.look_up(pl.Series(typed * SEARCH_FROM_WORDS)).tolist() == alone * SEARCH_FROM_WORDS


@pytest.mark.parametrize("query", ["zorvex", "zorvex OR 서비스", "zorvex OR खराब"])
def test_the_prefilter_sees_through_underscores_and_passes_few_in_vain(query):
    texts = pl.DataFrame({"text": ["#Zor_vex", "#Zor__\u200bVex", "@or_ever", "사진이 좋아요", "राम का घर"]})
    passes = texts.select(could_match([Topic("t", query)])).to_series()
    assert passes.to_list() == [True, True, False, False, False]


def test_the_prefilter_rules_out_what_holds_no_stem():
    texts = pl.DataFrame({"text": ["Zorvex", "naïve 😀", "ДОСТАВКУ", "Привет", "a_b", None]})
    passes = texts.select(could_match([Topic("t", "zorvex OR доставка")])).to_series()
    assert passes.to_list() == [True, False, True, False, False, False]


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
        ('"flight delayed"~3', "NEAR/3 delayed.* character 17"),
        *((f"a {near} b", "NEAR/3") for near in ("ONEAR/3", "W/3", "PRE/2", "ADJ3", "AROUND(3)", "NEAR/3f")),
        ("roam~", "no fuzzy match"),
        ("zorvex^2", "no weights"),
        *((query, "other signs") for query in ("{Zorvex}", "[a TO b]", "/zor.ex/", "<<<note>>>", r"a\-b")),
        *((query, "OR or AND") for query in ("a && b", "a || b", '+"a b"')),
        ("a !b", "write NOT"),
        ("a XOR b", "AND, OR and NOT"),
        ("deliver$", "only wildcard"),
        *((query, "only fields") for query in ("min_faves:10", "is:retweet", 'title:"a b"', "author.name:a")),
        *((query, "one whole value") for query in ("author:", "author:an*", "site:a.org/b", "author:(a)")),
        ("target:(a b)", "a target is"),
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


def test_an_error_points_into_the_query_as_it_was_typed():
    with pytest.raises(QueryError) as refusal:
        checked_topic("name", "  a   OR  )")
    assert (refusal.value.position, refusal.value.problem) == (10, "a word is missing")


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
        assert (config.topics, bool(config.error)) == ((Topic("a", "a"),), True)
    assert caplog.text.count("keeping the old topics") == 4
    file.write_text('[topics]\nb = "b"')
    assert [config.reload() for _ in range(3)] == [False, True, False]
    assert (config.topics, config.error) == ((Topic("b", "b"),), None)


def test_a_handle_matches_by_its_name_or_whole_and_never_by_its_server():
    queries = ["zorvex", "@zorvex", "@zorvex@example.social", "social"]
    texts = ["hi @zorvex@example.social", "hi @Zorvex.bsky.social.", "Zor\u00advex"]
    assert matches(queries, texts) == [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0)]


def test_threads_that_share_a_pipeline_get_what_each_would_alone(shipped_classifier):
    topics = [Topic(f"t{number}", f"brand{number}x*") for number in range(300)]
    rng = random.Random(0)

    def text():
        return " ".join(f"#Brand{rng.randrange(300)}xLove{rng.randrange(9)} is good" for _ in range(2))

    batches = [items_of([{"text": text()} for _ in range(1200)], 0) for _ in range(12)]
    alone = list(map(Pipeline(shipped_classifier, topics).matches, batches))
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(Pipeline(shipped_classifier, topics).matches, batches))
    assert all(len(one) > 2000 and one.equals(other) for one, other in zip(alone, shared, strict=True))
