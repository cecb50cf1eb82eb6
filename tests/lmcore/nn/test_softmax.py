"""The NumPy softmax against DyNet's, with block and chunk sizes reduced so that each test covers several."""

import numpy as np
import pytest

from lmcore.engine import dy
from lmcore.nn import softmax
from lmcore.nn.parameters import Parameters
from lmcore.nn.softmax import Proposal, SoftmaxLayer
from lmcore.runtime import threads

SIZE, WIDTH = 300, 5
INPUT_CASES = [(2, 1), (7, 1), (21, 1), (7, 40)]  # token count, standard deviation of the hidden vectors


@pytest.fixture
def layer(monkeypatch):
    monkeypatch.setattr(softmax, "VOCABULARY_BLOCK_SIZE", 64)
    monkeypatch.setattr(softmax, "MAX_CHUNK_TOKENS", 8)
    layer, rng = SoftmaxLayer(Parameters(1), SIZE, WIDTH), np.random.default_rng(0)
    layer.matrix.value[...], layer.bias.value[...] = rng.normal(size=(SIZE, WIDTH)), rng.normal(size=SIZE)
    return layer


def sample_inputs(token_count, scale=1.0):
    """Return hidden vectors, shape [token_count, WIDTH], and target ids, shape [token_count]."""
    rng = np.random.default_rng(1)
    return rng.normal(0, scale, (token_count, WIDTH)).astype(np.float32), rng.integers(0, 10, token_count) * 33


def compute_reference(layer, hidden, targets, build_loss=dy.pickneglogsoftmax):
    """Return DyNet's per-token losses, and the gradients of half their sum for `hidden`, the matrix and the bias."""
    collection = dy.ParameterCollection()
    vectors, matrix, bias = map(collection.parameters_from_numpy, (hidden, layer.matrix.value, layer.bias.value))
    dy.renew_cg()
    losses = [build_loss(matrix * dy.pick(vectors, row) + bias, int(target)) for row, target in enumerate(targets)]
    values = [loss.scalar_value() for loss in losses]
    (dy.esum(losses) * 0.5).backward()
    return np.array(values), [parameter.grad_as_array() for parameter in (vectors, matrix, bias)]


def assert_matches_reference(layer, loss, expected_losses, expected_gradients):
    loss.accumulate_weight_gradient()
    assert loss.total == pytest.approx(expected_losses.sum(), rel=1e-5)
    gradients = loss.hidden_gradient, layer.matrix.gradient, layer.bias.gradient
    for actual, expected in zip(gradients, expected_gradients, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("token_count", "scale"), INPUT_CASES)
def test_compute_log_probs_matches_dynet(layer, token_count, scale):
    hidden, targets = sample_inputs(token_count, scale)
    expected_losses, _ = compute_reference(layer, hidden, targets)
    np.testing.assert_allclose(-layer.compute_log_probs(hidden, targets), expected_losses, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("token_count", "scale"), INPUT_CASES)
def test_compute_loss_matches_dynet(layer, token_count, scale):
    hidden, targets = sample_inputs(token_count, scale)
    reference = compute_reference(layer, hidden, targets)
    assert_matches_reference(layer, layer.compute_loss(hidden, targets, 0.5), *reference)


def test_compute_sampled_loss_matches_dynet(layer):
    hidden, targets = sample_inputs(12)
    words, log_weights = Proposal(np.arange(SIZE), 200).sample_words(np.random.default_rng(2))
    assert 0 < np.isin(targets, words).sum() < len(targets)

    def build_sampled_loss(logits, target):
        samples = zip(words.tolist(), log_weights.tolist(), strict=True)
        negative_logits = [logits[word] + log_weight for word, log_weight in samples if word != target]
        return dy.pickneglogsoftmax(dy.concatenate([logits[target], *negative_logits]), 0)

    reference = compute_reference(layer, hidden, targets, build_sampled_loss)
    assert_matches_reference(layer, layer.compute_sampled_loss(hidden, targets, 0.5, words, log_weights), *reference)


def test_compute_sampled_loss_converges_to_full_loss(layer):
    hidden, targets = sample_inputs(12)
    samples = Proposal(np.arange(SIZE) % 7, 10**6).sample_words(np.random.default_rng(2))
    expected_loss = -layer.compute_log_probs(hidden, targets).sum()
    assert layer.compute_sampled_loss(hidden, targets, 1.0, *samples).total == pytest.approx(expected_loss, rel=1e-3)


@pytest.mark.parametrize(("temperature", "top_k"), [(1, 0), (0.5, 0), (2, 7), (1, 1), (1e-6, 0)])
def test_sample_words_follows_softmax_distribution(layer, temperature, top_k):
    hidden, sample_count = sample_inputs(1)[0], 5000
    logits = (layer.matrix.value @ hidden[0] + layer.bias.value).astype(float)
    weights = np.exp((logits - logits.max()) / temperature) * (logits >= np.sort(logits)[-top_k])
    uniforms = np.arange(sample_count) / sample_count
    words = layer.sample_words(hidden.repeat(sample_count, 0), uniforms, temperature, top_k)
    frequencies = np.bincount(words, minlength=SIZE) / sample_count
    np.testing.assert_allclose(frequencies, weights / weights.sum(), atol=1.1 / sample_count)


def test_softmax_is_independent_of_thread_count(layer):
    def compute_outputs(thread_count):
        threads.set_thread_count(thread_count)
        layer.bias.gradient[...] = 0
        loss = layer.compute_loss(*sample_inputs(7), 1.0)
        with threads.run_in_background(loss.accumulate_weight_gradient):
            log_probs = layer.compute_log_probs(*sample_inputs(7))
        outputs = log_probs, loss.hidden_gradient, layer.matrix.gradient, layer.bias.gradient
        return [array.tobytes() for array in outputs]

    assert compute_outputs(3) == compute_outputs(1)
