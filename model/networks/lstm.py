"""The shipped network: an LSTM that reads a post once, judged on its strongest outputs and last memory."""

import torch
from torch import Tensor, nn

GATES = ("input", "candidate", "output")


class Lstm(nn.Module):
    """It forgets as much as it takes in (Greff et al. 2017), which saves a gate.

    It has no bias and pools from zero, so zero vectors before a post change nothing: no masks to serve.
    """

    def __init__(self, inputs: int, hidden: int, dense: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.inputs, self.hidden = inputs, hidden
        self.from_word = nn.Linear(inputs, len(GATES) * hidden, bias=False)
        self.from_hidden = nn.Linear(hidden, len(GATES) * hidden, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.dense = nn.Linear(2 * hidden, dense)
        self.head = nn.Linear(dense, classes)

    @classmethod
    def from_state(cls, state: dict[str, Tensor]) -> "Lstm":
        inputs, hidden = (state[f"{name}.weight"].shape[1] for name in ("from_word", "from_hidden"))
        network = cls(inputs, hidden, len(state["dense.bias"]), len(state["head.bias"]))
        network.load_state_dict(state)
        return network.eval()

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        """Logits from `vectors` (step, post, number), padded at the start with zeros where not `present`."""
        # torch's own kernel wants a forget gate, and 1 - sigmoid(x) is sigmoid(-x).
        gates = (layer.weight.chunk(len(GATES)) for layer in (self.from_word, self.from_hidden))
        weights = [torch.cat([entry, -entry, *others]) for entry, *others in gates]
        zeros = vectors.new_zeros(1, vectors.shape[1], self.hidden)
        outputs, _, memory = torch.lstm(
            vectors,
            (zeros, zeros),
            weights,
            has_biases=False,
            num_layers=1,
            dropout=0.0,
            train=self.training,
            bidirectional=False,
            batch_first=False,
        )
        pooled = (outputs * present[..., None]).max(dim=0).values.relu()
        return self.head(self.dense(self.dropout(torch.cat([pooled, memory[0]], dim=1))).relu())
