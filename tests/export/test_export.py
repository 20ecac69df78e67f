from dataclasses import replace

import msgspec
import numpy as np
import pytest
import torch

from moodwire.export.folder import write_bundle
from moodwire.export.graph import read_graphs, write_graphs
from moodwire.export.parity import check_parity
from moodwire.export.weights import Weights
from moodwire.model import Classifier, ModelError
from moodwire.model.bundle import read_bundle
from moodwire.model.lstm import Lstm


@pytest.fixture(scope="module")
def shipped():
    return read_bundle(None)


def random_network(seed, classes=3):
    torch.manual_seed(seed)
    return Lstm(inputs=6, hidden=5, dense=7, classes=classes, targets=True)


def test_onnx_agrees_with_torch_across_lengths_and_batches(shipped, pytestconfig):
    for network in (random_network(0), read_graphs(shipped.graphs)):
        assert check_parity(network, write_graphs(network), pytestconfig.getoption("--device")) < 2e-5


@pytest.mark.parametrize("name", ["network.onnx", "target.onnx", "network.cuda.onnx", "target.cuda.onnx"])
def test_each_graph_is_checked(name):
    graphs = write_graphs(random_network(0)) | {name: write_graphs(random_network(1))[name]}
    with pytest.raises(ModelError, match="differ by"):
        check_parity(random_network(0), graphs)


def test_weights_that_are_not_numbers_are_refused():
    network = random_network(0)
    network.head.bias.data[0] = torch.nan
    with pytest.raises(ModelError, match="differ by nan"):
        check_parity(network, write_graphs(network))


def test_a_graph_reads_back_into_the_same_network():
    network = random_network(0)
    torch.testing.assert_close(read_graphs(write_graphs(network)).state_dict(), network.state_dict())


def test_a_bundle_survives_the_way_to_torch_and_back(shipped, tmp_path):
    write_bundle(Weights.from_bundle(shipped).to_bundle(), tmp_path)
    again = read_bundle(tmp_path)
    assert np.array_equal(again.vectors, shipped.vectors)
    assert check_parity(read_graphs(shipped.graphs), again.graphs) < 1e-5


def test_a_two_class_bundle_never_says_neutral(shipped):
    weights = Weights.from_bundle(shipped)
    weights = replace(weights, network=Lstm(weights.network.inputs, 5, 7, classes=2, targets=True))
    manifest = msgspec.structs.replace(weights.manifest, classes=["negative", "positive"])
    [verdict] = Classifier(replace(weights, manifest=manifest).to_bundle()).score(
        ["The train leaves at nine"]
    )
    assert verdict.probabilities["neutral"] == 0
    assert sum(verdict.probabilities.values()) == pytest.approx(1)


def test_a_folder_of_other_files_is_left_alone(shipped, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    with pytest.raises(ModelError, match="new or empty folder"):
        write_bundle(shipped, tmp_path)
    assert (tmp_path / "manifest.json").read_text() == "mine"
