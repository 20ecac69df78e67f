"""Finding a named target, and the shipped model's attitude to it."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from moodwire.model import Classifier
from moodwire.model.targets import find_targets
from moodwire.model.words import Targets, split_words

RELEASED = Path(__file__).parents[1] / "released" / "bundles" / "shipped"
RIVALS = "Zorvex is great, unlike Plinvek which is a scam"


def questions(*asked):
    """Each is a post's row, and then its target's positions."""
    offsets = np.cumsum([0, *(len(each) - 1 for each in asked)])
    positions = np.array([position for each in asked for position in each[1:]], dtype=np.int64)
    return Targets(np.array([each[0] for each in asked]), positions, offsets)


@pytest.mark.parametrize(
    ("name", "text", "mentions"),
    [
        ("zorvex", "ZORVEX, #Zorvex and Zorvex's app", ["ZORVEX", "#Zorvex", "Zorvex's"]),
        ("zorvex", "@AskZorvex #BoycottZorvex zorvexes", ["@AskZorvex"]),
        ("art", "@party art party", ["art"]),
        ("Best Buy", "the best buy at #BestBuy is best", ["best", "buy", "#BestBuy"]),
        ("nestle", "de l'Nestlé", ["l'Nestlé"]),
        ("Почта", "на почту и почтальон", ["почту"]),
        ("삼성", "삼성은 좋다", ["삼성은"]),
        ("任天堂", "今日は任天堂の天気", ["任", "天", "堂"]),
        ("Best Buy", "the best", []),
        ("!", "", []),
        ("", "@user anything", []),
        (None, "anything", []),
    ],
)
def test_a_name_is_found_as_people_write_it(name, text, mentions):
    words = split_words(pl.Series(["zorvex best", text, "buy zorvex"]))
    found = find_targets(words, pl.Series([None, name, None], dtype=pl.String))
    assert found.offsets.tolist() == [0, 0, len(mentions), len(mentions)]
    assert words.running().gather(found.positions + words.offsets[1]).to_list() == mentions


@pytest.mark.parametrize(
    ("text", "target", "label"),
    [
        ("I am at Best Buy", "best buy", "neutral"),
        ("Liquid Death comes in cans", "liquid death", "neutral"),
        (RIVALS, "Zorvex", "positive"),
        (RIVALS, "Plinvek", "negative"),
        ("Halyk лучше, чем этот ужасный Kaspi", "Halyk", "positive"),
        ("Halyk лучше, чем этот ужасный Kaspi", "Kaspi", "negative"),
        ("Literally anything is better than Zorvex", "zorvex", "negative"),
        ("@ZorvexSupport you lost my suitcase and nobody helps", "zorvex", "negative"),
    ],
)
def test_the_attitude_to_a_target(shipped_classifier, text, target, label):
    assert shipped_classifier.score([text], [target])[0].label == label


def test_what_a_target_is_called_changes_nothing(shipped_classifier):
    names = ["Smiles", "Best Buy", "Liquid Death", "@awful", "任天堂"]
    verdicts = shipped_classifier.score([f"We went to {name} after work again" for name in names], names)
    assert len({verdict.score for verdict in verdicts}) == 1


def test_a_bundle_that_knows_no_targets_gives_the_tone():
    classifier, texts = Classifier(RELEASED, device="cpu"), ["the parcel ter\u200brible", "not good"]
    asked = classifier.score_words(split_words(pl.Series(texts)), questions((0, 1), (0,), (1, 0, 1)))
    assert not classifier.knows_targets
    assert asked.equals(classifier.score_texts(texts)[[0, 0, 1]])
    assert classifier.explain(texts, ["parcel", None]) == classifier.explain(texts)


def test_there_is_a_target_or_none_for_each_text(shipped_classifier):
    with pytest.raises(ValueError, match="2 texts and 1 targets"):
        shipped_classifier.score(["a", "b"], ["a"])
    with pytest.raises(TypeError, match="list"):
        shipped_classifier.score(["a"], "a")


def test_a_missing_cell_of_pandas_is_none(shipped_classifier):
    nan = float("nan")
    assert shipped_classifier.score(["good", nan], [nan, "x"]) == shipped_classifier.score(["good", None])


def test_no_target_or_one_that_is_not_mentioned_gives_the_tone(shipped_classifier):
    texts = [RIVALS, RIVALS]
    assert shipped_classifier.score(texts, [None, "Acme"]) == shipped_classifier.score(texts)


def test_an_answer_depends_on_its_post_and_target_alone(shipped_classifier):
    texts = [
        RIVALS,
        "",
        "ეს Zorvex სერვისი საშინელია",
        "任天堂の新作は最高 #SoGood",
        "Zorvex " * 40 + "is slow",
    ]
    words = split_words(pl.Series(texts))
    asked = [(0, 0), (0,), (0, 5), (0, 5, 0, 5), (1,), (2, 1), (3, 0, 1, 2), (3,), (4, 3, 9)]
    together = shipped_classifier.score_words(words, questions(*asked))
    for (row, *positions), answer in zip(asked, together.iter_rows(), strict=True):
        alone = split_words(pl.Series([texts[row]]))
        assert shipped_classifier.score_words(alone, questions((0, *positions))).row(0) == answer


def test_each_questions_shares_add_up_to_its_score(shipped_classifier):
    texts = [RIVALS, "I lo\u200bve my Best Buy 最高です"]
    asked = questions((0, 0), (0, 5), (0,), (1, 3, 4))
    scores = shipped_classifier.score_words(split_words(pl.Series(texts)), asked)["score"]
    explained = shipped_classifier.explain(texts, asked)
    for row, shares, score in zip(asked.rows, explained, scores, strict=True):
        assert sum(each.share for each in shares) == pytest.approx(score, abs=1e-4)
        assert all(texts[row][each.start : each.end] == each.word for each in shares)
        assert re.findall(r"\w", "".join(each.word for each in shares)) == re.findall(r"\w", texts[row])


@pytest.mark.parametrize("after", [0, 5, 100])
def test_a_target_late_in_a_long_post_is_judged_by_what_is_said_there(shipped_classifier, after):
    praise, plain = "I love this town, what a wonderful day. ", "The meeting is on Monday at the town hall. "
    text = praise * 80 + plain * 60 + "Zorvex is a horrible scam. " + plain * after
    verdicts = shipped_classifier.score([text, text], ["Zorvex", None])
    assert [verdict.label for verdict in verdicts] == ["negative", "positive"]
    late, whole = shipped_classifier.explain([text, text], ["Zorvex", None], orders=1)
    assert sum(each.share for each in late) == pytest.approx(verdicts[0].score, abs=1e-3)
    assert {"Zorvex", "scam"} <= {each.word for each in late}
    assert all(" " not in each.word for each in late)
    assert whole[0].start == 0 < late[0].start
