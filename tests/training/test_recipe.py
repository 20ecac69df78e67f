"""A whole recipe on made-up corpora: teacher, labels, LSTM, detector, export and evaluation."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import msgspec
import polars as pl
import pytest
from click.testing import CliRunner

from moodwire.cli.main import main
from moodwire.model import Classifier
from moodwire.model.bundle import read_bundle
from moodwire.training import run as training_run
from moodwire.training.corpora import read_corpora
from moodwire.training.encoder import Encoder
from moodwire.training.hindi import romanised
from moodwire.training.labelling import Labeller
from moodwire.training.recipe import read_recipe
from moodwire.training.teacher import token_weights
from support.corpora import write_data, write_recipe


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    data, work, out = write_data(folder / "data"), folder / "work", folder / "model"
    command = ["train", "--recipe", write_recipe(folder), "--data", data, "--device", "cpu"]
    run(*command, "--work", work, "--out", out)
    return SimpleNamespace(data=data, work=work, out=out, command=command, model_id=read_bundle(out).model_id)


def test_the_trained_bundle_is_served(trained):
    texts = ["this shop was lovely", "бұл дүкен бүгін жаман", "bul duken bugin jaman", "tämä kauppa oli"]
    verdicts = [(verdict.lang, verdict.label) for verdict in Classifier(trained.out).score(texts)]
    assert verdicts == [("en", "positive"), ("kk", "negative"), ("kk", "negative"), ("fi", None)]


def test_the_manifest_names_what_was_learned_from(trained):
    assert set(read_bundle(trained.out).manifest.data) == {
        "language/plain.train",
        "negation examples",
        "sentiment/en/shop.train",
        "sentiment/kk/shop.train",
        "targets/en/rivals.train",
        "unlabelled/en/posts",
    }


def test_evaluate_measures_each_test_of_a_folder(trained):
    table = run("evaluate", "--data", trained.data, "--model", trained.out).stdout
    scores = dict(re.findall(r"\| (\S+/shop) +\| macro-F1 +\| 60 +\| ([\d.]+)", table))
    assert scores.keys() == {"en/shop", "kk/shop"}
    assert min(map(float, scores.values())) > 90
    assert float(re.search(r"targets/en/rivals +\| macro-F1 +\| 60 +\| ([\d.]+)", table)[1]) > 90


def test_export_writes_the_same_bundle_as_train(trained, tmp_path):
    run("export", "--work", trained.work, "--out", tmp_path)
    assert read_bundle(tmp_path).model_id == trained.model_id


def test_a_run_that_is_stopped_and_resumed_gives_the_same_model(trained, tmp_path, monkeypatch):
    fit, epochs = training_run.fit, []

    def interrupted_once(*arguments):
        for epoch in fit(*arguments):
            epochs.append(epoch)
            if epoch == 2:
                raise KeyboardInterrupt
            yield epoch

    monkeypatch.setattr(training_run, "fit", interrupted_once)
    command = [*trained.command, "--work", tmp_path / "work", "--out", tmp_path / "model"]
    run(*command, exit_code=130)
    assert "Tuning" not in run(*command).stderr
    assert epochs == [1, 2, 3, 4, 1, 1]
    assert read_bundle(tmp_path / "model").model_id == trained.model_id


def test_a_teacher_labels_a_text_once_however_the_recipe_grows(trained, tmp_path):
    recipe = read_recipe(str(trained.command[2])).teachers["tiny"]

    def labelled(rows):
        grown = msgspec.structs.replace(recipe, label={"unlabelled/*/*": rows})
        return Labeller("tiny", grown, 1, trained.data, tmp_path, "cpu").labelled_posts()

    few, more = labelled(20), labelled(50)
    assert len(few) < len(more) == len(pl.read_parquet(tmp_path / "*/labels/*.parquet"))
    assert labelled(20).equals(few)


def test_a_teachers_tokens_keep_their_places_through_links_and_entities(trained):
    text = "@someone_long https://example.org/a &amp; lovely shop"
    tokens = Encoder(read_recipe(str(trained.command[2])).teachers["tiny"].model).tokenize(pl.Series([text]))
    weights = token_weights(tokens.ends[0], [(text.index("lovely"), text.index(" shop"))])
    assert weights.sum() == pytest.approx(1)
    assert tokens.ends[0][weights > 0].max() == text.index(" shop")


def test_written_examples_mark_their_targets_and_leave_no_pattern_behind():
    rows = read_corpora(Path(), "written/*")
    assert rows["lang"].n_unique() == 18
    assert not rows["text"].str.contains(r"[|{}]").any()
    start = pl.col("spans").list.first().list.first()
    marked = pl.col("text").str.slice(start, pl.col("target").str.len_chars())
    assert rows.drop_nulls("target").select((marked == pl.col("target")).all()).item()


def test_hindi_is_taught_as_people_type_it():
    assert pl.select(romanised(pl.lit("वह स्कूल में पढ़ती है। OK"))).item() == "vah skul mein padhti hai. OK"


def test_a_broken_corpus_is_named(trained, tmp_path):
    data = shutil.copytree(trained.data, tmp_path / "data")
    (data / "sentiment/en/shop.test.jsonl").write_text('{"text": "a", "lang": "en", "label": "angry"}\n')
    assert "shop.test.jsonl is not a corpus" in run("evaluate", "--data", data, exit_code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--data", "nowhere"], "nowhere has no sentiment/"),
        (["train", "--data", ".", "--recipe", "missing.toml"], "Cannot use the recipe missing.toml"),
        (["export"], "Let moodwire train finish"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    [line] = run(*arguments, "--out", "model", exit_code=1).stderr.splitlines()
    assert message in line


def test_the_default_recipe_learns_from_no_held_out_split():
    recipe = read_recipe("default")
    patterns = [
        *recipe.vocabulary.corpora,
        *recipe.detector,
        *recipe.student.labels,
        *recipe.finish.labels,
        *recipe.student.plain_text,
        *recipe.refine.label,
        *recipe.refine.labels,
    ]
    patterns += [
        pattern for teacher in recipe.teachers.values() for pattern in teacher.tune_on | teacher.label
    ]
    assert all(
        pattern.endswith(".train") or pattern.startswith(("unlabelled/", "written")) for pattern in patterns
    )
    assert all(pattern.endswith(".valid") for pattern in recipe.student.calibrate_on)
