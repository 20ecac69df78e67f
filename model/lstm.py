"""The shipped network: an LSTM that reads a post once for its tone, and there and back for a target.

Serving never imports this module, which needs torch.
"""

import torch
from torch import Tensor, nn

GATES = ("input", "candidate", "output")


class Network(nn.Module):
    """Logits from word vectors as (step, post, number), and whether each is `present` and `is_target`."""

    inputs: int
    head: nn.Linear


class Layer(nn.Module):
    """It forgets as much as it takes in (Greff et al. 2017), which saves a gate.

    It has no bias, so zero vectors before a post change nothing.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.inputs, self.hidden = inputs, hidden
        self.from_word = nn.Linear(inputs, len(GATES) * hidden, bias=False)
        self.from_hidden = nn.Linear(hidden, len(GATES) * hidden, bias=False)

    def read(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """The output at each step, and the last memory."""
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
        return outputs, memory[0]


class TargetLayer(Layer):
    """Reads a post backward, seeing each word beside what its own forward layer, `ahead`, made of it."""

    def __init__(self, inputs: int, hidden: int, dense: int, classes: int) -> None:
        super().__init__(inputs + hidden, hidden)
        self.ahead = Layer(inputs, hidden)
        self.blank = nn.Parameter(torch.randn(inputs))
        self.dense = nn.Linear(4 * hidden, dense)
        self.head = nn.Linear(dense, classes)

    def forward(self, vectors: Tensor, present: Tensor, is_target: Tensor) -> Tensor:
        """Its strongest outputs anywhere, and at the target."""
        outputs = self.read(vectors.flip(0))[0].flip(0)
        # Outputs lie within ±1. Raised by one, those at the target survive a pooling from zero.
        return torch.cat([_pooled(outputs, present), _pooled(outputs + 1, is_target) - 1], dim=1)


class Lstm(Layer, Network):
    """The tone is judged on the strongest outputs and the last memory; an attitude on those of `target`."""

    def __init__(
        self, inputs: int, hidden: int, dense: int, classes: int, dropout: float = 0.0, targets: bool = False
    ) -> None:
        super().__init__(inputs, hidden)
        self.dropout = nn.Dropout(dropout)
        self.dense = nn.Linear(2 * hidden, dense)
        self.head = nn.Linear(dense, classes)
        self.target = TargetLayer(inputs, hidden, dense, classes) if targets else None

    @classmethod
    def from_state(cls, state: dict[str, Tensor]) -> "Lstm":
        inputs, hidden = (state[f"{name}.weight"].shape[1] for name in ("from_word", "from_hidden"))
        dense, classes = len(state["dense.bias"]), len(state["head.bias"])
        network = cls(inputs, hidden, dense, classes, targets="target.blank" in state)
        network.load_state_dict(state)
        return network.eval()

    def share_forward_layer(self) -> None:
        """Lets attitudes, which have few labels, learn from tones. `from_state` parts the two again."""
        if self.target:
            self.target.ahead.from_word, self.target.ahead.from_hidden = self.from_word, self.from_hidden

    def forward(self, vectors: Tensor, present: Tensor, is_target: Tensor | None = None) -> Tensor:
        """Logits from `vectors` (step, post, number), which are zeros at a target and where not `present`.

        With `is_target`, every post has a target.
        """
        if self.target is None or is_target is None:
            outputs, memory = self.read(vectors)
            judge, seen = self, [_pooled(outputs, present), memory]
        else:
            vectors = vectors + is_target[..., None] * self.target.blank
            outputs, memory = self.target.ahead.read(vectors)
            back = self.target(torch.cat([vectors, outputs], dim=2), present, is_target)
            judge, seen = self.target, [_pooled(outputs, present), memory, back]
        return judge.head(judge.dense(self.dropout(torch.cat(seen, dim=1))).relu())


def _pooled(outputs: Tensor, present: Tensor) -> Tensor:
    return (outputs * present[..., None]).max(dim=0).values.relu()
