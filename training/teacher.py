"""A pretrained transformer, fine-tuned to label text for the LSTM to learn from."""

from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from ..model.labels import LABELS
from .batches import shuffled_batches
from .checkpoints import replacing
from .corpora import class_numbers, log_priors
from .encoder import Encoder
from .recipe import TeacherRecipe

_BATCH_POSTS = 32
_CHECKPOINT_STEPS = 150


class Teacher(Encoder):
    """The encoder's top layers serve pretraining alone, so a recipe may cut them to save time."""

    def __init__(self, recipe: TeacherRecipe) -> None:
        super().__init__(recipe.model, recipe.layers)
        self.head = nn.Linear(self.encoder.config.hidden_size, len(LABELS))
        self.encoder.requires_grad_(False)
        self.encoder.encoder.layer[-recipe.tuned_layers :].requires_grad_(True)
        for module in self.encoder.modules():
            if isinstance(module, nn.Linear) and not module.weight.requires_grad:
                module.bfloat16()

    def forward(self, tokens: list[Tensor]) -> Tensor:
        return self.head(self.pool(tokens))

    def logits(self, texts: pl.Series) -> NDArray[np.float32]:
        return self.head(self.encode(texts)).detach().cpu().numpy()


def tune_teacher(teacher: Teacher, posts: pl.DataFrame, rate: float, seed: int, checkpoint: Path) -> None:
    """One pass over `posts`, from wherever `checkpoint` left off."""
    device = teacher.head.weight.device
    tokens, lengths = teacher.tokenize(posts["text"])
    classes = torch.as_tensor(class_numbers(posts), device=device)
    priors = torch.as_tensor(log_priors(posts), device=device)
    batches = shuffled_batches(np.arange(len(posts)), lengths, _BATCH_POSTS, np.random.default_rng(seed))
    tuned = {name: weight for name, weight in teacher.named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(tuned.values(), betas=(0.9, 0.98), fused=True)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        teacher.load_state_dict(saved["weights"], strict=False)
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["steps"]
    progress = tqdm(range(done, len(batches)), f"Tuning {checkpoint.parent.name}", len(batches), initial=done)
    for step in progress:
        rows, passed = batches[step], (step + 0.5) / len(batches)
        optimizer.param_groups[0]["lr"] = rate * min(passed / 0.05, (1 - passed) / 0.95)
        logits = teacher([tokens[row] for row in rows])
        loss = nn.functional.cross_entropy(logits + priors[rows], classes[rows])
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(tuned.values(), 1.0)
        optimizer.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == len(batches):
            with replacing(checkpoint) as path:
                torch.save({"weights": tuned, "optimizer": optimizer.state_dict(), "steps": step + 1}, path)
