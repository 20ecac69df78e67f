"""The training loop, for the shipped model and for adapting it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..model.pieces import Vocabulary
from ..model.steps import lay_out
from .batches import shuffled_batches, sorted_batches
from .checkpoints import replacing
from .recipe import Schedule
from .student import Reading, Student

_MAX_WORDS = 96
_WARM_UP = 0.03


def fit(
    student: Student,
    lessons: pl.DataFrame,
    vocabulary: Vocabulary,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
) -> Iterator[int]:
    """Trains `student`, from wherever `checkpoint` left off, and yields each epoch's number as it ends."""
    device = student.table.features.device
    reading = Reading.of(lessons["text"], vocabulary)
    lengths = np.minimum(reading.words.lengths, _MAX_WORDS)
    times = lessons["times"].to_numpy() * (lengths > 0)
    targets = torch.tensor(lessons["logits"].to_numpy(), device=device).softmax(1)
    priors = torch.tensor(lessons["priors"].to_numpy(), device=device)
    offsets = student.table.offsets.weight
    dense = [weight for weight in student.parameters() if weight is not offsets]
    optimizers = {
        "dense": torch.optim.AdamW(dense, weight_decay=schedule.weight_decay, fused=True),
        "offsets": torch.optim.SGD([offsets]),
    }
    rates = {"dense": schedule.learning_rate, "offsets": schedule.offset_rate}
    parts = {"student": student, **optimizers}
    saved: dict[str, Any] = (
        torch.load(checkpoint, map_location=device) if checkpoint and checkpoint.exists() else {}
    )
    for name in saved.keys() & parts.keys():
        parts[name].load_state_dict(saved[name])

    for epoch in range(saved.get("epochs", 0), schedule.epochs):
        rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(int(rng.integers(2**31)))
        rows = np.repeat(np.arange(len(lessons)), (times + rng.random(len(times))).astype(np.int64))
        batches = shuffled_batches(rows, lengths, schedule.batch_posts, rng)
        student.train()
        for step, batch in enumerate(tqdm(batches, f"Epoch {epoch + 1} of {schedule.epochs}", leave=False)):
            passed = (epoch + (step + 0.5) / len(batches)) / schedule.epochs
            logits = student(lay_out(reading.words, batch, lengths[batch]), reading.pieces)
            loss = nn.functional.cross_entropy(logits + priors[batch], targets[batch], reduction="sum")
            student.zero_grad()
            (loss / schedule.batch_posts).backward()
            nn.utils.clip_grad_norm_(dense, 1.0)
            for name, optimizer in optimizers.items():
                optimizer.param_groups[0]["lr"] = rates[name] * min(passed / _WARM_UP, 1 - passed)
                optimizer.step()
        if checkpoint:
            with replacing(checkpoint) as path:
                torch.save(
                    {name: part.state_dict() for name, part in parts.items()} | {"epochs": epoch + 1}, path
                )
        yield epoch + 1


def predict(student: Student, reading: Reading) -> Tensor:
    """The logits of posts that all have words."""
    lengths = np.minimum(reading.words.lengths, _MAX_WORDS)
    batches = sorted_batches(np.arange(len(lengths)), lengths, 512)
    student.eval()
    with torch.no_grad():
        logits = [student(lay_out(reading.words, rows, lengths[rows]), reading.pieces) for rows in batches]
    return torch.cat(logits).cpu()[np.argsort(np.concatenate(batches))]
