"""The CTC mixture models of Striner and Dalmia, "Hierarchical Structural Learning for Language Generation"."""

from pathlib import Path
from typing import TYPE_CHECKING

import lmcore  # noqa: F401 - sets the BLAS thread count before NumPy is imported

if TYPE_CHECKING:
    from ctc_tree.interface import CTCModel

DEFAULT_SAMPLE_COUNT = 50  # posterior samples per sentence in the importance-weighted bound


def load(run_directory: Path | str, seed: int = 1) -> CTCModel:
    """Load the best weights in `run_directory` as a model whose sampling is determined by `seed`."""
    from ctc_tree.interface import CTCModel

    return CTCModel(run_directory, seed)
