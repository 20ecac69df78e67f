"""The training loop, for the shipped model, for adapting it and for the papers."""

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
from ..model.word_list import WordList
from ..model.words import NO_WORD, TARGET
from .batches import shuffled_batches, sorted_batches
from .checkpoints import replacing
from .precision import Muon
from .recipe import Schedule
from .student import Sequences, Student

_SHORT_POST_WORDS = 6
_WARM_UP = 0.03
# About what a piece's first ten uses add up to, so that a single use cannot move it far.
_ADAGRAD_START = 1e-10


def fit(
    student: Student,
    examples: pl.DataFrame,
    vocabulary: Vocabulary | WordList,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
) -> Iterator[int]:
    """Trains `student`, from wherever `checkpoint` left off, and yields each epoch's number as it ends."""
    device = student.table.features.device
    student.table.offsets.requires_grad_(schedule.offset_rate > 0)
    optimizers = _optimizers(student, schedule)
    rates = {name: optimizer.defaults["lr"] for name, optimizer in optimizers.items()}
    dense = [weight for weight in student.parameters() if weight is not student.table.offsets.weight]
    parts = {"student": student, **optimizers}
    saved: dict[str, Any] = (
        torch.load(checkpoint, map_location=device) if checkpoint and checkpoint.exists() else {}
    )
    for name in saved.keys() & parts.keys():
        parts[name].load_state_dict(saved[name])
    if saved.get("epochs") == schedule.epochs:
        return

    sequences = Sequences.of(examples["text"], vocabulary, examples["target"])
    lengths, has_target = sequences.lengths, sequences.has_target
    # An attitude to a target that is not read would be learned as a tone.
    times = (
        examples["times"].to_numpy() * (lengths > 0) * (has_target | examples["target"].is_null().to_numpy())
    )
    wanted = torch.tensor(examples["logits"].to_numpy(), device=device).softmax(1)
    priors = torch.tensor(examples["priors"].to_numpy(), device=device)
    for epoch in range(saved.get("epochs", 0), schedule.epochs):
        rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(rng.integers(2**31, size=1).item())
        rows = np.repeat(np.arange(len(examples)), (times + rng.random(len(times))).astype(np.int64))
        kinds = rows[~has_target[rows]], rows[has_target[rows]]
        batches = [
            batch for kind in kinds for batch in shuffled_batches(kind, lengths, schedule.batch_posts, rng)
        ]
        rng.shuffle(batches)
        student.train()
        for step, batch in enumerate(tqdm(batches, f"Epoch {epoch + 1} of {schedule.epochs}", leave=False)):
            passed = (epoch + (step + 0.5) / len(batches)) / schedule.epochs
            ids = lay_out(sequences.words, batch, lengths[batch])
            # A short post has no word to spare.
            can_spare = (lengths[batch] > _SHORT_POST_WORDS) & (ids != TARGET)
            ids[(rng.random(ids.shape) < schedule.word_dropout) & can_spare] = NO_WORD
            logits = student(ids, sequences.pieces)
            loss = nn.functional.cross_entropy(logits + priors[batch], wanted[batch], reduction="sum")
            student.zero_grad()
            (loss / schedule.batch_posts).backward()
            nn.utils.clip_grad_norm_(dense, 1.0)
            share = 1.0 if schedule.optimizer == "rmsprop" else min(passed / _WARM_UP, 1 - passed)
            for name, optimizer in optimizers.items():
                optimizer.param_groups[0]["lr"] = rates[name] * share
                with torch.sparse.check_sparse_tensor_invariants(enable=False):  # Or Adagrad warns.
                    optimizer.step()
        if checkpoint:
            with replacing(checkpoint) as path:
                torch.save(
                    {name: part.state_dict() for name, part in parts.items()} | {"epochs": epoch + 1}, path
                )
        yield epoch + 1


def _optimizers(student: Student, schedule: Schedule) -> dict[str, torch.optim.Optimizer]:
    """Muon takes the inner matrices, on which it needs far fewer steps than Adam."""
    offsets = student.table.offsets.weight
    dense = {name: weight for name, weight in student.named_parameters() if weight is not offsets}
    inner = {name: weight for name, weight in dense.items() if weight.dim() == 2 and ".head." not in name}
    others = [weight for name, weight in dense.items() if name not in inner]
    rate, decay = schedule.learning_rate, schedule.weight_decay
    table = {
        "offsets": torch.optim.Adagrad(
            [offsets], schedule.offset_rate, initial_accumulator_value=_ADAGRAD_START
        )
        if schedule.adagrad_offsets
        else torch.optim.SGD([offsets], schedule.offset_rate)
    }
    if schedule.optimizer == "adam":
        return {"dense": torch.optim.AdamW(dense.values(), rate, weight_decay=decay, fused=True), **table}
    if schedule.optimizer == "rmsprop":
        return {
            "dense": torch.optim.RMSprop(dense.values(), rate, alpha=0.9, eps=1e-6, weight_decay=decay),
            **table,
        }
    return {
        "inner": Muon(inner.values(), rate, decay),
        "others": torch.optim.Adam(others, rate),
        **table,
    }


def predict(student: Student, sequences: Sequences) -> Tensor:
    """The logits of posts that all have words."""
    lengths, has_target = sequences.lengths, sequences.has_target
    kinds = np.flatnonzero(~has_target), np.flatnonzero(has_target)
    batches = [batch for kind in kinds for batch in sorted_batches(kind, lengths, 512)]
    student.eval()
    with torch.no_grad():
        logits = [
            student(lay_out(sequences.words, rows, lengths[rows]), sequences.pieces) for rows in batches
        ]
    return torch.cat(logits).cpu()[np.argsort(np.concatenate(batches))]
