"""The layers that only the CTC models use."""

import numpy as np

from lmcore.engine import Expression, constant, dy, value
from lmcore.nn.layers import Linear
from lmcore.nn.parameters import Parameters

NEGATIVE_SLOPE = 0.2


def leaky_relu(x: Expression) -> Expression:
    """Return the elementwise maximum of `x` and `NEGATIVE_SLOPE * x`."""
    return dy.bmax(x, x * NEGATIVE_SLOPE)


def reshape_to_matrix(vectors: Expression) -> Expression:
    """Reshape a batch of vectors into one matrix, shape [width, batch_size].

    DyNet's matrix products are much faster than its reductions over the batch dimension.
    """
    (width, *_), batch_size = vectors.dim()
    return dy.reshape(vectors, (width, batch_size), batch_size=1)


def reshape_to_batch(matrix: Expression, batch_size: int) -> Expression:
    """Reshape a matrix, shape [width, batch_size], into a batch of vectors."""
    return dy.reshape(matrix, (matrix.dim()[0][0],), batch_size=batch_size)


class BatchNorm:
    """Batch normalisation (Ioffe and Szegedy 2015)."""

    MOMENTUM, EPSILON = 0.9, 1e-5

    def __init__(self, parameters: Parameters, name: str, width: int) -> None:
        self.gain = parameters.add_bias(f"{name}.gain", width, 1.0)
        self.bias = parameters.add_bias(f"{name}.bias", width)
        self.mean = parameters.buffers[f"{name}.mean"] = np.zeros(width, np.float32)
        self.variance = parameters.buffers[f"{name}.variance"] = np.ones(width, np.float32)

    def __call__(self, x: Expression, training: bool) -> Expression:
        """Normalise `x` by the running statistics; if `training`, use the batch's statistics and update them."""
        batch_size = x.dim()[1]
        if training:
            mean_weights = constant(np.full((1, batch_size), 1 / batch_size, np.float32))
            mean = reshape_to_matrix(x) * mean_weights
            centred = x - mean
            variance = reshape_to_matrix(dy.square(centred)) * mean_weights
            for running_statistic, statistic in (self.mean, mean), (self.variance, variance):
                running_statistic += (1 - self.MOMENTUM) * (value(statistic)[0] - running_statistic)
        else:
            centred, variance = x - constant(self.mean[None]), constant(self.variance[None])
        scale = dy.cdiv(self.gain, dy.sqrt(variance + self.EPSILON))
        # Tile the scale by a matrix product, because broadcasting in `cmult` is slow.
        return dy.cmult(centred, reshape_to_matrix(scale) * constant(np.ones((batch_size, 1), np.float32))) + self.bias


class OutputBlock:
    """Batch normalisation followed by a two-layer residual MLP."""

    def __init__(self, parameters: Parameters, name: str, width: int) -> None:
        self.norm = BatchNorm(parameters, f"{name}.norm", width)
        self.hidden, self.output = (Linear(parameters, f"{name}.{i}", width, width) for i in range(2))

    def __call__(self, x: Expression, training: bool) -> Expression:
        """Transform the batch of vectors `x`, keeping its shape. `training` is passed to `BatchNorm`."""
        x = self.norm(x, training)
        return x + self.output(leaky_relu(self.hidden(x)))
