"""DyNet initialisation, and conversion between NumPy arrays and DyNet expressions.

An array of shape [batch, ..., width] corresponds to an expression of dimension (width, ...) with that batch size.
DyNet is column-major, so the two have the same memory layout.
"""

import os
import sys
from typing import Any

import numpy as np

from lmcore import views
from lmcore.arrays import Floats, Ints
from lmcore.errors import UserError
from lmcore.runtime.cpu import require_avx2
from lmcore.runtime.memory import require_address_space, require_memory

try:
    require_avx2()  # without AVX2, importing _dynet kills the process with SIGILL
except UserError as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(error.exit_status)

import _dynet

dy = _dynet

type Expression = Any

_is_started = False
_is_autobatching = False


def start_dynet(graph_megabytes: int = 32, autobatch: bool = False) -> None:
    """Initialise DyNet. Calls after the first have no effect.

    Args:
        graph_megabytes: Initial size of the forward memory pool, and of the backward one. The pools grow on demand,
            except under autobatching.
        autobatch: Whether to enable DyNet's automatic batching.
    """
    global _is_started, _is_autobatching
    if _is_started:
        return
    pool_bytes = (2 * graph_megabytes + 40) << 20
    require_memory(pool_bytes, "DyNet's graph (--dynet-mem)")
    require_address_space(pool_bytes, "DyNet's graph (--dynet-mem)")  # DyNet would abort the process
    _is_started, _is_autobatching = True, autobatch
    options = dy.DynetParams()
    options.from_config(
        {
            "mem": f"{graph_megabytes},{graph_megabytes},8,32",  # forward, backward, parameters, scratch
            "seed": 1,  # DyNet's RNG is unused: see randomness.py
            "autobatch": int(autobatch),
            "profiling": 0,
            "weight_decay": 0,
            "shared_params": 0,
            "requested_gpus": 0,
            "gpu_mask": [],
        }
    )
    sys.stderr.flush()
    saved_stderr = os.dup(2)
    with open(os.devnull, "wb") as null_device:  # noqa: PTH123
        os.dup2(null_device.fileno(), 2)  # suppress the banner that DyNet prints from C++
        options.init()
    os.dup2(saved_stderr, 2)
    os.close(saved_stderr)


def constant(array: Floats) -> Expression:
    """Copy `array`, shape [batch, ..., width], into the graph as an input expression."""
    if not views.LAYOUT_VERIFIED or _is_autobatching:  # a view forces a forward pass, which defeats autobatching
        flattened = dy.inputTensor(array.ravel())  # DyNet mishandles a batched input of batch size 1
        return dy.reshape(flattened, array.shape[:0:-1], batch_size=len(array))
    expression = dy.zeros(array.shape[:0:-1], batch_size=len(array))
    views.view_expression(expression, array.shape)[...] = array
    return expression


def value(expression: Expression) -> Floats:
    """Evaluate `expression` and return a copy of its value, shape [batch, ..., width]."""
    return view_value(expression).copy()


def view_value(expression: Expression) -> Floats:
    """Evaluate `expression` and return a view, shape [batch, ..., width], that is valid until the graph is renewed."""
    if views.LAYOUT_VERIFIED:
        return views.view_expression(expression, _get_shape(expression))
    return np.array(expression.vec_value(), np.float32).reshape(_get_shape(expression))


def view_gradient(expression: Expression) -> Floats:
    """Return the gradient of `expression`, shape [batch, ..., width]. The last backward pass must have reached it."""
    if views.LAYOUT_VERIFIED:
        return views.view_node_gradient(dy.cg(), expression, _get_shape(expression))
    return np.ascontiguousarray(expression.gradient().T, np.float32).reshape(_get_shape(expression))


def _get_shape(expression: Expression) -> tuple[int, ...]:
    dimension, batch_size = expression.dim()
    return batch_size, *dimension[::-1]


def build_inner_product(expression: Expression, array: Floats) -> Expression:
    """Build the scalar inner product of `expression` and `array`, both of shape [batch, ..., width].

    Its gradient with respect to `expression` is `array`, so it backpropagates a gradient computed in NumPy.
    """
    return constant(array.reshape(1, -1, 1)) * dy.reshape(expression, (array.size,), batch_size=1)


def gather_rows(vectors: Expression, rows: Ints) -> Expression:
    """Select batch elements of `vectors`, shape [batch, width], by index.

    Returns:
        Shape [n, width] for `rows` of shape [n]. Shape [n, k * width] for `rows` of shape [n, k]: each group of
        k vectors is concatenated.
    """
    selected = dy.pick_batch_elems(vectors, rows.ravel().tolist())
    if rows.ndim == 1:
        return selected
    return dy.reshape(selected, (vectors.dim()[0][0] * rows.shape[1],), batch_size=len(rows))
