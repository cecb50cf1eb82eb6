import numpy as np
import pytest

from ctc_tree.layers import BatchNorm
from lmcore.engine import constant, value
from lmcore.nn.parameters import Parameters

INPUTS = np.random.default_rng(0).normal(4, 3, (50, 3)).astype(np.float32)
STANDARDISED = (INPUTS - INPUTS.mean(0)) / INPUTS.std(0)


@pytest.fixture
def batch_norm():
    parameters = Parameters(1)
    layer = BatchNorm(parameters, "norm", 3)
    parameters.new_graph()
    yield layer  # keeps `parameters`, which owns the weights' memory, alive during the test


def test_batch_norm_standardises_training_batch(batch_norm):
    assert value(batch_norm(constant(INPUTS), True)) == pytest.approx(STANDARDISED, abs=1e-4)


def test_batch_norm_running_statistics_converge(batch_norm):
    for _ in range(150):
        batch_norm(constant(INPUTS), True)
    assert value(batch_norm(constant(INPUTS[:2]), False)) == pytest.approx(STANDARDISED[:2], abs=1e-4)
