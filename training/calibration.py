"""Fits the network's confidence to held-out labels."""

import polars as pl
import torch
from torch import Tensor, nn

from ..model.labels import LABELS
from ..model.lstm import Lstm
from ..model.pieces import Vocabulary
from .corpora import class_numbers
from .fitting import predict
from .student import Sequences, Student

_STEPS = 300


def calibrate(student: Student, network: Lstm, posts: pl.DataFrame, vocabulary: Vocabulary) -> None:
    """The tone is fitted to the posts without a target, and the attitude to those with one."""
    sequences = Sequences.of(posts["text"], vocabulary, posts["target"])
    logits = predict(student, sequences)
    for judge, rows in (
        (network, posts["target"].is_null().to_numpy()),
        (network.target, sequences.has_target),
    ):
        if judge and rows.any():
            _calibrate(judge.head, logits[torch.tensor(rows)], posts.filter(rows))


def _calibrate(head: nn.Linear, logits: Tensor, posts: pl.DataFrame) -> None:
    """Folds one temperature, and a bias a class, into a last layer. Every corpus weighs the same."""
    classes = torch.tensor(class_numbers(posts))
    weights = torch.tensor(posts.select(1 / pl.len().over("corpus")).to_series().to_numpy())
    scale, bias = nn.Parameter(torch.ones(1)), nn.Parameter(torch.zeros(len(LABELS)))
    optimizer = torch.optim.Adam([scale, bias], lr=0.01)
    for _ in range(_STEPS):
        optimizer.zero_grad()
        (
            nn.functional.cross_entropy(logits * scale + bias, classes, reduction="none") * weights
        ).sum().backward()
        optimizer.step()
    with torch.no_grad():
        head.weight.mul_(scale.item())
        head.bias.mul_(scale.item()).add_(bias.to(head.bias.device))
