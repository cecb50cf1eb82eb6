import math
from statistics import NormalDist, linear_regression

import numpy as np
import pytest

from experiments.probe.regression import cross_validate, fit_coefficients


def test_cross_validate_matches_standard_library():
    rng = np.random.default_rng(0)
    x, groups = rng.normal(size=30), rng.permutation(np.repeat([7, 2, 4], [5, 10, 15]))
    y, expected = 3 + 2 * x + rng.normal(size=30), []
    for group in 2, 4, 7:
        training, test = ([*zip(x[mask], y[mask], strict=True)] for mask in (groups != group, groups == group))
        slope, intercept = linear_regression(*zip(*training, strict=True))
        sigma = math.sqrt(sum((b - intercept - slope * a) ** 2 for a, b in training) / len(training))
        expected.append(sum(math.log(NormalDist(intercept + slope * a, sigma).pdf(b)) for a, b in test))
    assert cross_validate(x[:, None], y, groups) == pytest.approx(expected)


def test_fit_coefficients_gives_zero_to_constant_column():
    x = np.arange(10.0)
    assert fit_coefficients(np.column_stack([x, np.full(10, 0.1)]), 5 - 2 * x) == pytest.approx([5, -2, 0])
