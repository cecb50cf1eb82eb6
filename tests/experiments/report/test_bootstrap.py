import numpy as np
import pytest

from experiments.report.bootstrap import estimate_perplexities

# 400 one-token sentences. The second model's log probabilities are the first's plus OFFSETS.
LOG_PROBS, OFFSETS = np.random.default_rng(0).normal([[[-3]], [[0]]], [[[1]], [[0.1]]], (2, 1, 400))


@pytest.fixture(scope="module")
def estimates():
    return estimate_perplexities(np.ones(400), [LOG_PROBS, LOG_PROBS + OFFSETS])


def test_interval_matches_normal_approximation(estimates):
    expected = -LOG_PROBS.mean() + np.array([-1.96, 1.96]) * LOG_PROBS.std() / 20
    assert np.log(estimates[0].interval) == pytest.approx(expected, abs=0.01)


def test_paired_interval_excludes_shared_variance(estimates):
    low, high = estimates[0].compute_percent_change(estimates[1]).interval
    assert high - low == pytest.approx(100 * 2 * 1.96 * OFFSETS.std() / 20, rel=0.1)
