import numpy as np

from lmcore.engine import constant, dy, value
from lmcore.nn.layers import LSTM, BiLSTM, Linear, Packing
from lmcore.nn.parameters import Parameters


def test_lstm_matches_dynet_vanilla_lstm(sample_floats):
    parameters = Parameters(1)
    lstm = LSTM(parameters, "lstm", 3, 4, [True, True])
    collection = dy.ParameterCollection()
    reference = dy.VanillaLSTMBuilder(2, 3, 4, collection)
    arrays = parameters.get_arrays()
    for layer, (x_matrix, h_matrix, bias) in enumerate(reference.get_parameters()):
        for suffix, parameter in ("x", x_matrix), ("h", h_matrix):
            gates = [arrays[f"lstm.{layer}.{gate}.{suffix}"].T for gate in ("input", "forget", "output", "candidate")]
            parameter.set_value(np.concatenate(gates))
        bias.zero()  # DyNet adds 1 to the forget gate at run time, whereas `LSTM` initialises that bias to 1
    inputs, sizes = sample_floats(8, 3), np.array([2, 5, 1])
    parameters.new_graph()
    expected = [
        output.npvalue()
        for sequence in np.split(inputs, np.cumsum(sizes)[:-1])
        for output in reference.initial_state().transduce([dy.inputTensor(x) for x in sequence])
    ]
    np.testing.assert_allclose(value(lstm.transduce(constant(inputs), Packing(sizes))), expected, atol=1e-6)


def test_bilstm_direction_depends_only_on_inputs_already_traversed(sample_floats):
    parameters = Parameters(1)
    encoder, inputs, sizes = BiLSTM(parameters, "bi", 2, 3, 1), sample_floats(7, 2), np.array([3, 4])
    perturbed_inputs = inputs.copy()
    perturbed_inputs[4] += 1
    parameters.new_graph()
    outputs, perturbed_outputs = (value(encoder.transduce(constant(x), sizes)) for x in (inputs, perturbed_inputs))
    is_changed = outputs != perturbed_outputs
    assert np.flatnonzero(is_changed[:, :3].any(1)).tolist() == [4, 5, 6]
    assert np.flatnonzero(is_changed[:, 3:].any(1)).tolist() == [3, 4]


def test_linear_call_after_loss_does_not_affect_gradient(sample_floats):
    parameters, inputs = Parameters(seed=1), sample_floats(2, 3)
    layer = Linear(parameters, "layer", 3, 4)
    parameters.new_graph(products_in_numpy=True)
    loss = dy.sum_batches(dy.sum_elems(layer(constant(inputs))))
    loss.forward()
    layer(constant(inputs + 1))
    parameters.backward(loss)
    expected = np.repeat(inputs.sum(0)[:, None], 4, axis=1)
    np.testing.assert_allclose(parameters.weights["layer.matrix"].gradient, expected, rtol=1e-6)
