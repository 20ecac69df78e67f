"""Writes an `Lstm` as ONNX graphs, and reads it back.

For a CPU a layer is spelled out as batch-wide matrix steps, which run faster than ONNX Runtime's `LSTM`
operator. A GPU would wait on the launch of each of those steps, so its graphs use the operator.
"""

from collections.abc import Mapping

import numpy as np
import onnx
import torch
from onnx.helper import make_node

from ..model.bundle import CUDA_GRAPHS, TARGET_GRAPH, TONE_GRAPH
from ..model.lstm import GATES, OFF_TARGET, Lstm
from ..model.words import NO_WORD, TARGET
from .builder import GraphBuilder, read_graph

_SIDES = ("from_word.weight", "from_hidden.weight")
_AS_THEY_ARE = ("dense.weight", "dense.bias", "head.weight", "head.bias", "blank")
_TARGET = "target."


def write_graphs(network: Lstm) -> dict[str, bytes]:
    """By file name."""
    writers = {TONE_GRAPH: _tone} | ({TARGET_GRAPH: _attitude} if network.target else {})
    for_cpu = {name: write(_LstmBuilder(network, for_cuda=False)) for name, write in writers.items()}
    return for_cpu | {
        CUDA_GRAPHS[name]: write(_LstmBuilder(network, for_cuda=True)) for name, write in writers.items()
    }


def read_graphs(graphs: Mapping[str, bytes]) -> Lstm:
    weights = {
        name: array
        for file in (TONE_GRAPH, TARGET_GRAPH)
        if file in graphs
        for name, array in read_graph(graphs[file])[0].items()
    }
    state = {name: array for name, array in weights.items() if name.removeprefix(_TARGET) in _AS_THEY_ARE}
    for layer in ("", _TARGET) if TARGET_GRAPH in graphs else ("",):
        gates = np.vstack([weights[f"{layer}{gate}.weight"] for gate in GATES])
        sides = np.hsplit(gates, [-(len(gates) // len(GATES))])
        state |= {layer + side: array for side, array in zip(_SIDES, sides, strict=True)}
    return Lstm.from_state({name: torch.tensor(array) for name, array in state.items()})


class _LstmBuilder(GraphBuilder):
    def __init__(self, network: Lstm, *, for_cuda: bool) -> None:
        super().__init__(network.inputs, network.head.out_features)
        self._state = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
        self._hidden, self._for_cuda = network.hidden, for_cuda

    def weight(self, name: str) -> str:
        return self.constant(self._state[name], name)

    def layer(self, words: str, layer: str = "") -> tuple[str, str]:
        """The output at each step, and the last memory. The target's layer reads backward."""
        sides = [np.vsplit(self._state[layer + side], len(GATES)) for side in _SIDES]
        if self._for_cuda:
            # The operator's order is input, output, forget, candidate; and 1 - sigmoid(x) is sigmoid(-x).
            weights = [self.constant(np.vstack([i, o, -i, c])[None]) for i, c, o in sides]
            direction = "reverse" if layer else "forward"
            outputs, _, memory = self.several(
                "LSTM", 3, words, *weights, hidden_size=self._hidden, direction=direction
            )
            return self.add("Squeeze", outputs, self.constant([1])), self.add(
                "Squeeze", memory, self.constant([0])
            )
        for gate, *pair in zip(GATES, *sides, strict=True):
            self.constant(np.hstack(pair), f"{layer}{gate}.weight")
        sizes = sides[0][0].shape[1], self._hidden
        _, memory, outputs = self.scan(
            _step(layer), ("hidden", "memory"), words, sizes, "output", bool(layer)
        )
        return outputs, memory

    def strongest(self, outputs: str) -> str:
        return self.add("ReduceMax", outputs, axes=[0], keepdims=0)

    def marks(self, word_id: int) -> str:
        """As (step, post, 1): one where the id stands, and zero elsewhere."""
        is_there = self.add(
            "Cast", self.add("Equal", "ids", self.constant(word_id)), to=onnx.TensorProto.FLOAT
        )
        return self.add("Unsqueeze", is_there, self.constant([2]))

    def judged(self, seen: list[str], layer: str = "") -> bytes:
        def linear(inputs: str, name: str) -> str:
            weights = (self.weight(f"{layer}{name}.{part}") for part in ("weight", "bias"))
            return self.add("Gemm", inputs, *weights, transB=1)

        return self.finish(
            linear(self.add("Relu", linear(self.add("Concat", *seen, axis=1), "dense")), "head")
        )


def _tone(graph: _LstmBuilder) -> bytes:
    outputs, memory = graph.layer(graph.add("Gather", "vectors", "ids"))
    return graph.judged([graph.add("Relu", graph.strongest(outputs)), memory])


def _attitude(graph: _LstmBuilder) -> bytes:
    add, one = graph.add, graph.constant(np.float32(1))
    is_target, present = graph.marks(TARGET), add("Sub", one, graph.marks(NO_WORD))
    words = add("Gather", "vectors", add("Max", "ids", graph.constant(NO_WORD)))
    words = add("Add", words, add("Mul", is_target, graph.weight(f"{_TARGET}blank")))
    outputs, memory = graph.layer(words)
    back, _ = graph.layer(add("Concat", words, outputs, axis=2), _TARGET)
    off_target = add("Mul", add("Sub", one, is_target), graph.constant(np.float32(OFF_TARGET)))
    seen = [
        add("Relu", graph.strongest(outputs)),
        memory,
        add("Relu", graph.strongest(add("Mul", back, present))),
        graph.strongest(add("Add", back, off_target)),
    ]
    return graph.judged(seen, _TARGET)


def _step(layer: str) -> list[onnx.NodeProto]:
    """One word. A product for each gate lets the runtime fuse its activation, and splits nothing."""
    nodes = [make_node("Concat", ["word", "hidden"], ["seen"], axis=1)]
    for gate in GATES:
        nodes.append(make_node("Gemm", ["seen", f"{layer}{gate}.weight"], [f"{gate}_sum"], transB=1))
        nodes.append(
            make_node("Tanh" if gate == "candidate" else "Sigmoid", [f"{gate}_sum"], [f"{gate}_gate"])
        )
    return [
        *nodes,
        make_node("Sub", ["candidate_gate", "memory"], ["gap"]),
        make_node("Mul", ["input_gate", "gap"], ["change"]),
        make_node("Add", ["memory", "change"], ["next_memory"]),
        make_node("Tanh", ["next_memory"], ["squashed"]),
        make_node("Mul", ["output_gate", "squashed"], ["next_hidden"]),
        make_node("Identity", ["next_hidden"], ["output"]),
    ]
