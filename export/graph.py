"""Writes an `Lstm` as an ONNX graph, and reads it back.

It is spelled out as batch-wide matrix steps, which run faster than ONNX Runtime's `LSTM` operator.
"""

import numpy as np
import onnx
import torch
from onnx.helper import make_node

from ..model.networks.lstm import GATES, Lstm
from .scan import read_scan, write_scan

_HEAD = ("dense.weight", "dense.bias", "head.weight", "head.bias")
_SIDES = ("from_word.weight", "from_hidden.weight")


def write_graph(network: Lstm) -> bytes:
    state = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    gates = np.vsplit(np.hstack([state[side] for side in _SIDES]), len(GATES))
    weights = {f"{gate}.weight": array for gate, array in zip(GATES, gates, strict=True)}
    head = [
        make_node("Concat", ["last_pooled", "last_memory"], ["both"], axis=1),
        make_node("Gemm", ["both", "dense.weight", "dense.bias"], ["dense_sum"], transB=1),
        make_node("Relu", ["dense_sum"], ["dense"]),
        make_node("Gemm", ["dense", "head.weight", "head.bias"], ["logits"], transB=1),
    ]
    return write_scan(
        _step(),
        ("hidden", "memory", "pooled"),
        head,
        weights | {name: state[name] for name in _HEAD},
        (network.inputs, network.hidden, network.head.out_features),
    )


def read_graph(content: bytes) -> Lstm:
    weights, _ = read_scan(content)
    gates = np.vstack([weights[f"{gate}.weight"] for gate in GATES])
    sides = np.hsplit(gates, [-(len(gates) // len(GATES))])
    state = dict(zip(_SIDES, sides, strict=True)) | {name: weights[name] for name in _HEAD}
    return Lstm.from_state({name: torch.tensor(array) for name, array in state.items()})


def _step() -> list[onnx.NodeProto]:
    """One word. A product for each gate lets the runtime fuse its activation, and splits nothing."""
    nodes = [make_node("Concat", ["word", "hidden"], ["seen"], axis=1)]
    for gate in GATES:
        nodes.append(make_node("Gemm", ["seen", f"{gate}.weight"], [f"{gate}_sum"], transB=1))
        nodes.append(make_node("Tanh" if gate == "candidate" else "Sigmoid", [f"{gate}_sum"], [gate]))
    return [
        *nodes,
        make_node("Sub", ["candidate", "memory"], ["gap"]),
        make_node("Mul", ["input", "gap"], ["change"]),
        make_node("Add", ["memory", "change"], ["next_memory"]),
        make_node("Tanh", ["next_memory"], ["squashed"]),
        make_node("Mul", ["output", "squashed"], ["next_hidden"]),
        make_node("Max", ["pooled", "next_hidden"], ["next_pooled"]),
    ]
