"""Bundles that the release wrote keep their ids, which a store knows them by, and their verdicts."""

import json
from pathlib import Path

import pytest

from moodwire.model import Classifier

BUNDLES = Path(__file__).parent / "bundles"


@pytest.mark.parametrize("kind", ["shipped", "sum", "elman", "peephole", "lstm", "gru"])
def test_a_bundle_of_each_network_scores_as_it_did(kind):
    then = json.loads((BUNDLES / f"{kind}.json").read_text(encoding="utf-8"))
    classifier = Classifier(BUNDLES / kind, device="cpu")
    assert classifier.model_id == then["model_id"]
    for verdict, expected in zip(classifier.score(then["verdicts"]), then["verdicts"].values(), strict=True):
        assert [verdict.lang, verdict.score] == pytest.approx(expected, abs=1e-5)


def test_the_released_model_scores_as_it_did(release, released, moodwire):
    texts = json.loads((BUNDLES / "shipped.json").read_text(encoding="utf-8"))["verdicts"]
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts if text)

    def verdicts(commands):
        scored = commands.run("score", "-", "--model", release / "model/shipped", stdin=lines)
        return [(post["lang"], post["score"]) for post in map(json.loads, scored.stdout.splitlines())]

    assert verdicts(moodwire) == verdicts(released)
