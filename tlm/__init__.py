"""The transition-based language model of the thesis's chapter 3."""

from pathlib import Path
from typing import TYPE_CHECKING

import lmcore  # noqa: F401 - limits BLAS's threads before NumPy is imported

if TYPE_CHECKING:
    from tlm.interface import TLMModel

PARTICLES = 100  # the report of the `controls` recipe plots how perplexity converges


def load(run_directory: Path | str, seed: int = 1, particles: int = PARTICLES) -> TLMModel:
    """Return the best weights of a run, ready to score, parse and sample.

    Args:
        run_directory: The `--outdir` of `tlm.train`.
        seed: Seeds the particle filter and the samples.
        particles: The number of derivations with which a sentence's probability is estimated.
    """
    from tlm.interface import TLMModel

    return TLMModel(run_directory, seed, particles)
