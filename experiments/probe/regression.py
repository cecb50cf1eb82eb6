"""Linear regression with Gaussian errors, cross-validated by leaving out one group of rows at a time."""

import numpy as np

from lmcore.arrays import Floats, Ints


def fit_coefficients(features: Floats, responses: Floats) -> Floats:
    """Return the least-squares intercept, and then a coefficient for each column of `features` [rows, columns].

    A constant column, such as a predictor that a control model does not vary, has the coefficient 0.
    """
    means = features.mean(0)
    slopes = np.linalg.lstsq(features - means, responses - responses.mean(), rcond=1e-10)[0]
    return np.concatenate([[responses.mean() - means @ slopes], slopes])


def cross_validate(features: Floats, responses: Floats, groups: Ints) -> Floats:
    """Return the log likelihood in nats of each group's responses, under a regression on all other groups.

    Args:
        features: Shape [rows, columns], without an intercept.
        responses: Shape [rows].
        groups: Shape [rows], with at least two distinct values. The result is in their sorted order.
    """
    log_likelihoods = []
    for group in np.unique(groups):
        is_held_out = groups == group
        coefficients = fit_coefficients(features[~is_held_out], responses[~is_held_out])
        squared_errors = (responses - coefficients[0] - features @ coefficients[1:]) ** 2
        variance = squared_errors[~is_held_out].mean()
        log_likelihoods.append(-0.5 * (np.log(2 * np.pi * variance) + squared_errors[is_held_out] / variance).sum())
    return np.array(log_likelihoods)
