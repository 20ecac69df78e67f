"""Writes an `Lstm` as ONNX graphs, and reads it back.

For a CPU a layer is spelled out as batch-wide matrix steps, which run faster than ONNX Runtime's `LSTM`
operator. A GPU would wait on the launch of each of those steps, so its graphs use the operator.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx.helper import make_node

from ..model.bundle import CUDA_GRAPHS, TARGET_GRAPH, TONE_GRAPH
from ..model.lstm import GATES, Lstm
from ..model.words import NO_WORD, TARGET
from .builder import GraphBuilder, read_graph

_SIDES = ("from_word.weight", "from_hidden.weight")
_AS_THEY_ARE = ("dense.weight", "dense.bias", "head.weight", "head.bias")
_TARGET, _AHEAD = "target.", "target.ahead."
_BLANKS = "blanks"
# What a pooling adds to the output at a word, at the target and at padding, whose kinds 0, -2 and -1 index
# these. Outputs lie within ±1 and are pooled from zero, so adding -1 leaves one out.
_LIFTS = {"anywhere": (0, 0, -1), "at_target": (-1, 1, -1)}


def write_graphs(network: Lstm) -> dict[str, bytes]:
    """By file name."""
    graphs = {TONE_GRAPH: _ForCpu(network).tone(), CUDA_GRAPHS[TONE_GRAPH]: _ForCuda(network).tone()}
    if network.target:
        graphs[TARGET_GRAPH] = _ForCpu(network).attitude()
        graphs[CUDA_GRAPHS[TARGET_GRAPH]] = _ForCuda(network).attitude()
    return graphs


def read_graphs(graphs: Mapping[str, bytes]) -> Lstm:
    weights = {
        name: array
        for file in (TONE_GRAPH, TARGET_GRAPH)
        if file in graphs
        for name, array in read_graph(graphs[file])[0].items()
    }
    state = {name: array for name, array in weights.items() if name.removeprefix(_TARGET) in _AS_THEY_ARE}
    state |= {f"{_TARGET}blank": weights[_BLANKS][TARGET]} if TARGET_GRAPH in graphs else {}
    for layer in ("", _TARGET, _AHEAD) if TARGET_GRAPH in graphs else ("",):
        gates = np.vstack([weights[f"{layer}{gate}.weight"] for gate in GATES])
        sides = np.hsplit(gates, [-(len(gates) // len(GATES))])
        state |= {layer + side: array for side, array in zip(_SIDES, sides, strict=True)}
    return Lstm.from_state({name: torch.tensor(array) for name, array in state.items()})


class _LstmBuilder(GraphBuilder):
    def __init__(self, network: Lstm) -> None:
        super().__init__(network.inputs, network.hidden, network.head.out_features)
        self._state = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}

    def tone(self) -> bytes:
        pooled, memory, _ = self._forward(self.add("Gather", "vectors", "ids"), "", with_outputs=False)
        return self._judged([pooled, memory])

    def attitude(self) -> bytes:
        add, blank = self.add, self._state[f"{_TARGET}blank"]
        kinds = add("Min", "ids", self.constant(0))
        table = np.zeros((3, len(blank)), np.float32)
        table[1] = blank
        blanks = add("Gather", self.constant(table, _BLANKS), kinds)
        words = add("Add", add("Gather", "vectors", add("Max", "ids", self.constant(NO_WORD))), blanks)
        pooled, memory, outputs = self._forward(words, _AHEAD, with_outputs=True)
        lifts = [
            self.constant(np.outer(lift, np.ones(self._hidden)).astype(np.float32))
            for lift in _LIFTS.values()
        ]
        anywhere, at_target = self._backward(words, outputs, kinds, lifts)
        at_target = add("Sub", at_target, self.constant(np.float32(1)))
        return self._judged([pooled, memory, anywhere, at_target], _TARGET)

    def _forward(self, words: str, layer: str, *, with_outputs: bool) -> tuple[str, str, str]:
        """The strongest outputs, the last memory and, `with_outputs`, each step's output."""
        raise NotImplementedError

    def _backward(self, words: str, outputs: str, kinds: str, lifts: Sequence[str]) -> list[str]:
        """The strongest outputs under each of `lifts`."""
        raise NotImplementedError

    def _gates(self, layer: str) -> list[list[NDArray[np.float32]]]:
        """For the word and then for the hidden state, each gate's weights."""
        return [np.vsplit(self._state[layer + side], len(GATES)) for side in _SIDES]

    def _judged(self, seen: list[str], layer: str = "") -> bytes:
        def linear(inputs: str, name: str) -> str:
            names = (f"{layer}{name}.weight", f"{layer}{name}.bias")
            return self.add(
                "Gemm", inputs, *(self.constant(self._state[each], each) for each in names), transB=1
            )

        dense = self.add("Relu", linear(self.add("Concat", *seen, axis=1), "dense"))
        return self.finish(linear(dense, "head"))


class _ForCpu(_LstmBuilder):
    """It pools inside the loop, while a step's outputs are still in the cache."""

    def _forward(self, words: str, layer: str, *, with_outputs: bool) -> tuple[str, str, str]:
        step = [*self._step(layer, "word"), make_node("Max", ["pooled", "next_hidden"], ["next_pooled"])]
        step += [make_node("Identity", ["next_hidden"], ["emitted"])] if with_outputs else []
        results = self.scan(
            step, ("hidden", "memory", "pooled"), {"word": words}, "emitted" if with_outputs else None
        )
        return results[2], results[1], results[-1]

    def _backward(self, words: str, outputs: str, kinds: str, lifts: Sequence[str]) -> list[str]:
        step = self._step(_TARGET, "word", "forward")
        for name, lift in zip(_LIFTS, lifts, strict=True):
            step += [
                make_node("Gather", [lift, "kind"], [f"{name}_lift"]),
                make_node("Add", ["next_hidden", f"{name}_lift"], [f"{name}_lifted"]),
                make_node("Max", [name, f"{name}_lifted"], [f"next_{name}"]),
            ]
        inputs = {"word": words, "forward": outputs, "kind": kinds}
        return self.scan(step, ("hidden", "memory", *_LIFTS), inputs, backward=True)[2:]

    def _step(self, layer: str, *inputs: str) -> list[onnx.NodeProto]:
        """One word. A product for each gate lets the runtime fuse its activation, and splits nothing."""
        nodes = [make_node("Concat", [*inputs, "hidden"], ["seen"], axis=1)]
        for gate, *sides in zip(GATES, *self._gates(layer), strict=True):
            weights = self.constant(np.hstack(sides), f"{layer}{gate}.weight")
            nodes.append(make_node("Gemm", ["seen", weights], [f"{gate}_sum"], transB=1))
            nodes.append(make_node("Tanh" if gate == "candidate" else "Sigmoid", [f"{gate}_sum"], [gate]))
        return [
            *nodes,
            make_node("Sub", ["candidate", "memory"], ["gap"]),
            make_node("Mul", ["input", "gap"], ["change"]),
            make_node("Add", ["memory", "change"], ["next_memory"]),
            make_node("Tanh", ["next_memory"], ["squashed"]),
            make_node("Mul", ["output", "squashed"], ["next_hidden"]),
        ]


class _ForCuda(_LstmBuilder):
    def _forward(self, words: str, layer: str, *, with_outputs: bool) -> tuple[str, str, str]:
        outputs, memory = self._layer(words, layer, "forward")
        return self._pooled(outputs), memory, outputs

    def _backward(self, words: str, outputs: str, kinds: str, lifts: Sequence[str]) -> list[str]:
        back, _ = self._layer(self.add("Concat", words, outputs, axis=2), _TARGET, "reverse")
        return [self._pooled(self.add("Add", back, self.add("Gather", lift, kinds))) for lift in lifts]

    def _layer(self, words: str, layer: str, direction: str) -> tuple[str, str]:
        # The operator's order is input, output, forget, candidate; and 1 - sigmoid(x) is sigmoid(-x).
        weights = [self.constant(np.vstack([i, o, -i, c])[None]) for i, c, o in self._gates(layer)]
        outputs, _, memory = self.several(
            "LSTM", 3, words, *weights, hidden_size=self._hidden, direction=direction
        )
        return self.add("Squeeze", outputs, self.constant([1])), self.add(
            "Squeeze", memory, self.constant([0])
        )

    def _pooled(self, outputs: str) -> str:
        return self.add("Relu", self.add("ReduceMax", outputs, axes=[0], keepdims=0))
