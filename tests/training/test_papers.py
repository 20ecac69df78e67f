"""Both papers on a made-up data folder, and their methods on a user's own files."""

import json
import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from moodwire.cli.main import main
from moodwire.export.folder import write_bundle
from moodwire.export.weights import Weights
from moodwire.model import Classifier
from moodwire.model.bundle import Detector, Manifest, read_bundle
from moodwire.model.labels import LABELS
from moodwire.model.lstm import Lstm
from moodwire.model.word_list import spellings
from moodwire.model.words import split_words
from moodwire.training.papers import study
from moodwire.training.papers.methods import METHODS, for_few_posts, train
from moodwire.training.papers.report import spread
from moodwire.training.papers.spaces import PseudoBilingual, TwoLanguages, read_pairs
from moodwire.training.papers.tuning import overlap
from moodwire.training.papers.word_vectors import PlainText, WordVectors
from moodwire.training.vocabulary import piece_model
from support.papers import WORDS, pairs, posts, write_data, write_lines


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def texts(lang, count):
    return [post["text"] for post in posts(lang, count, "plain")]


def write_labels(path, lang, count):
    return write_lines(path, map(json.dumps, posts(lang, count, "labels")))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def small_model(tmp_path_factory):
    """In the shipped model's place, because every exported bundle copies its detector."""
    pieces = piece_model(pl.DataFrame({"piece": ["<unk>", "\n", "▁"], "score": 0.0}))
    detector = Detector(["und", "en", "kk", "ru"], [-1, 0, 0, 0])
    manifest = Manifest(classes=list(LABELS), languages=["en"], max_words=64, detector=detector, data={})
    vectors, votes = np.ones((3, 2), dtype=np.float32), np.zeros((3, 4), dtype=np.uint8)
    folder = tmp_path_factory.mktemp("model")
    write_bundle(Weights(manifest, Lstm(2, 2, 2, 3), pieces, vectors, votes).to_bundle(), folder)
    return folder


def test_wang_is_reported_served_and_resumed(data, small_model, tmp_path):
    command = (
        "reproduce",
        "wang2015",
        "--data",
        data,
        "--out",
        tmp_path,
        "--seeds",
        1,
        "--model",
        small_model,
    )
    run(*command)
    report = (tmp_path / "wang2015.md").read_text(encoding="utf-8")
    assert float(re.search(r"\| MNB \| 82.7 \| ([\d.]+)", report)[1]) > 80
    assert re.search(r"\| LSTM-TLT \| 64.85 \| \d", report)
    assert len(re.findall(r"shipped model \|  \| \d", report)) == 4
    assert len(re.findall(r"\(wang2015-\w+\.png\)", report)) == len(list(tmp_path.glob("*.png"))) == 4
    [verdict] = Classifier(tmp_path / "models/sts-lstm-tlt").score(["the shop was very good this day"])
    assert verdict.probabilities["neutral"] == 0
    assert "Working on" not in run(*command).stderr
    assert (tmp_path / "wang2015.md").read_text(encoding="utf-8") == report


def test_abdullin_is_reported_on_a_balanced_kazakh_test(data, small_model, tmp_path):
    run("reproduce", "abdullin", "--data", data, "--out", tmp_path, "--seeds", 1, "--model", small_model)
    report = (tmp_path / "abdullin.md").read_text(encoding="utf-8")
    negatives = (data / "sentiment/kk/kazsandra.test.jsonl").read_text().count("negative")
    assert f"Kazakh {2 * negatives}." in report
    assert len(re.findall(r"(?:\| \d\.\d{3} \(0\.\d\d\) ){4}", report)) == 9
    assert len(re.findall(r"shipped model \| \d", report)) == 2
    assert (tmp_path / "abdullin-tsne.png").is_file()
    assert Classifier(tmp_path / "models/ru-kk-mixed-0-stacked-gru").languages == ("kk", "ru")


def test_russian_labels_teach_kazakh_through_a_dictionary(tmp_path):
    plain = [
        f"--plain={lang}={write_lines(tmp_path / f'{lang}.txt', texts(lang, 3000))}" for lang in ("ru", "kk")
    ]
    dictionary = write_lines(tmp_path / "kk-ru.csv", map(",".join, pairs("kk", "ru")))
    labels, out = write_labels(tmp_path / "labels.jsonl", "ru", 130), tmp_path / "model"
    run(
        "train",
        labels,
        "--network=stacked-gru",
        "--space=ridge",
        *plain,
        "--dictionary",
        dictionary,
        "--out",
        out,
    )
    kazakh = list(posts("kk", 100, "test"))
    verdicts = Classifier(out).score([*(post["text"] for post in kazakh), "this was a very good day"])
    assert sum(verdict.label == post["label"] for verdict, post in zip(verdicts, kazakh, strict=False)) > 90
    assert verdicts[-1].label is None


def test_a_papers_bundle_is_adapted_and_stays_two_class(tmp_path):
    labels, plain = (
        write_labels(tmp_path / "labels.jsonl", "ru", 150),
        write_lines(tmp_path / "ru.txt", texts("ru", 500)),
    )
    run("train", labels, "--network=nbow", f"--plain=ru={plain}", "--out", tmp_path / "first")
    neutral = json.dumps({"text": "этот магазин и дом", "label": "neutral"})
    write_lines(tmp_path / "more.jsonl", [neutral, *map(json.dumps, posts("ru", 100, "more"))])
    run("train", tmp_path / "more.jsonl", "--from", tmp_path / "first", "--out", tmp_path / "second")
    verdicts = Classifier(tmp_path / "second").score(
        ["очень хороший день", "очень плохой день", "поезд идёт"]
    )
    assert [verdict.label for verdict in verdicts[:2]] == ["positive", "negative"]
    assert verdicts[2].probabilities["neutral"] == 0


@pytest.mark.parametrize(("network", "moves"), [("rnn-flt", False), ("rnn-tlt", True)])
def test_only_a_trainable_table_moves(network, moves):
    words = [word for listed in WORDS["en"].values() for word in listed]
    table = WordVectors(words, np.random.default_rng(0).standard_normal((len(words), 25), dtype=np.float32))
    labelled = pl.DataFrame(posts("en", 100, 0)).with_columns(corpus=pl.lit("made up"))
    trained = train(for_few_posts(METHODS[network]), table, labelled, labelled, seed=1)
    assert np.array_equal(trained.table.vectors, table.vectors) != moves


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--plain=ru=ru.txt"], "--network and --plain"),
        (["--network=nbow", "--plain=ru.txt"], "must be LANG=FILE"),
        (["--network=nbow", "--plain=ru=ru.txt", "--plain=kk=ru.txt"], "with a --dictionary"),
        (["--network=nbow", "--plain=ru=ru.txt", "--plain=kk=ru.txt", "--dictionary=ru.txt"], "Only 0 pairs"),
        (["--network=nbow", "--plain=ru=word.txt"], "far more text"),
    ],
)
def test_what_cannot_train_says_why(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "ru.txt", texts("ru", 50))
    write_lines(tmp_path / "word.txt", ["одно слово"])
    result = run("train", write_labels(tmp_path / "labels.jsonl", "ru", 150), *options, "--out=model")
    assert message in result.stderr
    assert not (tmp_path / "model").exists()


def test_the_original_csv_loads_as_it_is_without_the_test_tweets(data, tmp_path):
    tested = json.loads((data / "sentiment/en/sentiment140.test.jsonl").read_text().splitlines()[0])["text"]
    rows = [("0", 'the caf\xe9 is ""shut"", again'), ("4", "open at last"), ("4", f"@someone {tested}!")]
    lines = [
        f'"{label}","1467810369","Mon Apr 06 22:19:45 PDT 2009","NO_QUERY","a","{text}"\n'
        for label, text in rows
    ]
    (tmp_path / "training.csv").write_bytes("".join(lines).encode("latin-1"))
    tweets = study.Study(data, tmp_path, 1, read_bundle(None), str(tmp_path / "training.csv")).english()
    assert sorted(tweets.select("label", "text").rows()) == [
        ("negative", 'the café is "shut", again'),
        ("positive", "open at last"),
    ]


def test_a_held_out_part_is_balanced_and_leaves_no_copy_behind():
    labelled = pl.DataFrame(posts("en", 200, 0, positive_share=0.8))
    part, rest = study.split_off(pl.concat([labelled, labelled]), 20)
    assert part["label"].value_counts()["count"].to_list() == [10, 10]
    assert set(part["text"]).isdisjoint(rest["text"])


def test_abdullins_preprocessing_keeps_only_letters():
    words = split_words(pl.Series(["@bob It's 25 #Wins :D))) &lt;3 xD 😀, see https://a.org/b Ёлка!"]))
    spelled = spellings(words.running(), "letters")
    assert " ".join(spelled).split() == ["user", "it's", "00", "wins", "see", "http", "елка"]


def test_every_sixth_word_of_half_the_posts_is_translated_unless_very_common():
    rare = ["w" + chr(ord("a") + row) + chr(ord("a") + column) for row in range(12) for column in range(12)]
    source = PlainText.of(pl.Series([" ".join([*rare, *["the"] * 6])] * 200), "letters")
    target = PlainText.of(pl.Series([" ".join(f"я{word}" for word in [*rare, "the"])] * 4), "letters")
    corpus = PseudoBilingual(TwoLanguages(source, target), [(word, f"я{word}") for word in [*rare, "the"]])
    mixed = [post for post in corpus if len(post) == 150]
    translated = [sum(word.startswith("я") for word in post) for post in mixed]
    assert set(translated) == {0, 24}
    assert 80 < translated.count(24) < 120
    assert all(post[-6:] == ["the"] * 6 for post in mixed)


@pytest.mark.parametrize("method", ["ridge", "orthogonal"])
def test_a_linear_map_is_found_and_translates_words_that_it_never_saw(method):
    languages = TwoLanguages(*(PlainText.of(pl.Series(texts(lang, 200)), "letters") for lang in ("ru", "kk")))
    listed, rng = pairs("ru", "kk"), np.random.default_rng(0)
    russian, kazakh = map(list, zip(*listed, strict=True))
    vectors, turn = rng.standard_normal((len(listed), 8)), rng.standard_normal((8, 8))
    turn = turn if method == "ridge" else np.linalg.qr(turn)[0]
    tables = WordVectors(russian, vectors), WordVectors(kazakh, vectors @ turn)
    bands = languages.precision_by_band(listed, *tables, method)
    assert [(each["words"] > 0, each["at 1"]) for each in bands.values()] == [
        (True, 1),
        (False, 0),
        (False, 0),
    ]
    space = languages.mapped_space(listed[5:], *tables, method)
    assert languages.precision(listed[:5], space)["at 1"] == 1
    assert languages.precision(list(zip(russian[:5], kazakh[5:], strict=False)), space)["at 1"] == 0


def test_a_dictionary_as_people_save_it(tmp_path):
    lines = '\ufeffШкола\tмектеп\r\n"ёлка";"шырша"\r\nдом үй\r\n\r\nна дому,үйде\r\n'
    (tmp_path / "pairs.csv").write_bytes(lines.encode())
    assert read_pairs(tmp_path / "pairs.csv", "letters") == [
        ("школа", "мектеп"),
        ("елка", "шырша"),
        ("дом", "үй"),
    ]


def test_overlap_and_spread():
    table = WordVectors(list("abcd"), np.array([[9.0], [1.0], [0.0], [-2.0]]))
    assert (
        overlap(table, pl.DataFrame({"word": list("abcd"), "label": ["positive"] * 2 + ["negative"] * 2}))
        == 0.25
    )
    assert spread([{"test": 0.79}, {"test": 0.8}, {"test": 0.81}], "test") == "80.0 ± 1.0"
