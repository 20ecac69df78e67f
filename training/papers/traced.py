"""Writes a `Recurrent` network as an ONNX graph by tracing its torch code, and reads it back.

ONNX's own recurrent operators cannot say Wang's block, and would not pass over a word.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
import onnx
import torch
from onnx.helper import make_node
from torch import fx, nn

from ...export.builder import GraphBuilder, read_graph
from ...export.weights import Exporter
from ...model.bundle import TONE_GRAPH
from .recurrent import Recurrent, Shape

_OPERATORS: dict[object, str] = {
    operator.add: "Add",
    operator.sub: "Sub",
    operator.mul: "Mul",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    nn.ReLU: "Relu",
    nn.Identity: "Identity",
}


def write_traced(network: Recurrent) -> dict[str, bytes]:
    states = [f"{state}{layer}" for layer in range(len(network.cells)) for state in ("hidden", "memory")]

    def classify(last: Any) -> list[Any]:
        return [network.classify(last)]

    graph = GraphBuilder(network.inputs, network.shape.hidden, network.head.out_features)
    for name, tensor in network.state_dict().items():
        graph.constant(tensor.cpu().numpy(), name)
    words = graph.add("Gather", "vectors", "ids")
    *_, last_hidden, _ = graph.scan(_step(network, states), states, {"word": words})
    graph.nodes += _trace(network, classify, [last_hidden], ["logits"])
    return {TONE_GRAPH: graph.finish("logits", note=msgspec.json.encode(network.shape).decode())}


def read_traced(graphs: Mapping[str, bytes]) -> Recurrent:
    weights, note, inputs = read_graph(graphs[TONE_GRAPH])
    network = Recurrent(inputs, msgspec.json.decode(note, type=Shape))
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    return network.eval()


TRACED = Exporter(write_traced, read_traced)


def _step(network: Recurrent, states: list[str]) -> list[onnx.NodeProto]:
    """One word. A vector of zeros, which is padding or an unknown word, leaves the states as they are."""

    def through_layers(word: Any, *old: Any) -> list[Any]:
        new: list[Any] = []
        for layer, cell in enumerate(network.cells):
            new += cell.step(cell.project(new[-2] if new else word), *old[2 * layer : 2 * layer + 2])
        return new

    return [
        *_trace(network, through_layers, ["word", *states], [f"new_{state}" for state in states]),
        make_node("ReduceL1", ["word"], ["size"], axes=[1]),
        make_node("Cast", ["size"], ["present"], to=onnx.TensorProto.BOOL),
        *(make_node("Where", ["present", f"new_{state}", state], [f"next_{state}"]) for state in states),
    ]


def _trace(
    network: Recurrent, compute: Callable[..., list[Any]], inputs: Sequence[str], outputs: Sequence[str]
) -> list[onnx.NodeProto]:
    """The nodes that get from `inputs` to `outputs` as `compute` does, with the network's layers."""

    class Traced(nn.Module):
        def forward(self, values: Any) -> list[Any]:
            return compute(*(values[index] for index in range(len(inputs))))

    root = Traced()
    for name, child in network.named_children():
        root.add_module(name, child)
    traced: Any = fx.Tracer().trace(root)
    placeholder, *steps, output = traced.nodes
    names: dict[Any, Any] = {placeholder: inputs}
    nodes: list[onnx.NodeProto] = []
    for node in steps:
        name = names[node] = f"{outputs[0]}_{node.name}"
        layer = root.get_submodule(node.target) if node.op == "call_module" else None
        given = [names.get(argument, argument) for argument in node.args]
        if node.target is operator.getitem:
            names[node] = given[0][given[1]]
        elif node.target == "chunk":
            names[node] = [f"{name}_part{part}" for part in range(given[1])]
            nodes.append(make_node("Split", given[:1], names[node], axis=given[2]))
        elif isinstance(layer, nn.Linear):
            weights = [f"{node.target}.{weight}" for weight in layer.state_dict()]
            nodes.append(make_node("Gemm", given + weights, [name], transB=1))
        else:
            nodes.append(make_node(_OPERATORS[node.target if layer is None else type(layer)], given, [name]))
    results = zip(output.args[0], outputs, strict=True)
    return nodes + [make_node("Identity", [names[node]], [name]) for node, name in results]
