"""The estimate of "check this topic", by simulation."""

import numpy as np
import pytest

from moodwire.monitor.read.checks import LABELS_NEEDED, drawn, estimate

POSTS, TRIALS = 5000, 1000


def population(rng, shares, noise):
    """People's labels, and the scores of a model that is 0.2 too kind."""
    signs = rng.choice([-1.0, 0.0, 1.0], POSTS, p=shares)
    return signs, np.clip(0.7 * signs + 0.2 + rng.normal(0, noise, POSTS), -1, 1)


@pytest.mark.parametrize("labels", [LABELS_NEEDED, 100])
@pytest.mark.parametrize("shares", [(0.5, 0.3, 0.2), (0.93, 0.05, 0.02), (0.05, 0.9, 0.05)])
@pytest.mark.parametrize("noise", [0.2, 2])
def test_the_interval_holds_peoples_figure_95_times_in_100(labels, shares, noise):
    rng, held = np.random.default_rng(0), 0
    signs, scores = population(rng, shares, noise)
    for _ in range(TRIALS):
        chosen = rng.choice(POSTS, labels, replace=False)
        found = estimate(signs[chosen], scores[chosen], scores.mean(), POSTS)
        held += found.net_low <= signs.mean() <= found.net_high
    assert held / TRIALS >= 0.93  # Three standard errors under 0.95.


def test_a_good_model_makes_the_interval_narrower_than_the_labels_alone_would():
    signs, scores = population(np.random.default_rng(0), (0.5, 0.3, 0.2), 0.2)
    helped, alone = (estimate(signs[:100], each[:100], each.mean(), POSTS) for each in (scores, 0 * scores))
    assert helped.net_high - helped.net_low < 0.6 * (alone.net_high - alone.net_low)


def test_labels_drawn_for_a_narrower_range_do_not_enter_the_estimate():
    places = np.arange(1000)
    assert drawn((places < 50) & (places % 10 != 3)) == 50
    assert drawn((places < 350) & (places % 7 == 2)) == 0
