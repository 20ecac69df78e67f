import copy

import pytest
import torch
from torch import nn

from moodwire.training.precision import Muon, quantise


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_takes_the_steps_that_torch_takes(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    optimizers = (
        Muon([ours], 0.01, 0.2),
        torch.optim.Muon([theirs], 0.01, 0.2, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(5):
        gradient = torch.randn(shape)
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()


def test_a_quantised_layer_does_not_overflow_when_all_its_numbers_are_large():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(256, 32))
    nn.init.uniform_(network[0].weight, 0.9, 1.0)
    cheap = copy.deepcopy(network)
    quantise(cheap, torch.device("cpu"))
    inputs = torch.empty(8, 256).uniform_(0.9, 1.0)
    with torch.no_grad():
        torch.testing.assert_close(cheap(inputs).float(), network(inputs), rtol=0.02, atol=0)
