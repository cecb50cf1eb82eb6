import numpy as np
import pytest


@pytest.fixture
def sample_floats():
    """A seeded function that samples a standard-normal float32 array of the given shape."""
    rng = np.random.default_rng(0)
    return lambda *shape: rng.normal(size=shape).astype(np.float32)
