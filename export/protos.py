"""What every graph that we write has in common."""

import onnx
from onnx import helper

_OPSET = 17
_IR_VERSION = 8


def floats(name: str, *shape: str | int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def serialise(graph: onnx.GraphProto) -> bytes:
    model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", _OPSET)])
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()
