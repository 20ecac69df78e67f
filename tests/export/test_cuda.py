"""What can be known of the CUDA path without a GPU."""

import onnx
import onnxruntime
import polars as pl
import pytest

from moodwire.export.graph import write_graphs
from moodwire.model import Classifier, ModelError, runtime
from moodwire.model.lstm import Lstm
from moodwire.training.papers.cells import CELLS
from moodwire.training.papers.recurrent import Recurrent, Shape
from moodwire.training.papers.traced import write_traced

# Each has a float kernel for this opset under "CUDAExecutionProvider" in ONNX Runtime's
# docs/OperatorKernels.md. Look there before adding one: listing the kernels crashes without a GPU.
OPSET = 17
CUDA_OPERATORS = {
    *("Add", "Cast", "Concat", "Gather", "Gemm", "Identity", "MatMul", "Max", "Mul"),
    *("ReduceL1", "Relu", "Scan", "Sigmoid", "Softmax", "Split", "Sub", "Tanh", "Where"),
    *("LSTM", "Min", "ReduceMax", "Squeeze"),
}


def operators(graph):
    inner = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return {node.op_type for node in graph.node}.union(*map(operators, inner))


def operators_of(graph):
    model = onnx.load_model_from_string(graph)
    assert [(each.domain, each.version) for each in model.opset_import] == [("", OPSET)]
    return operators(model.graph)


@pytest.mark.parametrize("cell", CELLS)
def test_every_operator_of_a_papers_network_has_a_cuda_kernel(cell):
    graph = write_traced(Recurrent(5, Shape(cell, 5, dense=True)))["network.onnx"]
    assert {"Scan", "Gemm"} < operators_of(graph) <= CUDA_OPERATORS


@pytest.mark.parametrize("name", ["network.cuda.onnx", "target.cuda.onnx"])
def test_a_gpu_gets_the_lstm_operator_and_no_loop(name):
    graph = write_graphs(Lstm(6, 5, 7, 3, targets=True))[name]
    assert {"LSTM"} < operators_of(graph) <= CUDA_OPERATORS - {"Scan"}


def test_auto_takes_a_gpu_only_with_the_cuda_extra(monkeypatch):
    graphs, given = write_graphs(Lstm(6, 5, 7, 3)), []
    monkeypatch.setattr(runtime, "_has_gpu", lambda: True)
    monkeypatch.setattr(runtime, "_cuda_session", lambda graph, threads: given.append(graph))
    for has_extra, device in ((False, "cpu"), (True, "cuda")):
        monkeypatch.setattr(runtime, "_has_cuda_extra", lambda has_extra=has_extra: has_extra)
        assert (
            runtime.Runtime(graphs["network.onnx"], "auto", 1, graphs["network.cuda.onnx"]).device == device
        )
    assert given == [graphs["network.cuda.onnx"]]


def test_a_gpus_large_overlapped_batches_give_the_same_answers(shipped_classifier, monkeypatch):
    to_cpu, sent = onnxruntime.OrtValue.ortvalue_from_numpy, []

    def to_card(table, device):
        sent.append(device)
        return to_cpu(table)

    texts = pl.Series(["ეს სერვისი", *(f"not bad {'and very slow ' * (size % 150)}" for size in range(3000))])
    expected, pretending = shipped_classifier.score_texts(texts), Classifier(device="cpu")
    monkeypatch.setattr(onnxruntime.OrtValue, "ortvalue_from_numpy", to_card)
    pretending._tone.device = "cuda"
    assert pretending.score_texts(texts).equals(expected)
    assert sent == ["cuda"]


def test_cuda_is_refused_if_the_lstm_would_run_on_the_cpu(monkeypatch, capsys):
    session = runtime._session
    monkeypatch.setattr(runtime, "_has_gpu", lambda: True)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcudnn"))
    monkeypatch.setattr(
        runtime, "_session", lambda graph, threads, _: session(graph, 1, "CPUExecutionProvider")
    )
    with pytest.raises(ModelError, match="did not put the LSTM on the GPU"):
        Classifier(device="cuda")
    assert capsys.readouterr().out == ""
