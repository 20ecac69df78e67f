"""The papers' networks in torch and in ONNX."""

import numpy as np
import pytest
import torch

from moodwire.export.parity import check_parity
from moodwire.model.runtime import Runtime
from moodwire.model.words import NO_WORD
from moodwire.training.papers.cells import CELLS
from moodwire.training.papers.recurrent import Recurrent, Shape
from moodwire.training.papers.traced import read_traced, write_traced


def random_network(cell):
    torch.manual_seed(0)
    stacked = {"layers": 2, "dense": True, "word_dropout": 0.5, "recurrent_dropout": 0.5}
    return Recurrent(5, Shape(cell, 5, **(stacked if cell in ("lstm", "gru") else {}))).eval()


@pytest.mark.parametrize("cell", CELLS)
def test_each_network_exports_and_reads_back(cell):
    network = random_network(cell)
    graph = write_traced(network)
    assert check_parity(network, graph) < 1e-5
    assert read_traced(graph).shape == network.shape
    torch.testing.assert_close(read_traced(graph).state_dict(), network.state_dict())


@pytest.mark.parametrize("cell", CELLS)
def test_an_unknown_word_changes_nothing_wherever_it_stands(cell):
    runtime = Runtime(write_traced(random_network(cell))["network.onnx"])
    vectors = np.random.default_rng(0).standard_normal((4, 5), dtype=np.float32)
    vectors[NO_WORD] = 0
    post = np.arange(3)[:, None]
    assert np.array_equal(
        *runtime.probabilities(vectors, [post, np.insert(post, [0, 2, 3], NO_WORD, axis=0)])
    )


def test_wangs_block_is_equations_8_to_12():
    network = random_network("peephole")
    cell, words = network.cells[0], torch.randn(4, 5)
    u_i, u_f, u_s, u_o = cell.project.weight.chunk(4)
    v_i, v_f, v_s, v_o = cell.recall.weight.chunk(4)
    (w_i, w_f), w_o = cell.peep_before.weight.chunk(2), cell.peep_after.weight
    f, h, s = torch.sigmoid, torch.zeros(5), torch.zeros(5)
    for x in words:
        s = f(u_f @ x + v_f @ h + w_f @ s) * s + f(u_i @ x + v_i @ h + w_i @ s) * f(u_s @ x + v_s @ h)
        h = f(u_o @ x + v_o @ h + w_o @ s) * s
    logits = network(words[:, None], torch.ones(4, 1, dtype=torch.bool))
    torch.testing.assert_close(logits[0], network.head.weight @ h)


def test_the_stacked_lstm_is_torchs():
    network, theirs = random_network("lstm"), torch.nn.LSTM(5, 5, num_layers=2)
    for layer, cell in enumerate(network.cells):
        weights = cell.project.weight, cell.recall.weight, cell.project.bias, torch.zeros(20)
        for name, weight in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), weights, strict=True):
            getattr(theirs, f"{name}_l{layer}").data = weight
    posts = torch.randn(6, 3, 5)
    logits = network(posts, torch.ones(6, 3, dtype=torch.bool))
    torch.testing.assert_close(logits, network.classify(theirs(posts)[0][-1]))
