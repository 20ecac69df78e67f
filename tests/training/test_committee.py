"""The committee, its n-gram models and the variations that it labels."""

import msgspec
import numpy as np
import polars as pl
import pytest

from moodwire.model import Classifier
from moodwire.model.bundle import read_bundle
from moodwire.model.labels import LABELS
from moodwire.model.pieces import Vocabulary
from moodwire.training.committee import Committee
from moodwire.training.corpora import read_corpora
from moodwire.training.examples import from_labels
from moodwire.training.ngrams import NgramModel
from moodwire.training.recipe import read_recipe
from moodwire.training.variations import BLANK, variations
from support.corpora import made_up_posts, write_data

NAMES = pl.Series(["brenvo", "dexa", "lumio"])


@pytest.fixture(scope="module")
def shipped():
    return read_bundle(None)


def ngram_model(shipped, labelled):
    posts = pl.DataFrame({"text": list(labelled) * 20, "label": list(labelled.values()) * 20})
    examples = from_labels(posts.with_columns(lang=pl.lit("en"), corpus=pl.lit("made up")), 1.0)
    return NgramModel(examples, Vocabulary(shipped.pieces), NAMES)


def test_variations_are_new_texts_of_old_words_and_repeat_with_their_seed():
    posts = [*(post["text"] for post in made_up_posts("en", 50, 1)), f"{BLANK} was kind"]
    assert variations(posts, 500, seed=1) == variations(posts, 500, seed=1)
    made = [text for _, text in variations(posts, 500, seed=1)]
    assert len(set(made) - set(posts)) > 300
    assert set(" ".join(made).split()) <= set(" ".join(posts).split())
    assert max(text.count(BLANK) for text in made) == 1


def test_an_ngram_model_reads_parts_of_words_and_pairs_of_words_but_no_names(shipped):
    labelled = {
        "Dexa lovely": "positive",
        "Lumio awful": "negative",
        "on time": "positive",
        "time on": "negative",
    }
    texts = pl.Series(["loveliest", "awfully", "on time", "time on", "Dexa", "Lumio"])
    neutral, lean = ngram_model(shipped, labelled).odds(texts).T
    assert np.sign(lean[:4]).tolist() == [1, -1, 1, -1]
    assert lean[4] == lean[5]
    assert np.isnan(neutral).all()  # It saw no neutral post, so it has no opinion on that.


def test_an_ngram_model_joins_no_words_across_posts(shipped):
    model = ngram_model(shipped, {"on time": "positive", "time on": "negative", "listed": "neutral"})
    assert model.odds(pl.Series(["on", "", "time"]))[2] == pytest.approx(model.odds(pl.Series(["time"]))[0])


def test_a_committee_of_one_answers_as_the_lstm_and_an_ngram_model_moves_it(shipped, tmp_path):
    data = write_data(tmp_path / "data")
    # These lessons contradict the LSTM.
    swapped = pl.col("label").replace({"positive": "negative", "negative": "positive"})
    lessons = from_labels(read_corpora(data, "sentiment/en/shop.train").with_columns(swapped), 1.0)

    def labelled(**ngram_shares):
        recipe = msgspec.structs.replace(
            read_recipe("default").refine,
            bundles=[],
            label={"*/en/*.train": 1000},
            variations={"en": 50},
            ngram_shares=ngram_shares,
        )
        return pl.concat(Committee(recipe, shipped, lessons, NAMES, 1, data, tmp_path).examples())

    alone = labelled().filter(pl.col("target").is_null() | pl.col("corpus").str.starts_with("targets/"))
    assert {"Dexa", None} <= set(alone["target"])
    served = Classifier(shipped).score_texts(alone["text"], alone["target"]).select(LABELS).to_numpy()
    logits = np.exp(alone["logits"].to_numpy())
    assert logits / logits.sum(axis=1, keepdims=True) == pytest.approx(served, abs=1e-4)
    tones = labelled(en=1.0).filter(pl.col("target").is_null(), corpus="sentiment/en/shop.train")
    praise = tones.filter(pl.col("text").str.contains("lovely"))
    assert set(praise["logits"].arr.arg_max()) == {LABELS.index("negative")}
