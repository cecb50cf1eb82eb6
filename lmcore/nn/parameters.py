"""A model's weights, each accessible both as a DyNet parameter and as a NumPy array."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lmcore import views
from lmcore.arrays import Bools, Floats, Ints
from lmcore.engine import Expression, dy, start_dynet, view_gradient, view_value
from lmcore.randomness import create_rng
from lmcore.runtime.memory import require_memory
from lmcore.runtime.threads import map_parallel

type Rows = Ints | slice
ALL_ROWS = slice(None)


class Weight:
    """A trainable array.

    Attributes:
        value: The values, as a NumPy array.
        gradient: The accumulated gradient, with the shape of `value`.
        node: The same weight as a DyNet parameter, with the axes reversed; None for a weight outside the graph.
        active_rows: For a table, a mask of the rows whose gradient may be non-zero; otherwise None.
        lookup_indices: The rows that the current graph has looked up.
    """

    def __init__(self, initial: Floats, node: Any = None, is_table: bool = False) -> None:
        self.node = node
        if node is not None and views.LAYOUT_VERIFIED:
            self.value, self.gradient = views.view_parameter(node, initial.shape)
        else:
            self.value, self.gradient = np.empty(initial.shape, np.float32), np.zeros(initial.shape, np.float32)
        self.value[...] = initial
        self.active_rows: Bools | None = np.zeros(len(initial), bool) if is_table else None
        self.lookup_indices: list[int] = []

    def lookup(self, rows: Ints) -> Expression:
        """Look up `rows`, shape [batch], in this table, and return an expression of shape [batch, width]."""
        indices = rows.tolist()
        self.lookup_indices += indices
        return dy.lookup(self.node, indices[0]) if len(indices) == 1 else dy.lookup_batch(self.node, indices)

    def mark_active_rows(self, rows: Rows | list[int]) -> None:
        """Record that `rows` of this table have a gradient, so that the optimiser updates them."""
        assert self.active_rows is not None
        self.active_rows[rows] = True


class Parameters:
    """A collection of named weights. The initial values of a weight depend only on `seed` and its name.

    Attributes:
        weights: The trainable arrays, by name.
        buffers: Arrays that are saved with the weights but not trained, such as running statistics.
    """

    def __init__(self, seed: int) -> None:
        start_dynet()
        self.weights: dict[str, Weight] = {}
        self.buffers: dict[str, Floats] = {}
        self._seed = seed
        self._collection = dy.ParameterCollection()
        self._is_modified = True
        self._products: dict[int, list[tuple[Expression, Rows, Expression, Rows]]] | None = None

    def sample_uniform(self, name: str, shape: tuple[int, ...], bound: float) -> Floats:
        """Sample an array of `shape` uniformly from [-bound, bound), with an RNG seeded by `name`."""
        float_count = 2 * sum(weight.value.size for weight in self.weights.values()) + 3 * math.prod(shape)
        require_memory(4 * float_count, "the weights and their gradients")
        values = create_rng(self._seed, name).random(shape, np.float32)
        values -= 0.5
        values *= 2 * bound
        return values

    def sample_glorot(self, name: str, input_size: int, output_size: int, fan_out: int | None = None) -> Floats:
        """Sample a Glorot-uniform matrix of shape [input_size, output_size], with an RNG seeded by `name`.

        If the matrix is a block of a wider one, `fan_out` is the output size of the wider matrix.
        """
        bound = math.sqrt(6 / (input_size + (fan_out or output_size)))
        return self.sample_uniform(name, (input_size, output_size), bound)

    def add_weight(self, name: str, initial: Floats) -> Expression:
        """Add a weight with the values `initial`, and return its DyNet parameter."""
        node = self._collection.add_parameters(initial.shape[::-1], init=0)
        return self._register_weight(name, Weight(initial, node)).node

    def add_matrix(self, name: str, input_size: int, output_size: int, fan_out: int | None = None) -> Expression:
        """Add a matrix initialised by `sample_glorot`, and return its DyNet parameter."""
        return self.add_weight(name, self.sample_glorot(name, input_size, output_size, fan_out))

    def add_bias(self, name: str, size: int, fill: float = 0.0) -> Expression:
        """Add a vector of `size` elements initialised to `fill`, and return its DyNet parameter."""
        return self.add_weight(name, np.full(size, fill, np.float32))

    def add_lookup_table(self, name: str, row_count: int, width: int, glorot: bool = False) -> Weight:
        """Add an embedding table. It is initialised with rows of norm about 1, or Glorot-uniform if `glorot`."""
        shape = row_count, width
        node = self._collection.add_lookup_parameters(shape, init=0)
        initial = self.sample_glorot(name, *shape) if glorot else self.sample_uniform(name, shape, math.sqrt(3 / width))
        return self._register_weight(name, Weight(initial, node, is_table=True))

    def add_numpy_table(self, name: str, initial: Floats) -> Weight:
        """Add a table outside the graph, with the values `initial`. The caller computes its gradient in NumPy."""
        return self._register_weight(name, Weight(initial, is_table=True))

    def _register_weight(self, name: str, weight: Weight) -> Weight:
        assert name not in self.weights, name
        self.weights[name] = weight
        return weight

    def apply_affine(self, bias: Expression, matrix: Expression, x: Expression) -> Expression:
        """Return `bias + matrix * x`, shape [batch, output_size], for `x` of shape [batch, input_size]."""
        y = dy.affine_transform([bias, self.get_matrix_expression(matrix), x])
        self.record_product(matrix, x, y)
        return y

    def get_matrix_expression(self, matrix: Expression) -> Expression:
        """Return `matrix` as a graph node. Each product that uses it must be passed to `record_product`."""
        return matrix if self._products is None else matrix.expr(update=False)

    def record_product(
        self, matrix: Expression, x: Expression, y: Expression, x_rows: Rows = ALL_ROWS, y_rows: Rows = ALL_ROWS
    ) -> None:
        """Record that `y[y_rows]` has the same gradient as the product of `matrix` and `x[x_rows]`.

        Under `products_in_numpy`, `backward` computes the gradient of `matrix` from these records.
        """
        if self._products is not None:
            self._products.setdefault(id(matrix), []).append((x, x_rows, y, y_rows))

    def new_graph(self, products_in_numpy: bool = False) -> None:
        """Start a new computation graph, which invalidates all existing expressions.

        Args:
            products_in_numpy: Whether to compute each matrix's gradient as one BLAS product after the backward pass.
                DyNet would use one thread, a slower kernel and, in an LSTM, one small product per time step.
        """
        dy.renew_cg()
        self._products = {} if products_in_numpy else None
        for weight in self.weights.values():
            weight.lookup_indices.clear()
            if self._is_modified and weight.node is not None and not views.LAYOUT_VERIFIED:
                if weight.active_rows is None:
                    weight.node.set_value(weight.value.T)
                else:
                    weight.node.init_from_array(weight.value)
        self._is_modified = False

    def backward(self, loss: Expression) -> None:
        """Backpropagate the scalar `loss`, and add its gradient to each weight's `gradient`."""
        # Only nodes up to the root get a gradient, and a product may have been recorded after `loss` was built.
        root = loss + 0.0
        root.forward()
        root.backward()
        for weight in self.weights.values():
            if weight.lookup_indices:
                weight.mark_active_rows(weight.lookup_indices)
            if weight.node is not None and not views.LAYOUT_VERIFIED:
                gradient = weight.node.grad_as_array()
                weight.gradient += (gradient.T if weight.active_rows is None else gradient).reshape(weight.value.shape)
                weight.node.scale_gradient(0.0)
        if products := self._products:
            weights = {id(weight.node): weight for weight in self.weights.values()}
            factors = [
                (weights[key], [(view_value(x), x_rows, view_gradient(y), y_rows) for x, x_rows, y, y_rows in uses])
                for key, uses in products.items()
            ]
            map_parallel(lambda pair: _accumulate_matrix_gradient(*pair), factors)

    def mark_modified(self) -> None:
        """Record that a weight's `value` was written, so that the next graph uses the new values."""
        self._is_modified = True

    def get_arrays(self) -> dict[str, Floats]:
        """Return the weights' values and the buffers by name, without copying."""
        return {name: weight.value for name, weight in self.weights.items()} | self.buffers

    def assign_arrays(self, arrays: Mapping[str, Floats]) -> None:
        """Overwrite every weight and buffer with the entry of `arrays` that has its name."""
        for name, target in self.get_arrays().items():
            target[...] = arrays[name]
        self.mark_modified()


def _accumulate_matrix_gradient(weight: Weight, uses: list[tuple[Floats, Rows, Floats, Rows]]) -> None:
    for x, x_rows, gradient, gradient_rows in uses:
        weight.gradient += x[x_rows].T @ gradient[gradient_rows]
