"""Trains the fastText peer on TRAIN, saves it as MODEL, and prints both peers' labels for TEST as JSON."""

import json
import sys
from pathlib import Path

import fasttext
from common import words_of
from fasttext_worker import labels
from quix_worker import vader_label


def line(text):
    return " ".join(words_of(text.lower()))


if __name__ == "__main__":
    train, test, model_file = map(Path, sys.argv[1:])
    lines = model_file.with_suffix(".txt")
    lines.write_text(
        "".join(f"__label__{label} {line(text)}\n" for label, text in json.loads(train.read_text()))
    )
    model = fasttext.train_supervised(str(lines), dim=16, wordNgrams=2, bucket=1_000_000, thread=1, verbose=0)
    model.save_model(str(model_file))
    texts = json.loads(test.read_text())
    predicted = [label.removeprefix("__label__") for label in labels(model, [line(text) for text in texts])]
    print(json.dumps({"fasttext": predicted, "quix": [vader_label(text) for text in texts]}))
