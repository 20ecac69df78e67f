"""The papers' networks: recurrent layers that read a post forward, and a classifier on the last output."""

import msgspec
import torch
from torch import Tensor, nn

from ...model.lstm import Network
from .cells import CELLS, Cell, CellName


class Shape(msgspec.Struct, frozen=True):
    cell: CellName
    hidden: int
    layers: int = 1
    dense: bool = False
    """Two dense layers with biases, in place of one without."""
    word_dropout: float = 0.0
    input_dropout: float = 0.0
    recurrent_dropout: float = 0.0


class Recurrent(Network):
    """Tells negative from positive. A step that is not `present` leaves every state as it is."""

    def __init__(self, inputs: int, shape: Shape) -> None:
        super().__init__()
        self.inputs = inputs
        self.shape = shape
        sizes = [inputs] + [shape.hidden] * (shape.layers - 1)
        self.cells: list[Cell] = [CELLS[shape.cell](size, shape.hidden) for size in sizes]
        self.layers = nn.ModuleList(self.cells)
        self.dense = (
            nn.Sequential(nn.Linear(shape.hidden, shape.hidden), nn.ReLU()) if shape.dense else nn.Identity()
        )
        self.head = nn.Linear(shape.hidden, 2, bias=shape.dense)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        """Logits from `vectors` (step, post, number). A post keeps its dropout masks at every step."""
        present, posts = present[..., None], vectors.shape[1]
        hidden = zeros = vectors.new_zeros(posts, self.shape.hidden)
        if not len(vectors):
            return self.classify(hidden)
        has_gaps = (~present).any(1).cpu().numpy()
        vectors = self._dropped(vectors, self.shape.word_dropout, *present.shape)
        for cell in self.cells:
            vectors = self._dropped(vectors, self.shape.input_dropout, *vectors.shape[1:])
            kept = self._dropped(torch.ones_like(zeros), self.shape.recurrent_dropout, *zeros.shape)
            hidden, memory, outputs = zeros, zeros, list[Tensor]()
            for step, projected in enumerate(cell.project(vectors).unbind()):
                new = cell.step(projected, hidden * kept if self.shape.recurrent_dropout else hidden, memory)
                if has_gaps[step]:
                    new = new[0].where(present[step], hidden), new[1].where(present[step], memory)
                hidden, memory = new
                outputs.append(hidden)
            if cell is not self.cells[-1]:
                vectors = torch.stack(outputs)
        return self.classify(hidden)

    def classify(self, hidden: Tensor) -> Tensor:
        return self.head(self.dense(hidden))

    def _dropped(self, values: Tensor, share: float, *mask_shape: int) -> Tensor:
        if not (share and self.training):
            return values
        return values * ((torch.rand(mask_shape, device=values.device) >= share) / (1 - share))
