"""What every graph that we write has in common: it takes word ids and vectors, and scans them step by step.

There are no shape operators, so that every node can run on a GPU.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.helper import make_node

_OPSET = 17
_IR_VERSION = 8


def write_scan(
    step: Sequence[onnx.NodeProto],
    states: Sequence[str],
    head: Sequence[onnx.NodeProto],
    weights: Mapping[str, NDArray[Any]],
    sizes: tuple[int, int, int],
    note: str | None = None,
) -> bytes:
    """`step` makes each `next_STATE` from `word` and the states. `head` makes `logits` from `last_STATE`.

    `sizes` are those of a word's vector, of a state, and of the logits.
    """
    inputs, hidden, classes = sizes
    body = helper.make_graph(
        step,
        "step",
        [*(_floats(state, "posts", hidden) for state in states), _floats("word", "posts", inputs)],
        [_floats(f"next_{state}", "posts", hidden) for state in states],
    )
    ends = [f"last_{state}" for state in states]
    nodes = [
        make_node("Gather", ["vectors", "ids"], ["words"]),
        make_node("Gather", ["words", "first"], ["first_step"]),
        make_node("MatMul", ["first_step", "nothing"], ["zeros"]),
        make_node("Scan", ["zeros"] * len(states) + ["words"], ends, body=body, num_scan_inputs=1),
        *head,
        make_node("Softmax", ["logits"], ["probabilities"], axis=1),
    ]
    constants = {**weights, "first": np.array(0), "nothing": np.zeros((inputs, hidden), dtype=np.float32)}
    graph = helper.make_graph(
        nodes,
        "network",
        [
            _floats("vectors", "spellings", inputs),
            helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, ["steps", "posts"]),
        ],
        [_floats("probabilities", "posts", classes)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
        doc_string=note,
    )
    model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", _OPSET)])
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


def read_scan(content: bytes) -> tuple[dict[str, NDArray[Any]], str]:
    """The weights and the note."""
    graph = onnx.load_model_from_string(content).graph
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}, graph.doc_string


def _floats(name: str, *shape: str | int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
