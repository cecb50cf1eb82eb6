"""Array types and small NumPy routines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]


def concatenate_ranges(starts: Ints, sizes: Ints) -> Ints:
    """Concatenate `range(start, start + size)` for each pair of `starts` and `sizes`; shape [sum(sizes)]."""
    ends = np.cumsum(sizes)
    return np.repeat(starts - ends + sizes, sizes) + np.arange(sizes.sum())


def log_sum_exp(values: Floats, axis: int) -> Floats:
    """Compute `log(sum(exp(values)))` along `axis` without overflow. The result lacks that axis."""
    maximum = values.max(axis, keepdims=True)
    return np.log(np.exp(values - maximum).sum(axis)) + maximum.squeeze(axis)


def add_rows(target: Floats, rows: Ints, values: Floats) -> None:
    """Add `values[i]` to `target[rows[i]]` in place, accumulating over repeated rows.

    This is several times faster than `np.add.at` on matrices.
    """
    order = np.argsort(rows, kind="stable")
    unique_rows, first_indices = np.unique(rows[order], return_index=True)
    target[unique_rows] += np.add.reduceat(values[order], first_indices)
