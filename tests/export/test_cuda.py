"""What can be known of the CUDA path without a GPU."""

import onnx
import onnxruntime
import polars as pl
import pytest

from moodwire.export.traced import write_traced
from moodwire.model import Classifier, ModelError, runtime
from moodwire.model.bundle import read_bundle
from moodwire.model.networks.cells import CELLS
from moodwire.model.networks.recurrent import Recurrent, Shape

# Each has a float kernel for this opset under "CUDAExecutionProvider" in ONNX Runtime's
# docs/OperatorKernels.md. Look there before adding one: listing the kernels crashes without a GPU.
OPSET = 17
CUDA_OPERATORS = {
    *("Add", "Cast", "Concat", "Gather", "Gemm", "Identity", "MatMul", "Max", "Mul"),
    *("ReduceL1", "Relu", "Scan", "Sigmoid", "Softmax", "Split", "Sub", "Tanh", "Where"),
}


def operators(graph):
    inner = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return {node.op_type for node in graph.node}.union(*map(operators, inner))


@pytest.mark.parametrize("cell", [None, *CELLS])
def test_every_operator_has_a_cuda_kernel(cell):
    graph = write_traced(Recurrent(5, Shape(cell, 5, dense=True))) if cell else read_bundle(None).graph
    model = onnx.load_model_from_string(graph)
    assert [(each.domain, each.version) for each in model.opset_import] == [("", OPSET)]
    assert {"Scan", "Gemm"} < operators(model.graph) <= CUDA_OPERATORS


def test_a_gpus_large_overlapped_batches_give_the_same_answers(shipped_classifier, monkeypatch):
    to_cpu, sent = onnxruntime.OrtValue.ortvalue_from_numpy, []

    def to_card(table, device):
        sent.append(device)
        return to_cpu(table)

    texts = pl.Series(["ეს სერვისი", *(f"not bad {'and very slow ' * (size % 150)}" for size in range(3000))])
    expected, pretending = shipped_classifier.score_texts(texts), Classifier(device="cpu")
    monkeypatch.setattr(onnxruntime.OrtValue, "ortvalue_from_numpy", to_card)
    pretending._runtime.device = "cuda"
    assert pretending.score_texts(texts).equals(expected)
    assert sent == ["cuda"]


def test_cuda_is_refused_if_the_lstm_would_run_on_the_cpu(monkeypatch):
    session = runtime._session
    monkeypatch.setattr(runtime, "_has_gpu", lambda: True)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(
        runtime, "_session", lambda graph, threads, _: session(graph, 1, "CPUExecutionProvider")
    )
    with pytest.raises(ModelError, match="did not put the LSTM on the GPU"):
        Classifier(device="cuda")
