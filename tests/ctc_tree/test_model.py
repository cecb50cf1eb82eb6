import numpy as np
import pytest

from lmcore.data.corpus import Corpus
from lmcore.data.reader import Sentence
from lmcore.data.vocabulary import Vocabulary
from lmcore.engine import constant, value
from tests.ctc_tree.helpers import build_tiny_model, compute_distributions


@pytest.mark.parametrize("settings", [{}, {"emission": "factored", "direct_words": 2, "classes": 1}])
def test_output_bias_is_initialised_to_smoothed_slot_frequencies(settings):
    model = build_tiny_model(4, depth=2, **settings)
    model.initialise_output_bias(Corpus.from_ids([[2, 3, 2], [2]]))
    expected = 0.95 * np.array([10, 0, 3, 1]) / 14 + 0.05 / 4
    assert compute_distributions(model.emission, np.zeros((1, 6), np.float32))[0] == pytest.approx(expected, abs=1e-6)


def test_tree_decoder_matches_recursive_definition():
    model = build_tiny_model(5, depth=3)
    weights, latents = model.parameters.get_arrays(), np.random.default_rng(0).normal(size=(3, 6)).astype(np.float32)

    def apply_linear(name, x):
        return x @ weights[f"decoder.{name}.matrix"] + weights[f"decoder.{name}.bias"]

    def expand_node(node, depth):
        if not depth:
            return [node]
        hidden = node
        for layer in "mlp.0", "mlp.1":
            hidden = apply_linear(layer, hidden)
            hidden = np.where(hidden > 0, hidden, 0.2 * hidden)
        left, right = (expand_node(node + apply_linear(side, hidden), depth - 1) for side in ("left", "right"))
        return [*left, node, *right]

    model.parameters.new_graph()
    expected = np.array([slot for latent in latents for slot in expand_node(apply_linear("root", latent), 3)])
    assert value(model.decoder(constant(latents))) == pytest.approx(expected, abs=1e-5)


def test_sentence_encoder_returns_final_state_of_each_direction():
    model = build_tiny_model(6)
    batch = Corpus.from_ids([[2, 3, 4], [5, 3, 4], [2, 3, 5]])
    model.parameters.new_graph()
    states = value(model.encoder(model.emission.table.lookup(batch.tokens[batch.tokens > 0]), batch))
    assert (states[1:] != states[0]).all()  # only the final states depend on both the first and the last word


def test_dependency_decoder_propagates_latent_to_exactly_its_own_tree():
    model = build_tiny_model(5, decoder="dependency")
    batch = Corpus.encode([Sentence(list("abc"), [2, 0, 2]), Sentence(list("ab"), [0, 1])], Vocabulary("abc"))
    latents = np.zeros((5, 6), np.float32)
    model.parameters.new_graph()
    before = value(model.decode_latents(constant(latents), batch))
    latents[0] = 1
    after = value(model.decode_latents(constant(latents), batch))
    assert (after != before).any(1).tolist() == [True] * 3 + [False] * 2
