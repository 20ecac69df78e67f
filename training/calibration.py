"""Fits the network's confidence to held-out labels."""

import polars as pl
import torch
from torch import nn

from ..model.labels import LABELS
from ..model.pieces import Vocabulary
from .corpora import class_numbers
from .fitting import predict
from .student import Reading, Student

_STEPS = 300


def calibrate(student: Student, posts: pl.DataFrame, vocabulary: Vocabulary) -> None:
    """Folds one temperature, and a bias a class, into the last layer. Every corpus weighs the same."""
    logits = predict(student, Reading.of(posts["text"], vocabulary))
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
    head = student.network.head
    with torch.no_grad():
        head.weight.mul_(scale.item())
        head.bias.mul_(scale.item()).add_(bias.to(head.bias.device))
