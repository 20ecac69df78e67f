"""One step of each recurrent layer in the papers. The ONNX graph is traced from this same code."""

from typing import Literal

import torch
from torch import Tensor, nn

CellName = Literal["sum", "elman", "peephole", "lstm", "gru"]


class Cell(nn.Module):
    """`project` reads the layer's input, for all steps at once in training. `step` then takes one.

    `hidden` is the last output, after recurrent dropout. `memory` is whatever else the cell keeps.
    """

    project: nn.Module

    def step(self, projected: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError


class Sum(Cell):
    """The neural bag of words."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.project = nn.Identity()

    def step(self, projected: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return hidden + projected, memory


class Elman(Cell):
    """Wang et al. (2015), equations 1 and 2."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, hidden, bias=False)
        self.recall = nn.Linear(hidden, hidden, bias=False)

    def step(self, projected: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return (projected + self.recall(hidden)).sigmoid(), memory


class Peephole(Cell):
    """Wang et al. (2015), equations 8 to 12 as written: no bias, a sigmoid input, no tanh on the way out."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, 4 * hidden, bias=False)
        self.recall = nn.Linear(hidden, 4 * hidden, bias=False)
        self.peep_before = nn.Linear(hidden, 2 * hidden, bias=False)
        self.peep_after = nn.Linear(hidden, hidden, bias=False)

    def gates(self, projected: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        """The input, forget and output gates, and the new state."""
        sums = (projected + self.recall(hidden)).chunk(4, 1)
        peeped = self.peep_before(memory).chunk(2, 1)
        admit, keep = (sums[0] + peeped[0]).sigmoid(), (sums[1] + peeped[1]).sigmoid()
        state = keep * memory + admit * sums[2].sigmoid()
        return admit, keep, (sums[3] + self.peep_after(state)).sigmoid(), state

    def step(self, projected: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        _, _, emit, state = self.gates(projected, hidden, memory)
        return emit * state, state


class PlainLstm(Cell):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.project = _glorot(inputs, hidden, biases=[0, 1, 0, 0])  # It starts out remembering.
        self.recall = _orthogonal(hidden, gates=4)

    def step(self, projected: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        sums = (projected + self.recall(hidden)).chunk(4, 1)
        state = sums[1].sigmoid() * memory + sums[0].sigmoid() * sums[2].tanh()
        return sums[3].sigmoid() * state.tanh(), state


class Gru(Cell):
    """Cho et al. (2014): the reset gate comes before the product. `memory` is the output without dropout."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.project = _glorot(inputs, hidden, biases=[0, 0, 0])
        self.recall = _orthogonal(hidden, gates=2)
        self.propose = _orthogonal(hidden, gates=1)

    def step(self, projected: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        read, recalled = projected.chunk(3, 1), self.recall(hidden).chunk(2, 1)
        update, reset = (read[0] + recalled[0]).sigmoid(), (read[1] + recalled[1]).sigmoid()
        proposed = (read[2] + self.propose(reset * hidden)).tanh()
        state = proposed + update * (memory - proposed)
        return state, state


CELLS = {"sum": Sum, "elman": Elman, "peephole": Peephole, "lstm": PlainLstm, "gru": Gru}


def _glorot(inputs: int, hidden: int, biases: list[float]) -> nn.Linear:
    layer = nn.Linear(inputs, len(biases) * hidden)
    for gate in layer.weight.data.chunk(len(biases)):
        nn.init.xavier_uniform_(gate)
    layer.bias.data = torch.tensor(biases, dtype=torch.float32).repeat_interleave(hidden)
    return layer


def _orthogonal(hidden: int, gates: int) -> nn.Linear:
    layer = nn.Linear(hidden, gates * hidden, bias=False)
    for gate in layer.weight.data.chunk(gates):
        nn.init.orthogonal_(gate)
    return layer
