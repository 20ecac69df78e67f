"""Writes a `BiLstm` as an ONNX graph, and reads it back.

The LSTM is spelled out as batch-wide matrix steps, which run faster than ONNX Runtime's `LSTM`
operator. There are no shape operators, so that every node can run on a GPU.
"""

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.helper import make_node

from ..model.networks.bilstm import BiLstm
from .protos import floats, serialise

_GATES = {"input": "Sigmoid", "forget": "Sigmoid", "candidate": "Tanh", "output": "Sigmoid"}
_TORCH_SUFFIXES = {"forward": "_l0", "backward": "_l0_reverse"}
_HEAD = ("dense.weight", "dense.bias", "head.weight", "head.bias")


def write_graph(network: BiLstm) -> bytes:
    weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    inputs, hidden = network.lstm.input_size, network.lstm.hidden_size
    constants = {name: weights[name] for name in _HEAD}
    constants |= {"first": np.array(0), "nothing": np.zeros((inputs, hidden), dtype=np.float32)}
    nodes = [
        make_node("Gather", ["forward", "first"], ["first_step"]),
        make_node("MatMul", ["first_step", "nothing"], ["zeros"]),
    ]
    for direction, suffix in _TORCH_SUFFIXES.items():
        gates = np.hstack([weights[f"lstm.weight_ih{suffix}"], weights[f"lstm.weight_hh{suffix}"]])
        ends = [f"{direction}_{state}" for state in ("hidden", "cell", "pooled")]
        step = _step(direction, gates)
        nodes.append(make_node("Scan", ["zeros"] * 3 + [direction], ends, body=step, num_scan_inputs=1))
    nodes += [
        make_node("Concat", ["forward_pooled", "backward_pooled"], ["both"], axis=1),
        make_node("Gemm", ["both", "dense.weight", "dense.bias"], ["dense_sum"], transB=1),
        make_node("Relu", ["dense_sum"], ["dense"]),
        make_node("Gemm", ["dense", "head.weight", "head.bias"], ["logits"], transB=1),
        make_node("Softmax", ["logits"], ["probabilities"], axis=1),
    ]
    graph = helper.make_graph(
        nodes,
        "bilstm",
        [floats(direction, "steps", "posts", inputs) for direction in _TORCH_SUFFIXES],
        [floats("probabilities", "posts", network.head.out_features)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return serialise(graph)


def read_graph(content: bytes) -> BiLstm:
    graph = onnx.load_model_from_string(content).graph
    steps = [helper.get_node_attr_value(node, "body") for node in graph.node if node.op_type == "Scan"]
    arrays = {
        tensor.name: numpy_helper.to_array(tensor) for part in (graph, *steps) for tensor in part.initializer
    }
    inputs = len(arrays["nothing"])
    weights = {name: arrays[name] for name in _HEAD}
    for direction, suffix in _TORCH_SUFFIXES.items():
        gates = np.vstack([arrays[f"{direction}_{gate}"] for gate in _GATES])
        weights[f"lstm.weight_ih{suffix}"], weights[f"lstm.weight_hh{suffix}"] = np.hsplit(gates, [inputs])
    return BiLstm.from_state({name: torch.tensor(array) for name, array in weights.items()})


def _step(direction: str, gates: NDArray[np.float32]) -> onnx.GraphProto:
    """One word. A product for each gate lets the runtime fuse its activation, and splits nothing."""
    weights = dict(zip(_GATES, np.vsplit(gates, len(_GATES)), strict=True))
    hidden = len(gates) // len(_GATES)
    nodes = [make_node("Concat", ["word", "hidden"], ["seen"], axis=1)]
    for gate, activation in _GATES.items():
        nodes.append(make_node("Gemm", ["seen", f"{direction}_{gate}"], [f"{gate}_sum"], transB=1))
        nodes.append(make_node(activation, [f"{gate}_sum"], [gate]))
    nodes += [
        make_node("Mul", ["input", "candidate"], ["added"]),
        make_node("Mul", ["forget", "cell"], ["kept"]),
        make_node("Add", ["added", "kept"], ["next_cell"]),
        make_node("Tanh", ["next_cell"], ["squashed"]),
        make_node("Mul", ["output", "squashed"], ["next_hidden"]),
        make_node("Max", ["pooled", "next_hidden"], ["next_pooled"]),
    ]
    states = ("hidden", "cell", "pooled")
    return helper.make_graph(
        nodes,
        f"{direction}_step",
        [
            *(floats(name, "posts", hidden) for name in states),
            floats("word", "posts", gates.shape[1] - hidden),
        ],
        [floats(f"next_{name}", "posts", hidden) for name in states],
        [numpy_helper.from_array(array, f"{direction}_{gate}") for gate, array in weights.items()],
    )
