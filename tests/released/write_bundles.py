"""Wrote `bundles/`: a tiny bundle of each network kind, with random weights, and its verdicts.

It imports the release that `conftest.py` names, so run it with that commit on PYTHONPATH.
"""

import json
import string
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import torch

from moodwire.export.folder import write_bundle
from moodwire.export.weights import Weights
from moodwire.model import Classifier
from moodwire.model.bundle import Detector, Manifest
from moodwire.model.networks.cells import CELLS
from moodwire.model.networks.lstm import Lstm
from moodwire.model.networks.recurrent import Recurrent, Shape
from moodwire.training.vocabulary import piece_model

BUNDLES = Path(__file__).parent / "bundles"
TEXTS = [
    "The parcel came early, thanks!!!",
    "not good at all :( #NotHappy @someone https://example.org/a",
    "sooooo good 👍🏽 :thumbsup: 5/5",
    "the worst ter\u200brible app is sh*t, see https://pic.twitter.com/x",
    "ᴛʜᴇ 𝐠𝐨𝐨𝐝 app &amp; the ｇｏｏｄ shop",
    "заказ так и не привезли(((",
    "บริการแย่มาก good 服务很好 the app 정말 좋아요",
    "",
]
WORDS = ["the", "parcel", "not", "good", "worst", "app", "user", "http", "!!", "заказ", "не"]
CYRILLIC = "абвгдежзийклмнопрстуфхцчшщъыьэюя"
PIECES = ["<unk>", "\n", "▁", *string.ascii_lowercase, *CYRILLIC, *"#@:(!*/5👍", *(f"▁{w}" for w in WORDS)]

torch.manual_seed(0)
rng = np.random.default_rng(0)
pieces = piece_model(pl.DataFrame({"piece": PIECES, "score": -1.0}))
votes = np.array(
    [[0, 8 * p[-1].isascii() * p[-1].isalpha(), 8 * (p[-1] in CYRILLIC)] for p in PIECES], np.uint8
)
manifest = Manifest(
    classes=["negative", "neutral", "positive"],
    languages=["en", "ru"],
    max_words=512,
    detector=Detector(["und", "en", "ru"], [0, 0, 0]),
    data={},
)
kinds = {"shipped": Weights(manifest, Lstm(4, 3, 5, 3), pieces, rng.normal(0, 3, (len(PIECES), 4)), votes)}
for cell in CELLS:
    is_stacked = cell in ("lstm", "gru")
    network = Recurrent(4, Shape(cell, 4, layers=1 + is_stacked, dense=is_stacked)).eval()
    listed = msgspec.structs.replace(
        manifest,
        classes=["negative", "positive"],
        vocabulary="words",
        normalisation="letters" if is_stacked else "social",
    )
    vectors = rng.normal(0, 3, (len(WORDS), 4))
    kinds[cell] = Weights(listed, network, pieces, vectors, votes, "\n".join(WORDS).encode())

for kind, weights in kinds.items():
    write_bundle(weights.to_bundle(), BUNDLES / kind)
    classifier = Classifier(BUNDLES / kind, device="cpu")
    verdicts = {text: [v.lang, v.score] for text, v in zip(TEXTS, classifier.score(TEXTS), strict=True)}
    answers = {"model_id": classifier.model_id, "verdicts": verdicts}
    (BUNDLES / f"{kind}.json").write_text(json.dumps(answers, indent=1, ensure_ascii=False) + "\n")
