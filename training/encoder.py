"""A pretrained transformer that turns a text into one vector."""

import html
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

_MAX_TOKENS = 72
_BATCH_TOKENS = 1024


def pretrained(kind: Any, model: str, **settings: object) -> Any:
    transformers.logging.set_verbosity_error()
    try:
        return kind.from_pretrained(model, **settings)
    except OSError as error:
        raise TrainingError(
            f"Cannot load {model}. Check its name in the recipe, and that Hugging Face can be reached."
        ) from error


class Encoder(nn.Module):
    """The last kept layer, averaged over the tokens."""

    def __init__(self, model: str, layers: int | None = None) -> None:
        super().__init__()
        self.tokenizer = pretrained(transformers.AutoTokenizer, model)
        # One pass over the data cannot overfit, and dropout is slow on a CPU.
        settings = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        settings |= {"num_hidden_layers": layers} if layers else {}
        self.encoder = pretrained(transformers.AutoModel, model, add_pooling_layer=False, **settings)

    def tokenize(self, texts: pl.Series) -> tuple[list[Tensor], NDArray[np.int64]]:
        """Each text's tokens, and how many they are."""
        plain = texts.str.replace_all(LINK, "http").str.replace_all(r"(@\w+\s*)+", "@user ")
        spaced = [" " + " ".join(html.unescape(text).split()) for text in plain]
        tokens = self.tokenizer(spaced, truncation=True, max_length=_MAX_TOKENS)["input_ids"]
        return [torch.tensor(row) for row in tokens], np.array([len(row) for row in tokens])

    def pool(self, tokens: list[Tensor]) -> Tensor:
        padding = self.tokenizer.pad_token_id
        ids = nn.utils.rnn.pad_sequence(tokens, batch_first=True, padding_value=padding).to(
            self.encoder.device
        )
        present = ids != padding
        with torch.autocast(ids.device.type, torch.bfloat16):
            states = self.encoder(input_ids=ids, attention_mask=present).last_hidden_state
        return (states.float() * present[..., None]).sum(1) / present.sum(1, keepdim=True)

    def encode(self, texts: pl.Series) -> Tensor:
        self.encoder.bfloat16()
        tokens, lengths = self.tokenize(texts)
        batches = sorted_batches(np.arange(len(texts)), lengths, _BATCH_TOKENS // int(lengths.mean()))
        with torch.no_grad():
            vectors = torch.cat([self.pool([tokens[row] for row in rows]) for rows in batches])
        return vectors[np.argsort(np.concatenate(batches))]
