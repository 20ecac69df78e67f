"""What every graph that we write has in common: it takes word vectors and ids, and gives probabilities.

There are no shape operators, so that every node can run on a GPU.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

_OPSET = 17
_IR_VERSION = 8


class GraphBuilder:
    """Values are passed by name. The inputs are `vectors` and `ids`."""

    def __init__(self, inputs: int, hidden: int, classes: int) -> None:
        self._inputs, self._hidden, self._classes = inputs, hidden, classes
        self.nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def constant(self, value: ArrayLike, name: str | None = None) -> str:
        name = name or f"constant{len(self._constants)}"
        self._constants[name] = np.asarray(value)
        return name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.several(operator, 1, *inputs, **attributes)[0]

    def several(self, operator: str, outputs: int, *inputs: str, **attributes: Any) -> list[str]:
        names = [f"{operator}{len(self.nodes)}_{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def scan(
        self,
        step: Sequence[onnx.NodeProto],
        states: Sequence[str],
        inputs: Mapping[str, str],
        output: str | None = None,
        *,
        backward: bool = False,
    ) -> list[str]:
        """The last states, which start at zero, and then every step's `output`.

        `step` makes each `next_STATE` from the states, and from one step of each of `inputs` under its key.
        One of those is `word`.
        """
        results = [*(f"next_{state}" for state in states), *([output] if output else [])]
        given = [
            *(_floats(state, "posts", self._hidden) for state in states),
            *map(helper.make_empty_tensor_value_info, inputs),
        ]
        body = helper.make_graph(
            step, "step", given, [_floats(name, "posts", self._hidden) for name in results]
        )
        first_words = self.add("Gather", inputs["word"], self.constant(0))
        zeros = self.add(
            "MatMul", first_words, self.constant(np.zeros((self._inputs, self._hidden), np.float32))
        )
        order = {"num_scan_inputs": len(inputs), "scan_input_directions": [int(backward)] * len(inputs)}
        return self.several(
            "Scan", len(results), *[zeros] * len(states), *inputs.values(), body=body, **order
        )

    def finish(self, logits: str, note: str | None = None) -> bytes:
        graph = helper.make_graph(
            [*self.nodes, helper.make_node("Softmax", [logits], ["probabilities"], axis=1)],
            "network",
            [
                _floats("vectors", "spellings", self._inputs),
                helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, ["steps", "posts"]),
            ],
            [_floats("probabilities", "posts", self._classes)],
            [numpy_helper.from_array(array, name) for name, array in self._constants.items()],
            doc_string=note,
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets)
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()


def read_graph(content: bytes) -> tuple[dict[str, NDArray[Any]], str, int]:
    """The constants, the note, and the size of a word's vector."""
    graph = onnx.load_model_from_string(content).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    return constants, graph.doc_string, graph.input[0].type.tensor_type.shape.dim[1].dim_value


def _floats(name: str, *shape: str | int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
