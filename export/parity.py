"""Checks that ONNX Runtime gives torch's answers, across lengths, padding and batch sizes."""

import numpy as np
import polars as pl
import torch

from ..model.errors import ModelError
from ..model.networks.lstm import Lstm
from ..model.networks.recurrent import Recurrent
from ..model.runtime import Device, Runtime
from ..model.steps import lay_out
from ..model.words import NO_WORD, Words

_TOLERANCE = 1e-4
_BATCHES = ((1, 1), (1, 512), (2, 3), (7, 120), (256, 40))
"""Posts, and words in the longest."""


def check_parity(network: Lstm | Recurrent, graph: bytes, device: Device = "cpu") -> float:
    """The largest gap between the two in any probability. Raises if it is over the tolerance."""
    runtime, rng = Runtime(graph, device), np.random.default_rng(0)
    gaps: list[float] = []
    for posts, longest in _BATCHES:
        lengths = np.append(rng.integers(1, longest + 1, posts - 1), longest)
        words = Words(np.arange(int(lengths.sum())), np.append(0, np.cumsum(lengths)), pl.Series())
        vectors = rng.standard_normal((len(words.ids) + 1, network.inputs), dtype=np.float32)
        vectors[NO_WORD] = 0
        ids = lay_out(words, np.arange(posts), lengths)
        logits = network.cpu().eval()(torch.tensor(vectors[ids]), torch.tensor(ids != NO_WORD))
        [served] = runtime.probabilities(vectors, [ids])
        gaps.append(np.abs(served - logits.softmax(1).detach().numpy()).max())
    gap = float(np.max(gaps))
    if not gap <= _TOLERANCE:
        raise ModelError(
            f"ONNX Runtime and torch differ by {gap:.2g} in a probability. Train the model again."
        )
    return gap
