"""The shipped network: a bidirectional LSTM, max-pooled."""

from torch import Tensor, nn


class BiLstm(nn.Module):
    """It has no bias and pools from zero, so zero vectors before a post change nothing: no masks to serve."""

    def __init__(self, inputs: int, hidden: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.inputs = inputs
        self.lstm = nn.LSTM(inputs, hidden, bias=False, bidirectional=True)
        self.dropout = nn.Dropout(dropout)
        self.dense = nn.Linear(2 * hidden, 2 * hidden)
        self.head = nn.Linear(2 * hidden, classes)

    @classmethod
    def from_state(cls, state: dict[str, Tensor]) -> "BiLstm":
        network = cls(
            state["lstm.weight_ih_l0"].shape[1], state["lstm.weight_hh_l0"].shape[1], len(state["head.bias"])
        )
        network.load_state_dict(state)
        return network.eval()

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        """Logits from `vectors` (step, post, number), padded at the start with zeros where not `present`."""
        states: Tensor = self.lstm(vectors)[0]
        pooled = (states * present[..., None]).max(dim=0).values.relu()
        return self.head(self.dense(self.dropout(pooled)).relu())
