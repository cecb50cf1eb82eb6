"""Dropout with masks seeded per sentence, so that the loss does not depend on how sentences are batched."""

from collections.abc import Callable

import numpy as np

from lmcore.arrays import Floats, Ints
from lmcore.engine import Expression, constant, dy
from lmcore.randomness import create_rng

# Takes a vector and the name of its dropout site. The name is hashed into the mask's seed.
type DropoutFunction = Callable[[Expression, str], Expression]


def skip_dropout(x: Expression, site_name: str) -> Expression:
    """Return `x` unchanged: the `DropoutFunction` for inference."""
    return x


class Dropout:
    """The inverted-dropout masks of one batch.

    Args:
        rate: The probability of zeroing a unit.
        seed: The run's random seed.
        step: The training step.
        sentence_indices: The corpus index of each sentence, shape [batch].
        sizes: The token count of each sentence, shape [batch].
    """

    def __init__(self, rate: float, seed: int, step: int, sentence_indices: Ints, sizes: Ints) -> None:
        self._rate, self._seed, self._step = rate, seed, step
        self._sentence_indices, self._sizes = sentence_indices, sizes
        self._masks: dict[str, Floats] = {}

    def build_function(self, row: int | None = None) -> DropoutFunction:
        """Build the dropout function for token `row` of the concatenated sentences, or for all tokens if it is None."""
        rows = slice(None) if row is None else slice(row, row + 1)

        def apply_dropout(x: Expression, site_name: str) -> Expression:
            return dy.cmult(x, constant(self._get_mask(site_name, x.dim()[0][0])[rows]))

        return apply_dropout if self._rate else skip_dropout

    def _get_mask(self, site_name: str, width: int) -> Floats:
        if site_name not in self._masks:
            rngs = (create_rng(self._seed, site_name, self._step, int(index)) for index in self._sentence_indices)
            uniforms = [rng.random((size, width), np.float32) for rng, size in zip(rngs, self._sizes, strict=True)]
            self._masks[site_name] = (np.concatenate(uniforms) >= self._rate) * np.float32(1 / (1 - self._rate))
        return self._masks[site_name]
