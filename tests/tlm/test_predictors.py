"""The predictors, next-token distributions and n-best parses against a sum over every derivation."""

import math
from collections import defaultdict

import numpy as np
import pytest

from lmcore.data.corpus import Corpus
from lmcore.lm.decoding import predict_next_token, score_corpus
from lmcore.syntax.arc_hybrid import SHIFT
from tests.helpers import MODELS, build_tiny_network, get_cursor_type
from tests.tlm.enumeration import SENTENCE, VOCABULARY_SIZE, enumerate_derivations, enumerate_prefix_derivations
from tlm.interface import TLMModel

PARTICLES = 10**7


@pytest.fixture(scope="module", params=["baseline", "tlm-mlp", "tlm-lstm", "side-parser", "no-parser"])
def network(request):
    return build_tiny_network(VOCABULARY_SIZE, weight_scale=0.8, **MODELS[request.param])


def compute_exact_predictors(network, prefix, token):
    joint = enumerate_prefix_derivations(network, prefix)  # p(prefix, actions, next token)
    table = np.exp(list(joint.values()))
    distribution = table.sum(0) / table.sum()
    prior, posterior = table.sum(1) / table.sum(), table[:, token] / table[:, token].sum()
    # An action sequence ends with the previous word's arcs and its SHIFT.
    arc_counts = [len("".join(map(str, actions[:-1])).split(str(SHIFT))[-1]) for actions in joint]
    depths = [2 * actions.count(SHIFT) - len(actions) for actions in joint]
    return distribution, {
        "entropy": -distribution @ np.log2(distribution),
        "action_count": posterior @ arc_counts,
        "stack_depth": posterior @ depths,
        "reanalysis": posterior @ np.log2(posterior / prior),
    }


def test_predictors_match_enumeration(network):
    sentences = [(2, 1), SENTENCE, (1, 2, 1)]
    corpus = Corpus.from_ids(sentences)
    actual = score_corpus(network, get_cursor_type(network), corpus, 1, PARTICLES, predictors=True).predictors
    expected = [
        compute_exact_predictors(network, words[:position], token)[1]
        for words in sentences
        for position, token in enumerate([*words, 0])
    ]
    has_parser = getattr(network.settings, "has_parser", False)
    assert list(actual) == (list(expected[0]) if has_parser else ["entropy"])
    for name, values in actual.items():
        np.testing.assert_allclose(values, [row[name] for row in expected], atol=2e-5, err_msg=name)


def test_predictors_do_not_change_scores(network):
    arguments = network, get_cursor_type(network), Corpus.from_ids([SENTENCE, (1, 2)]), 1, 7
    np.testing.assert_allclose(
        score_corpus(*arguments, predictors=True).log_probs, score_corpus(*arguments).log_probs, atol=1e-6
    )


def test_entropy_is_independent_of_chunk_size(network, monkeypatch):
    arguments = network, get_cursor_type(network), Corpus.from_ids([SENTENCE, (1, 2), (2, 2, 1, 1)]), 1, 50, True
    expected = score_corpus(*arguments).predictors["entropy"]
    monkeypatch.setattr("lmcore.nn.mixtures.CHUNK_SIZE", 2)
    np.testing.assert_allclose(score_corpus(*arguments).predictors["entropy"], expected, atol=1e-6)


@pytest.mark.parametrize("prefix", [(), SENTENCE])
def test_next_token_distribution_matches_enumeration(network, prefix):
    actual = predict_next_token(network, get_cursor_type(network), prefix, 1, PARTICLES)
    np.testing.assert_allclose(actual, compute_exact_predictors(network, prefix, 0)[0], atol=1e-5)


@pytest.fixture(params=["mlp", "lstm"])
def model(request, runs, monkeypatch):
    """A loaded model with a random network, which takes sentences of token ids."""
    model = TLMModel(runs["tlm"])
    model.network = build_tiny_network(VOCABULARY_SIZE, weight_scale=0.8, generator=request.param)
    monkeypatch.setattr(model, "encode_sentences", Corpus.from_ids)
    return model


def test_n_best_with_wide_beam_matches_enumeration(model):
    sentences = [(1,), SENTENCE, (2, 1, 1)]
    for words, parses in zip(sentences, model.parse_n_best(sentences, 12, beam=1000), strict=True):
        best = defaultdict(lambda: -math.inf)
        for _, heads, log_prob in enumerate_derivations(model.network, words):
            best[tuple(heads)] = max(best[tuple(heads)], log_prob)
        expected = sorted(best, key=best.get, reverse=True)[:12]
        assert [tuple(parse.heads) for parse in parses] == expected
        assert [parse.log_prob for parse in parses] == pytest.approx([best[heads] for heads in expected], abs=1e-4)


@pytest.mark.parametrize("beam", [1, 3])
def test_n_best_starts_with_tree_of_beam_search(model, beam):
    sentences = np.random.default_rng(0).integers(1, 3, (20, 9)).tolist()
    assert [parses[0].heads for parses in model.parse_n_best(sentences, 4, beam)] == model.parse(sentences, beam)


def test_omitting_eos_changes_no_word_score(network):
    corpus = Corpus.from_ids([SENTENCE, (), (1, 2), (2, 2, 1, 1)])
    arguments, is_word = (network, get_cursor_type(network), corpus, 1, 7, True), corpus.tokens != 0
    expected, actual = score_corpus(*arguments), score_corpus(*arguments, include_eos=False)
    np.testing.assert_allclose(actual.log_probs, expected.log_probs * is_word, atol=1e-5)
    for name, values in expected.predictors.items():
        np.testing.assert_allclose(actual.predictors[name], values * is_word, atol=1e-5)
