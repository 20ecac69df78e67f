"""A pretrained transformer, fine-tuned to label text for the LSTM to learn from.

One pass over a text gives its tone, and for each token the attitude to it. The attitude to a target is the
mean over its tokens, so targets can be chosen after the labelling.
"""

from collections.abc import Sequence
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
from .precision import fast_float
from .recipe import TeacherRecipe

_BATCH_POSTS = 32
_CHECKPOINT_STEPS = 300
_WARM_UP = 0.05


class Teacher(Encoder):
    """The encoder's top layers serve pretraining alone, so a recipe may cut them to save time."""

    def __init__(self, recipe: TeacherRecipe) -> None:
        super().__init__(recipe.model, recipe.layers)
        self.tone, self.token, self.context = (
            nn.Linear(self.encoder.config.hidden_size, len(LABELS)) for _ in range(3)
        )
        self.encoder.requires_grad_(False)
        self.encoder.encoder.layer[-recipe.tuned_layers :].requires_grad_(True)

    def forward(self, states: Tensor, means: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each text's tone, and of the attitude to each token."""
        return self.tone(means), self.token(states) + self.context(means)[:, None]

    def label(self, texts: pl.Series) -> pl.DataFrame:
        """`text`, its tone's `logits`, and its tokens' `ends` and `token_logits`, the latter in one list."""
        tokens = self.tokenize(texts)
        tones = np.zeros((len(texts), len(LABELS)), dtype=np.float32)
        attitudes = [tones[0]] * len(texts)
        with torch.no_grad():
            for rows, states, means in self.read_all(tokens):
                tones[rows], by_token = (logits.cpu().numpy() for logits in self(states, means))
                for row, logits in zip(rows, by_token, strict=True):
                    attitudes[row] = logits[: len(tokens.ends[int(row)])].ravel()
        return pl.DataFrame(
            [
                texts.alias("text"),
                pl.Series("logits", tones),
                pl.Series("ends", [row.tolist() for row in tokens.ends], pl.List(pl.Int32)),
                pl.Series("token_logits", [row.tolist() for row in attitudes], pl.List(pl.Float32)),
            ]
        )


def token_weights(ends: NDArray[np.int32], spans: Sequence[Sequence[int]]) -> NDArray[np.float32]:
    """Weights for the mean over the tokens that end inside `spans`. Zeros if the text was cut before them."""
    inside = np.any([(start < ends) & (ends <= end) for start, end in spans], axis=0)
    return (inside / max(inside.sum(), 1)).astype(np.float32)


def tune_teacher(teacher: Teacher, posts: pl.DataFrame, rate: float, seed: int, checkpoint: Path) -> None:
    """One pass over the texts of `posts`, each with all its labels, from wherever `checkpoint` left off."""
    device = teacher.tone.weight.device
    for module in teacher.modules():
        if isinstance(module, nn.Linear) and not module.weight.requires_grad:
            module.to(fast_float(device))
    texts = posts.with_row_index().group_by("text", maintain_order=True).agg("index")
    tokens, labels_of, spans = (
        teacher.tokenize(texts["text"]),
        texts["index"].to_list(),
        posts["spans"].to_list(),
    )
    classes = torch.as_tensor(class_numbers(posts), device=device)
    priors = torch.as_tensor(log_priors(posts), device=device)
    batches = shuffled_batches(
        np.arange(len(texts)), tokens.lengths, _BATCH_POSTS, np.random.default_rng(seed)
    )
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
        passed = (step + 0.5) / len(batches)
        optimizer.param_groups[0]["lr"] = rate * min(passed / _WARM_UP, (1 - passed) / (1 - _WARM_UP))
        tones, attitudes = teacher(*teacher.read([tokens.ids[text] for text in batches[step]]))
        logits: dict[int, Tensor] = {}
        for text, tone, by_token in zip(batches[step], tones, attitudes, strict=True):
            for row in labels_of[text]:
                if spans[row] is None:
                    logits[row] = tone
                elif (weights := token_weights(tokens.ends[int(text)], spans[row])).any():
                    logits[row] = torch.as_tensor(weights, device=device) @ by_token[: len(weights)]
        rows = list(logits)
        loss = nn.functional.cross_entropy(torch.stack(list(logits.values())) + priors[rows], classes[rows])
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(tuned.values(), 1.0)
        optimizer.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == len(batches):
            with replacing(checkpoint) as path:
                torch.save({"weights": tuned, "optimizer": optimizer.state_dict(), "steps": step + 1}, path)
