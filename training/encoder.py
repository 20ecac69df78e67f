"""A pretrained transformer that turns a text into a vector for each token."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn

from ..model.words import LINK
from .batches import sorted_batches
from .errors import TrainingError
from .precision import in_fast_floats, quantise

_MAX_TOKENS = 72
_BATCH_TOKENS = 1024
_LINK, _HANDLE, _CHUNK = re.compile(LINK), re.compile(r"@\w+"), re.compile(r"\S+")


def pretrained(kind: Any, model: str, **settings: object) -> Any:
    transformers.logging.set_verbosity_error()
    try:
        return kind.from_pretrained(model, **settings)
    except OSError as error:
        raise TrainingError(
            f"Cannot load {model}. Check its name in the recipe, and that Hugging Face can be reached."
        ) from error


@dataclass(frozen=True)
class TokenizedTexts:
    """For each text, its token ids, and the character at which each token ends: 0 for a special token."""

    ids: list[Tensor]
    ends: list[NDArray[np.int32]]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.array([len(row) for row in self.ends])


class Encoder(nn.Module):
    def __init__(self, model: str, layers: int | None = None) -> None:
        super().__init__()
        self.tokenizer = pretrained(transformers.AutoTokenizer, model, add_prefix_space=True)
        # One pass over the data cannot overfit, and dropout is slow on a CPU.
        settings = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        settings |= {"num_hidden_layers": layers} if layers else {}
        self.encoder = pretrained(transformers.AutoModel, model, add_pooling_layer=False, **settings)

    def tokenize(self, texts: pl.Series) -> TokenizedTexts:
        """Links and handles are masked between one space and the next, so that tokens keep their places."""
        chunks = [list(_CHUNK.finditer(text)) for text in texts]
        masked = [
            [html.unescape(_HANDLE.sub("@user", _LINK.sub("http", chunk[0]))) for chunk in row] or [""]
            for row in chunks
        ]
        encoded = self.tokenizer(masked, is_split_into_words=True, truncation=True, max_length=_MAX_TOKENS)
        ends: list[list[int]] = [
            [
                0 if chunk is None or not row else _end_in_text(row[int(chunk)], end)
                for chunk, (_, end) in zip(each.word_ids, each.offsets, strict=True)
            ]
            for row, each in zip(chunks, encoded.encodings, strict=True)
        ]
        return TokenizedTexts(
            [torch.tensor(row) for row in encoded["input_ids"]], [np.array(row, np.int32) for row in ends]
        )

    def read(self, tokens: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The last kept layer as (text, token, number), and its mean over each text's tokens."""
        padding = self.tokenizer.pad_token_id
        ids = nn.utils.rnn.pad_sequence(tokens, batch_first=True, padding_value=padding).to(
            self.encoder.device
        )
        present = ids != padding
        with in_fast_floats(ids.device):
            states = self.encoder(input_ids=ids, attention_mask=present).last_hidden_state.float()
        return states, (states * present[..., None]).sum(1) / present.sum(1, keepdim=True)

    def read_all(self, tokens: TokenizedTexts) -> Iterator[tuple[NDArray[np.int64], Tensor, Tensor]]:
        """Row numbers and their `read`, in batches of like length. The encoder cannot be tuned afterwards."""
        quantise(self.encoder, self.encoder.device)
        lengths = tokens.lengths
        for rows in sorted_batches(np.arange(len(lengths)), lengths, _BATCH_TOKENS // int(lengths.mean())):
            yield rows, *self.read([tokens.ids[row] for row in rows])

    def encode(self, texts: pl.Series) -> Tensor:
        """A vector a text."""
        batches = [(rows, means) for rows, _, means in self.read_all(self.tokenize(texts))]
        order = np.concatenate([rows for rows, _ in batches])
        return torch.cat([means for _, means in batches])[np.argsort(order)]


def _end_in_text(chunk: re.Match[str], end_in_masked: int) -> int:
    return min(chunk.start() + end_in_masked, chunk.end())
