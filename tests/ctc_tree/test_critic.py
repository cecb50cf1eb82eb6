import numpy as np
import pytest

from ctc_tree.critic import WEIGHT_PREFIX, SpectralLinear
from lmcore.engine import constant, value
from lmcore.nn.parameters import Parameters
from tests.ctc_tree.helpers import assert_gradients_match_finite_differences, build_tiny_model

PRIOR_SAMPLES, LATENTS = np.random.default_rng(0).normal(size=(2, 8, 6)).astype(np.float32)


@pytest.fixture(params=["wasserstein", "logistic"])
def model(request):
    """An AAE whose critic's power iteration has converged."""
    model = build_tiny_model(5, objective="aae", critic_loss=request.param, critic_layers=2)
    for _ in range(200):
        model.critic.update_singular_vectors()
    return model


def build_loss(model):
    model.parameters.new_graph()
    return model.critic.compute_loss(PRIOR_SAMPLES, LATENTS)


def test_critic_loss_matches_formula(model):
    loss = build_loss(model).scalar_value()
    real, fake = (value(model.critic(constant(inputs))) for inputs in (PRIOR_SAMPLES, LATENTS))
    costs = {"wasserstein": fake - real, "logistic": np.logaddexp(0, -real) + np.logaddexp(0, fake)}
    assert loss == pytest.approx(costs[model.settings.critic_loss].mean(), abs=1e-5)


def test_critic_gradient_matches_finite_differences(model):
    loss = build_loss(model)
    loss.forward()
    model.parameters.backward(loss)
    weights = {name: weight for name, weight in model.parameters.weights.items() if name.startswith(WEIGHT_PREFIX)}
    assert_gradients_match_finite_differences(model.parameters, weights, lambda: build_loss(model).scalar_value())


def test_spectral_linear_has_unit_spectral_norm():
    parameters = Parameters(1)
    layer = SpectralLinear(parameters, "layer", 7, 5)
    layer.matrix_view *= 3
    for _ in range(200):
        layer.update_singular_vector()
    parameters.new_graph()
    assert np.linalg.svd(value(layer(constant(np.eye(7, dtype=np.float32))))).S[0] == pytest.approx(1, abs=1e-5)
