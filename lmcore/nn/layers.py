"""Neural network layers over batched DyNet expressions. Shapes are given as in `lmcore.engine`: [batch, width]."""

from collections.abc import Callable, Sequence

import numpy as np

from lmcore.arrays import Floats, Ints
from lmcore.engine import Expression, constant, dy, gather_rows, value
from lmcore.nn.dropout import DropoutFunction, skip_dropout
from lmcore.nn.parameters import Parameters

MASKED_LOGIT = np.float32(-1e9)  # has probability zero after a softmax

type LSTMCell = tuple[Expression, Expression]  # one layer's hidden state h and cell state c
type LSTMState = Sequence[LSTMCell | None]  # one entry per layer; None is the zero state


class Linear:
    """An affine layer, with the weights `{name}.matrix` and `{name}.bias`."""

    def __init__(self, parameters: Parameters, name: str, input_size: int, output_size: int) -> None:
        self.parameters = parameters
        self.matrix = parameters.add_matrix(f"{name}.matrix", input_size, output_size)
        self.bias = parameters.add_bias(f"{name}.bias", output_size)

    def __call__(self, x: Expression) -> Expression:
        """Map `x`, shape [batch, input_size], to shape [batch, output_size]."""
        return self.parameters.apply_affine(self.bias, self.matrix, x)


class MLP:
    """The hidden layers of a multilayer perceptron: `activation` follows every layer, including the last."""

    def __init__(
        self,
        parameters: Parameters,
        name: str,
        input_size: int,
        width: int,
        layer_count: int,
        activation: Callable[[Expression], Expression] = dy.tanh,
    ) -> None:
        self.layers = [Linear(parameters, f"{name}.{i}", width if i else input_size, width) for i in range(layer_count)]
        self.activation = activation

    def __call__(self, x: Expression) -> Expression:
        """Map `x`, shape [batch, input_size], to shape [batch, width]."""
        for layer in self.layers:
            x = self.activation(layer(x))
        return x


class Packing:
    """The time-major order of the rows of concatenated sequences. The longest comes first, so no padding is needed.

    Args:
        sizes: The length of each sequence, shape [sequences].
        backwards: Whether to traverse each sequence from its end.

    Attributes:
        step_rows: For each time step, the row of each sequence that is still active.
        inverse_permutation: Restores the original row order from the concatenation of `step_rows`.
        successor_rows: Every row except the first one traversed in each sequence.
        predecessor_rows: For each of `successor_rows`, the row of the previous time step.
    """

    def __init__(self, sizes: Ints, backwards: bool = False) -> None:
        order = np.argsort(-sizes, kind="stable")
        ends, sizes = np.cumsum(sizes)[order], sizes[order]
        self.step_rows: list[Ints] = [
            (ends - 1 - step if backwards else ends - sizes + step)[sizes > step] for step in range(sizes[0])
        ]
        packed_rows = np.concatenate(self.step_rows)
        self.inverse_permutation = np.argsort(packed_rows)
        self.successor_rows = packed_rows[len(sizes) :]
        self.predecessor_rows = self.successor_rows + (1 if backwards else -1)


class LSTMLayer:
    """DyNet's vanilla LSTM, with separate matrices per gate, because slicing and concatenation are slow in DyNet.

    A layer that is not `recurrent` restarts from the zero state at every step, so it has no forget gate.
    """

    def __init__(self, parameters: Parameters, name: str, input_size: int, width: int, recurrent: bool = True) -> None:
        gates = ("input", "output", "candidate", "forget")[: 4 if recurrent else 3]
        self.parameters, self.recurrent, fan_out = parameters, recurrent, 4 * width
        self.biases = [parameters.add_bias(f"{name}.{gate}.bias", width, float(gate == "forget")) for gate in gates]
        self.x_matrices = [parameters.add_matrix(f"{name}.{gate}.x", input_size, width, fan_out) for gate in gates]
        self.h_matrices = [
            parameters.add_matrix(f"{name}.{gate}.h", width, width, fan_out) for gate in gates if recurrent
        ]

    def step(self, previous: LSTMCell | None, x: Expression) -> LSTMCell:
        """Consume `x`, shape [batch, input_size], and return the new (h, c), each of shape [batch, width]."""
        if not (previous and self.recurrent):
            return _compute_cell(None, self._project_input(x))
        # Use one node per gate: autobatching merges affine transforms only if they also share their first term.
        weights = zip(self.biases, self.x_matrices, self.h_matrices, strict=True)
        return _compute_cell(previous, [dy.affine_transform([b, w, x, u, previous[0]]) for b, w, u in weights])

    def transduce(self, inputs: Expression, packing: Packing, repeats: Ints | None = None) -> Expression:
        """Run the layer over whole sequences, computing the input projections of all time steps at once.

        Args:
            inputs: The concatenated sequences, shape [tokens, input_size]; with `repeats`, the distinct input vectors.
            packing: The traversal order of the tokens.
            repeats: The row of `inputs` for each token, shape [tokens]. A repeated row is projected only once.

        Returns:
            The hidden states, shape [tokens, width].
        """
        projected = [gate if repeats is None else gather_rows(gate, repeats) for gate in self._project_input(inputs)]
        if not self.recurrent:
            return _compute_cell(None, projected)[0]
        h_matrices = [self.parameters.get_matrix_expression(matrix) for matrix in self.h_matrices]
        cell, outputs, active_count = None, [], len(packing.step_rows[0])
        for rows in packing.step_rows:
            if cell and len(rows) < active_count:
                active_count = len(rows)
                cell = gather_rows(cell[0], np.arange(active_count)), gather_rows(cell[1], np.arange(active_count))
            gates = [gather_rows(gate, rows) for gate in projected]
            if cell:
                gates = [dy.affine_transform([gate, u, cell[0]]) for gate, u in zip(gates, h_matrices, strict=True)]
            cell = _compute_cell(cell, gates)
            outputs.append(cell[0])
        output = gather_rows(dy.concatenate_to_batch(outputs), packing.inverse_permutation)
        # A gate is the sum of its input and recurrent terms, so both terms have the same gradient.
        for matrix, gate in zip(self.h_matrices, projected, strict=True):
            self.parameters.record_product(matrix, output, gate, packing.predecessor_rows, packing.successor_rows)
        return output

    def _project_input(self, x: Expression) -> list[Expression]:
        return [self.parameters.apply_affine(b, w, x) for b, w in zip(self.biases, self.x_matrices, strict=True)]


def _compute_cell(previous: LSTMCell | None, gates: list[Expression]) -> LSTMCell:
    """Compute the next (h, c) from the pre-activations of the input, output, candidate and forget gates."""
    cell_state = dy.cmult(dy.logistic(gates[0]), dy.tanh(gates[2]))
    if previous:
        cell_state = cell_state + dy.cmult(dy.logistic(gates[3]), previous[1])
    return dy.cmult(dy.logistic(gates[1]), dy.tanh(cell_state)), cell_state


class LSTM:
    """A stack of LSTM layers, one per flag in `recurrent`, with dropout on the output of each."""

    def __init__(
        self, parameters: Parameters, name: str, input_size: int, width: int, recurrent: Sequence[bool]
    ) -> None:
        self.name, self.width = name, width
        self.layers = [
            LSTMLayer(parameters, f"{name}.{i}", width if i else input_size, width, is_recurrent)
            for i, is_recurrent in enumerate(recurrent)
        ]
        self.initial_state: LSTMState = [None] * len(self.layers)

    def step(
        self, state: LSTMState, x: Expression, drop: DropoutFunction = skip_dropout
    ) -> tuple[LSTMState, Expression]:
        """Consume `x`, shape [batch, input_size], and return the new state and the output, shape [batch, width]."""
        cells = []
        for index, (layer, previous) in enumerate(zip(self.layers, state, strict=True)):
            cells.append(layer.step(previous, x))
            x = drop(cells[-1][0], f"{self.name}.{index}")
        return cells, x

    def transduce(
        self, x: Expression, packing: Packing, drop: DropoutFunction = skip_dropout, repeats: Ints | None = None
    ) -> Expression:
        """Run the stack over whole sequences; return shape [tokens, width]. See `LSTMLayer.transduce`."""
        for index, layer in enumerate(self.layers):
            x = drop(layer.transduce(x, packing, None if index else repeats), f"{self.name}.{index}")
        return x


class BiLSTM:
    """A stacked bidirectional LSTM. Each layer's input is the concatenation of both directions of the layer below."""

    def __init__(self, parameters: Parameters, name: str, input_size: int, width: int, layer_count: int) -> None:
        input_sizes = [2 * width if i else input_size for i in range(layer_count)]
        self.layers = [
            [LSTMLayer(parameters, f"{name}.{i}.{direction}", size, width) for direction in ("right", "left")]
            for i, size in enumerate(input_sizes)
        ]

    def transduce(self, x: Expression, sizes: Ints) -> Expression:
        """Map concatenated sequences of lengths `sizes`, shape [tokens, input_size], to shape [tokens, 2 * width]."""
        packings = Packing(sizes), Packing(sizes, backwards=True)
        for pair in self.layers:
            x = dy.concatenate([layer.transduce(x, packing) for layer, packing in zip(pair, packings, strict=True)])
        return x


def export_state(state: LSTMState) -> Floats:
    """Copy `state` to an array of shape [batch, layers, 2, width], which outlives the graph and can be indexed."""
    return np.stack([np.stack([value(part) for part in cell], 1) for cell in state if cell], 1)


def import_state(array: Floats) -> LSTMState:
    """Copy an array from `export_state`, shape [batch, layers, 2, width], into the current graph."""
    return [(constant(array[:, layer, 0]), constant(array[:, layer, 1])) for layer in range(array.shape[1])]
