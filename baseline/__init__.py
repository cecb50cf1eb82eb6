"""The LSTM language model of the thesis's section 5.1."""

from pathlib import Path
from typing import TYPE_CHECKING

import lmcore  # noqa: F401 - limits BLAS's threads before NumPy is imported

if TYPE_CHECKING:
    from baseline.interface import BaselineModel


def load(run_directory: Path | str, seed: int = 1) -> BaselineModel:
    """Return the best weights of the run in `run_directory`, ready to score and sample. `seed` seeds the samples."""
    from baseline.interface import BaselineModel

    return BaselineModel(run_directory, seed)
