"""Checks that ONNX Runtime gives torch's answers, across lengths, padding and batch sizes."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
import torch

from ..model.bundle import CUDA_GRAPHS, TARGET_GRAPH
from ..model.errors import ModelError
from ..model.lstm import Network
from ..model.runtime import Device, Runtime
from ..model.steps import lay_out
from ..model.words import NO_WORD, TARGET, Words, offsets_of

_TOLERANCE = 1e-4
_BATCHES = ((1, 1), (1, 512), (2, 3), (7, 120), (256, 40))
"""Posts, and words in the longest."""


def check_parity(network: Network, graphs: Mapping[str, bytes], device: Device = "cpu") -> float:
    """The largest gap between the two in any probability of any graph. Raises if it is over the tolerance."""
    for_targets = (TARGET_GRAPH, CUDA_GRAPHS[TARGET_GRAPH])
    gaps = [_gaps(network, Runtime(graph, device), name in for_targets) for name, graph in graphs.items()]
    gap = float(np.max([list(each) for each in gaps]))
    if not gap <= _TOLERANCE:
        raise ModelError(
            f"ONNX Runtime and torch differ by {gap:.2g} in a probability. Train the model again."
        )
    return gap


def _gaps(network: Network, runtime: Runtime, with_targets: bool) -> Iterator[float]:
    rng = np.random.default_rng(0)
    for posts, longest in _BATCHES:
        lengths = np.append(rng.integers(1, longest + 1, posts - 1), longest)
        words = Words(np.arange(int(lengths.sum())), offsets_of(lengths), pl.Series())
        vectors = rng.standard_normal((len(words.ids) + 1, network.inputs), dtype=np.float32)
        vectors[NO_WORD] = 0
        if with_targets:  # One or two mentions a post.
            words.ids[words.offsets[:-1] + rng.integers(lengths, size=(2, posts))] = TARGET
        ids = lay_out(words, np.arange(posts), lengths)
        given = [
            vectors[np.maximum(ids, NO_WORD)],
            ids != NO_WORD,
            *([ids == TARGET] if with_targets else []),
        ]
        logits = network.cpu().eval()(*map(torch.tensor, given))
        [served] = runtime.probabilities(vectors, [ids])
        yield np.abs(served - logits.softmax(1).detach().numpy()).max()
