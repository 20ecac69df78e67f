"""What pretrained models know of each piece. The LSTM's word table is learned as a function of this."""

from typing import Any

import polars as pl
import torch
from torch import Tensor, nn
from tqdm import tqdm

from .encoder import Encoder
from .vocabulary import WORD_START

_PIECES_AT_ONCE = 8192


def input_features(encoder: Encoder, spellings: pl.Series, size: int) -> Tensor:
    """The encoder's input embeddings, summed over the tokens that it cuts each piece into."""
    known: dict[str, int] = encoder.tokenizer.get_vocab()
    texts = spellings.str.replace(WORD_START, " ").to_list()
    cut: Any = encoder.tokenizer(texts, add_special_tokens=False)["input_ids"]
    tokens: list[list[int]] = [
        [known[one]] if one in known else ids for one, ids in zip(spellings, cut, strict=True)
    ]
    counts = torch.tensor([len(ids) for ids in tokens])
    table: Tensor = encoder.encoder.get_input_embeddings().weight.detach().float().cpu()
    flat = torch.tensor([token for ids in tokens for token in ids])
    sums = nn.functional.embedding_bag(flat, table - table.mean(0), counts.cumsum(0) - counts, mode="sum")
    return _principal_components(nn.functional.normalize(sums), size)


def output_features(encoder: Encoder, spellings: pl.Series, size: int) -> Tensor:
    """The encoder's reading of each piece as a text of its own."""
    texts = spellings.str.strip_prefix(WORD_START)
    starts = tqdm(range(0, len(texts), _PIECES_AT_ONCE), "Encoding words")
    vectors = torch.cat([encoder.encode(texts.slice(start, _PIECES_AT_ONCE)).cpu() for start in starts])
    return _principal_components(vectors, size)


def _principal_components(vectors: Tensor, size: int) -> Tensor:
    """Partly whitened, so that the weaker directions can be learned from, at a variance of one."""
    centred = vectors - vectors.mean(0)
    sample = centred[:: max(len(centred) // 30_000, 1)]
    library: Any = torch.linalg
    variances, directions = library.eigh(sample.T @ sample)
    components = centred @ (directions * variances.clamp(min=1e-6) ** -0.25)[:, -size:]
    return (components / components.std()).bfloat16()
