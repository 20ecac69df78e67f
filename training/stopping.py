"""Early stopping."""

import copy

import polars as pl
import torch
from torch import nn

from ..model.pieces import Vocabulary
from ..model.word_list import WordList
from .corpora import class_numbers
from .fitting import fit, predict
from .recipe import Schedule
from .student import Sequences, Student


def fit_best(
    student: Student,
    examples: pl.DataFrame,
    choosing: pl.DataFrame,
    vocabulary: Vocabulary | WordList,
    schedule: Schedule,
    seed: int,
    patience: int,
) -> None:
    """Leaves `student` as it was after the epoch that fits `choosing` best, or unchanged if none helps.

    It stops after `patience` epochs without a gain.
    """
    sequences = Sequences.of(choosing["text"], vocabulary, choosing.get_column("target", default=None))
    priors, classes = torch.tensor(examples["priors"].to_numpy()[0]), torch.tensor(class_numbers(choosing))

    def loss() -> float:
        return nn.functional.cross_entropy(predict(student, sequences) + priors, classes).item()

    least, best_epoch, best = loss(), 0, copy.deepcopy(student.state_dict())
    for epoch in fit(student, examples, vocabulary, schedule, seed):
        if (reached := loss()) < least:
            least, best_epoch, best = reached, epoch, copy.deepcopy(student.state_dict())
        elif epoch - best_epoch >= patience:
            break
    student.load_state_dict(best)
