"""Zero-copy NumPy views of DyNet's memory.

DyNet's public API copies element by element, and its trainers cannot save their moments. The byte offsets below are
the private memory layout of one wheel. They are used only if LAYOUT_VERIFIED is true, that is, on the build for which
tests/lmcore/test_views.py checks them against the public API. Other builds use that API: same results, but slower.
"""

import ctypes
import math
import platform
import sys
import sysconfig
from functools import cache
from importlib.metadata import distributions
from typing import Any

import numpy as np

from lmcore.arrays import Floats

LAYOUT_VERIFIED = (
    [wheel.version for wheel in distributions(name="dynet38")][:1] == ["2.2"]
    and (sys.platform, platform.machine()) == ("linux", "x86_64")
    and sysconfig.get_config_var("SOABI").startswith("cpython-314-")
)

_STORAGE_OFFSET = 32  # within a Python parameter object
_VALUE_AND_GRADIENT_OFFSETS = 120, 184  # within a parameter's C++ storage
_TENSOR_OFFSET, _TENSOR_DATA_OFFSET = 24, 40  # within a Python tensor; within its C++ tensor
_GRAPH_OFFSET, _NODE_INDEX_OFFSET = 24, 24  # within the Python graph; within a Python expression


def _read_pointer(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def _view_array(address: int, shape: tuple[int, ...]) -> Floats:
    memory = (ctypes.c_float * 2**40).from_address(address)  # one ctypes type for every size
    return np.frombuffer(memoryview(memory), np.float32, math.prod(shape)).reshape(shape)


def view_parameter(parameter: Any, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Return writable views, each of `shape`, of the values and the gradient of a parameter or lookup parameter."""
    storage = _read_pointer(id(parameter) + _STORAGE_OFFSET)
    values, gradient = (_view_array(_read_pointer(storage + offset), shape) for offset in _VALUE_AND_GRADIENT_OFFSETS)
    return values, gradient


def view_expression(expression: Any, shape: tuple[int, ...]) -> Floats:
    """Evaluate `expression` and return a view of `shape`, which is valid until the graph is renewed."""
    tensor = expression.tensor_value()
    return _view_array(_read_pointer(id(tensor) + _TENSOR_OFFSET + _TENSOR_DATA_OFFSET), shape)


def view_node_gradient(graph: Any, expression: Any, shape: tuple[int, ...]) -> Floats:
    """Return a view, of `shape`, of the gradient of `expression` after a backward pass from a later node of `graph`."""
    node_index = ctypes.c_uint.from_address(id(expression) + _NODE_INDEX_OFFSET)
    tensor = _load_gradient_function()(_read_pointer(id(graph) + _GRAPH_OFFSET), node_index)
    return _view_array(_read_pointer(tensor + _TENSOR_DATA_OFFSET), shape)


@cache
def _load_gradient_function() -> Any:
    function = ctypes.PyDLL(sys.modules["_dynet"].__file__)["_ZN5dynet16ComputationGraph12get_gradientEj"]
    function.argtypes, function.restype = (ctypes.c_size_t, ctypes.c_uint), ctypes.c_size_t
    return function
