import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from moodwire.model.labels import LABELS
from moodwire.training.corpora import read_corpora
from moodwire.training.measures.figures import calibration_figure, label_figures
from moodwire.training.measures.suite import measure_posts
from moodwire.training.word_counts import count_words


def answers(probabilities):
    frame = pl.DataFrame(np.array(probabilities), schema=LABELS, orient="row")
    return frame.with_columns(label=pl.Series([LABELS[best] for best in np.argmax(probabilities, axis=1)]))


def test_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, given = rng.choice(LABELS, 900, p=[0.2, 0.5, 0.3]), answers(rng.dirichlet([1, 2, 1], 900))
    figures = label_figures("made up", pl.DataFrame({"label": truth}), given)
    assert {name: figure.value for name, figure in figures.items()} == pytest.approx(
        {
            "macro-F1": metrics.f1_score(truth, given["label"], average="macro"),
            "macro-recall": metrics.recall_score(truth, given["label"], average="macro"),
            "accuracy": metrics.accuracy_score(truth, given["label"]),
        }
    )
    accuracy = figures["accuracy"]
    normal_width = 2 * 1.96 * (accuracy.value * (1 - accuracy.value) / 900) ** 0.5
    assert accuracy.high - accuracy.low == pytest.approx(normal_width, rel=0.2)


def test_a_test_without_neutrals_asks_only_which_way():
    posts = pl.DataFrame({"label": ["negative", "positive"]})
    assert label_figures("", posts, answers([[0.3, 0.6, 0.1], [0.1, 0.6, 0.3]]))["accuracy"].value == 1


def test_calibration_error_is_the_gap_between_confidence_and_hits():
    posts = pl.DataFrame({"label": ["positive"] * 6 + ["negative"] * 4})
    assert calibration_figure("", posts, answers([[0.05, 0.1, 0.85]] * 10)).value == pytest.approx(0.25)


def test_a_topic_is_judged_by_its_net_sentiment():
    posts = pl.DataFrame({"label": ["positive", "negative", "positive", "neutral"], "topic": list("aabb")})
    given = answers([[1, 0, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]])
    assert list(measure_posts("", posts, given))[-1].value == pytest.approx((0 + 1) / 2)


def test_a_corpus_labelled_by_emoticon_is_read_without_them(tmp_path):
    post = {"text": "ну вот :( опять((( :D ;-) http://t.co/aD", "lang": "ru", "label": "negative"}
    (tmp_path / "rutweetcorp.test.jsonl").write_text(json.dumps(post))
    assert read_corpora(tmp_path, "*.test")["text"].item().split() == ["ну", "вот", "опять", "http"]


def test_names_are_told_by_their_capitals_inside_sentences():
    posts = [("Great to see Ingrid at the show", "en"), ("das ist doch eine Katastrophe hier", "de")]
    posts += [("What A Lovely Day", "en"), ("two muslims", "en")]
    counts = count_words(pl.DataFrame(posts * 5, schema=["text", "lang"], orient="row"))
    assert set(counts.filter("is_name")["word"]) == {"ingrid", "muslims"}
