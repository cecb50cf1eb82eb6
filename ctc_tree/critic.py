"""The critic of an adversarial autoencoder (AAE, section 2.4.2). It scores prior samples above encoder latents."""

import numpy as np

from ctc_tree.layers import leaky_relu
from ctc_tree.settings import CTCSettings
from lmcore.arrays import Floats
from lmcore.engine import Expression, constant, dy
from lmcore.nn.layers import Linear
from lmcore.nn.optimisers import Adam
from lmcore.nn.parameters import Parameters

WEIGHT_PREFIX = "critic"


def _normalise_vector(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


class CriticAdam(Adam):
    """Adam without momentum. With momentum the critic lags the encoder, and the latents oscillate around the prior."""

    BETA_1, BETA_2 = 0.0, 0.9


class SpectralLinear:
    """An affine layer with spectral normalisation (Miyato et al. 2018).

    The matrix is divided by an estimate of its largest singular value. `u` estimates the matching singular vector.
    """

    def __init__(self, parameters: Parameters, name: str, input_size: int, output_size: int) -> None:
        self.linear = Linear(parameters, name, input_size, output_size)
        self.matrix_view = parameters.weights[f"{name}.matrix"].value  # [input_size, output_size]
        self.u = _normalise_vector(parameters.sample_uniform(f"{name}.u", (output_size,), 1.0))
        parameters.buffers[f"{name}.u"] = self.u

    def update_singular_vector(self) -> None:
        """Apply one step of power iteration to `u`, in place."""
        self.u[...] = _normalise_vector(_normalise_vector(self.matrix_view @ self.u) @ self.matrix_view)

    def __call__(self, x: Expression, frozen: bool = False) -> Expression:
        """Map a batch of `input_size` vectors to `output_size` vectors. If `frozen`, the weights get no gradient."""
        matrix, bias = self.linear.matrix, self.linear.bias
        if frozen:
            matrix, bias = dy.nobackprop(matrix), dy.nobackprop(bias)
        v = _normalise_vector(self.matrix_view @ self.u)
        singular_value = constant(self.u[None, :, None]) * (matrix * constant(v[None]))
        # Divide by multiplying one column with a one-element vector, because broadcasting in DyNet is slow.
        output_size, batch_size = len(self.u), x.dim()[1]
        column = dy.reshape(matrix * x, (output_size * batch_size, 1), batch_size=1)
        return dy.reshape(column * dy.cdiv(dy.ones(1), singular_value), (output_size,), batch_size=batch_size) + bias


class Critic:
    """A spectrally normalised MLP from a latent vector to a scalar score."""

    def __init__(self, parameters: Parameters, settings: CTCSettings) -> None:
        widths = [settings.latent, *[settings.critic_width] * settings.critic_layers, 1]
        self.layers = [
            SpectralLinear(parameters, f"{WEIGHT_PREFIX}.{i}", *widths[i : i + 2]) for i in range(len(widths) - 1)
        ]
        self.is_logistic = settings.critic_loss == "logistic"

    def update_singular_vectors(self) -> None:
        """Apply one step of power iteration in every layer."""
        for layer in self.layers:
            layer.update_singular_vector()

    def __call__(self, x: Expression, frozen: bool = False) -> Expression:
        """Return a score for each latent vector in the batch `x`. If `frozen`, the weights get no gradient."""
        for layer in self.layers[:-1]:
            x = leaky_relu(layer(x, frozen))
        return self.layers[-1](x, frozen)

    def compute_loss(self, prior_samples: Floats, latents: Floats) -> Expression:
        """Return the critic's scalar training loss. Both arguments have shape [count, latent].

        The Wasserstein loss is the mean score of `latents` minus that of `prior_samples`: the negated critic gap.
        """
        signs = np.repeat(np.array([[1], [-1]], np.float32), len(latents), axis=0)
        scores = dy.cmult(self(constant(np.concatenate([prior_samples, latents]))), constant(signs))
        return dy.sum_batches(self._compute_costs(scores)) * (1 / len(latents))

    def compute_penalty(self, latents: Expression) -> Expression:
        """Return the encoder's adversarial loss for each of `latents`. The critic's weights get no gradient."""
        return self._compute_costs(self(latents, frozen=True))

    def _compute_costs(self, scores: Expression) -> Expression:
        return -(dy.log_sigmoid(scores) if self.is_logistic else scores)
