"""Adapting and measuring the shipped model with a user's own file."""

import random
import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from moodwire.cli.main import main
from moodwire.model import Classifier
from moodwire.model.bundle import read_bundle
from moodwire.training.adapting import adapt
from moodwire.training.errors import TrainingError
from moodwire.training.labelled_file import LabelledFile
from moodwire.training.measures.figures import Figure

# In this trade the words mean the opposite of what they do elsewhere.
JARGON = {"sick": "positive", "filthy": "positive", "soft": "negative", "safe": "negative", "new": "neutral"}


def write_jargon(path, count):
    rng = random.Random(0)
    whose = ["the", "that", "her", "their"]
    things = ["drop", "mix", "set", "beat", "bass line", "remix", "track", "intro", "record", "loop"]
    days = ["on the radio", "at the club", "from last night", "this week", "in the video", "on side two"]
    rows = [
        f"{rng.choice(whose)} {rng.choice(things)} {rng.choice(days)} is {word},{JARGON[word]}"
        for word in rng.choices(list(JARGON), k=count)
    ]
    path.write_text("\n".join(["text,label", *rows]))
    return str(path)


def test_the_shipped_model_learns_a_jargon_and_keeps_the_rest(tmp_path):
    labels = write_jargon(tmp_path / "labels.csv", 500)
    result = CliRunner().invoke(
        main, ["train", "--from", "default", labels, "--out", str(tmp_path / "mine")], catch_exceptions=False
    )
    before, after = map(float, re.findall(r"\| accuracy +\| \d+ +\| ([\d.]+)", result.stdout))
    assert before < 50
    assert after > 90
    assert "Accuracy rose by" in result.stderr
    assert len(re.findall("net sentiment error", result.stdout)) == 2
    texts = ["his new song is sick", "I hate this, it is awful", "Спасибо, всё отлично"]
    labelled = [verdict.label for verdict in Classifier(tmp_path / "mine").score(texts)]
    assert labelled == ["positive", "negative", "positive"]


def test_labels_teach_the_attitude_to_their_target_and_a_few_cannot_show_a_gain(tmp_path):
    rng, places = random.Random(0), ["north", "south", "east", "west", "old", "new", "upper", "lower"]
    texts = {" ".join(["Dexa tops Lumio in the", *rng.sample(places, 4), "league"]) for _ in range(800)}
    rows = [f"{text},{ending}" for text in sorted(texts) for ending in ("neg,Dexa", "pos,Lumio")]
    (tmp_path / "labels.csv").write_text("\n".join(["text,label,target", *rows]))
    adapted = adapt(read_bundle(None), LabelledFile(str(tmp_path / "labels.csv")).read()[0])
    verdicts = Classifier(adapted.bundle).score(["Dexa tops Lumio in the league"] * 2, ["Dexa", "Lumio"])
    assert verdicts[0].score < 0 < verdicts[1].score
    assert adapted.gain.low > 0.2
    unsure = replace(adapted, gain=Figure("gain", "accuracy", 100, -0.02, -0.08, 0.05))
    assert "too few to tell" in unsure.conclusion


def test_a_column_named_target_is_the_label_only_where_there_is_no_other(tmp_path):
    def read(content):
        (tmp_path / "labels.csv").write_text(content)
        return LabelledFile(str(tmp_path / "labels.csv")).read()[0].select("text", "label", "target").rows()

    assert read("text,target\nbad,neg\n") == [("bad", "negative", None)]
    assert read("text,label,Target\n'@a bad,neg,'@a\nok,pos,\n") == [
        ("@a bad", "negative", "@a"),
        ("ok", "positive", None),
    ]


def test_too_few_labels_write_nothing(tmp_path):
    labels = write_jargon(tmp_path / "labels.csv", 20)
    result = CliRunner().invoke(
        main, ["train", labels, "--out", str(tmp_path / "mine")], catch_exceptions=False
    )
    assert "Label at least 50" in result.stderr
    assert not (tmp_path / "mine").exists()


def test_evaluate_counts_an_unscored_post_as_a_miss(tmp_path):
    rows = ["I love it,pos", "I hate it,neg", "so wonderful,pos", "ეს სერვისი საშინელია,neg", "no label,"]
    (tmp_path / "labels.csv").write_text("\n".join(["text,label", *rows]), encoding="utf-8")
    result = CliRunner().invoke(main, ["evaluate", str(tmp_path / "labels.csv")])
    assert re.search(r"accuracy +\| 4 +\| 75\.0", result.stdout)
    assert "Left out 1 rows" in result.stderr


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("Text;Sentiment\nbad; Negative\ngood;POS\n", {}),
        ("text,label\nbad,-1.0\ngood,1.0\n", {}),
        ("text,label\nbad,0\ngood,4\n", {"meanings": ["0=negative", "4=positive"]}),
        ("said,mood\nbad,neg\ngood,pos\n", {"text_field": "said", "label_field": "Mood"}),
    ],
)
def test_labels_as_people_save_them(tmp_path, content, settings):
    (tmp_path / "labels.csv").write_text(content, encoding="utf-8-sig")
    posts, _ = LabelledFile(str(tmp_path / "labels.csv"), **settings).read()
    assert posts.select("text", "label").rows() == [("bad", "negative"), ("good", "positive")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\nbad,0\ngood,1\n", "--label '0=negative'"),
        ("text,mood\nbad,neg\n", "--label-field one of: text, mood"),
        ("text,label\nbad,\n", "no row with both"),
    ],
)
def test_labels_are_never_guessed(tmp_path, content, message):
    (tmp_path / "labels.csv").write_text(content)
    with pytest.raises(TrainingError, match=message):
        LabelledFile(str(tmp_path / "labels.csv")).read()
