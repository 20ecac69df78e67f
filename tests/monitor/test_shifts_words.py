import random

import pytest

from moodwire.monitor.shifts import keywords

FILLER = ["the", "a", "is", "my", "and", "to", "it", "so", "on", "for"]
EVERYDAY = [
    f"{first}{second}" for first in ("bo", "ka", "mi", "ru", "ze") for second in ("lan", "tor", "vik", "sep")
]


def posts(count, *phrases, seed=0, filler=FILLER):
    """Ordinary chatter about Zorvex, with one of the phrases somewhere in each post."""
    rng = random.Random(seed + len(phrases))
    texts = []
    for _ in range(count):
        words = [
            *rng.choices(filler, k=5),
            *rng.choices(EVERYDAY, k=4),
            "Zorvex",
            rng.choice(phrases or [""]),
        ]
        rng.shuffle(words)
        texts.append(" ".join(words))
    return texts


def test_phrases_come_whole_and_without_stop_words_or_links():
    during = posts(150, "Login Error", "the login error", "refund https://example.org/outage", "co-founder")
    assert sorted(keywords(during, posts(1000))) == ["co-founder", "login error", "refund"]


def test_the_most_telling_come_first():
    during = posts(200, "outage", "outage", "outage", "refund")
    assert keywords(during, posts(1000), limit=1) == ["outage"]


def test_russian_endings_do_not_repeat_a_word_and_a_negation_stays():
    filler = ["и", "в", "не", "на", "что", "это"]
    during = posts(150, "ошибка", "ошибку", "ошибки", "не работает", filler=filler)
    words = keywords(during, posts(1000, filler=filler))
    assert sorted(word[:5] for word in words) == ["не ра", "ошибк"]


def test_unspaced_scripts_are_joined_again():
    assert keywords(posts(60, "系统故障"), posts(500)) == ["系统故障"]


def test_the_topics_own_words_are_left_out_in_any_form():
    during = posts(150, "#Plinvek", "Plinvek's", "Плинвеке", "outage")
    assert keywords(during, posts(1000), ignore={"plinvek", "плинвек"}) == ["outage"]


def test_a_pasted_headline_leaves_room_for_the_rest():
    headline = "Regulator opens sweeping inquiry into billing practices after customers report hidden charges"
    pasted = [f"{headline} https://example.org/{number} via @reader{number}" for number in range(200)]
    words = keywords(pasted + posts(40, "outage", "refund"), posts(1000), limit=4)
    assert {"outage", "refund"} <= set(words)
    assert any(word in headline.lower() for word in words)


@pytest.mark.parametrize("seed", range(1, 4))
def test_like_posts_have_no_keywords(seed):
    assert keywords(posts(200, seed=seed), posts(1500)) == []


@pytest.mark.parametrize(
    ("during", "before"), [([], []), ([], ["a"]), (["a"] * 5, []), (["", "…"], ["", "!"])]
)
def test_nothing_to_compare(during, before):
    assert keywords(during, before) == []


def test_a_number_stays_whole():
    during = posts(150, "2,000 layoffs", "1.7bn")
    assert sorted(keywords(during, posts(1000))) == ["1.7bn", "2,000 layoffs"]


@pytest.mark.parametrize("quiet_posts", [0, 3])
def test_a_surge_on_a_quiet_topic_has_words_that_are_not_stop_words(quiet_posts):
    rng = random.Random(0)
    filler = ["the", "that", "with", "this", "they", "have", "about", "would", "and", "is"]
    during = [
        " ".join(
            [
                *rng.choices(filler, k=5),
                rng.choice(["battery recall", "overheating"]),
                *rng.choices(filler, k=5),
            ]
        )
        for _ in range(400)
    ]
    assert sorted(keywords(during, posts(quiet_posts))) == ["battery recall", "overheating"]


def test_when_words_must_be_given_the_most_over_represented_are():
    during, before = posts(300, "refund", *[""] * 4), posts(1000, "refund", *[""] * 6)
    assert keywords(during, before) == []
    assert "refund" in keywords(during, before, at_least=3)


def test_a_word_on_a_stop_list_stands_alone_only_if_that_is_allowed():
    during, before = posts(200, "problem", "refund"), posts(1000)
    assert sorted(keywords(during, before)) == ["problem", "refund"]
    assert {"problem", "refund"} & set(keywords(during, before, unlisted=True)) == {"refund"}
