"""New features of the parser state, including the example of docs/development.md, against enumeration."""

import functools
import math
import re
from dataclasses import replace

import numpy as np
import pytest

from lmcore.data.corpus import Corpus
from lmcore.syntax.arc_hybrid import follow_static_oracle
from tests.helpers import ROOT, build_learner, enumerate_trees, has_crossing_arcs, randomise_weights
from tests.tlm.enumeration import (
    VOCABULARY_SIZE,
    compute_exact_probability,
    enumerate_derivations,
    run_search,
    select_thesis_inputs,
)
from tlm.features import BUFFER, Feature, FeatureSet
from tlm.model import TLMNetwork
from tlm.search import BeamSearch, ParticleFilter
from tlm.settings import TLMSettings
from tlm.states import ParserStates

WORDS = (1, 2, 2, 1, 2, 1)
EXAMPLE = {}
exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.DOTALL)[1], EXAMPLE)


def find_leftmost_dependant(configuration, head):
    return configuration.heads.index(head) + 1 if head and head in configuration.heads else 0


def find_leftmost_descendant(configuration, head):
    dependant = find_leftmost_dependant(configuration, head)
    return (find_leftmost_descendant(configuration, dependant) or dependant) if 0 < dependant < head else 0


def select_leftmost_inputs(settings, configuration):
    generator, parser = select_thesis_inputs(settings, configuration)
    return [*generator, find_leftmost_dependant(configuration, generator[0])], parser


def track_leftmost_descendant(arc):
    return np.where(
        arc.dependant < arc.head, np.where(arc.dependant_value, arc.dependant_value, arc.dependant), arc.head_value
    )


class TwoRuleSettings(TLMSettings):
    """The parser reads two rules, one of them at the buffer, and does not read the second stack item."""

    def define_parser_features(self):
        return [Feature(0, EXAMPLE["track_leftmost_dependant"]), Feature(BUFFER, track_leftmost_descendant)]


def select_two_rule_inputs(settings, configuration):
    generator, _ = select_thesis_inputs(settings, configuration)
    parser = (
        find_leftmost_dependant(configuration, generator[0]),
        find_leftmost_descendant(configuration, configuration.buffer),
    )
    return generator, parser


CASES = {
    "documented": (EXAMPLE["LeftmostSettings"], {}, select_leftmost_inputs),
    "documented-lstm": (EXAMPLE["LeftmostSettings"], {"generator": "lstm"}, select_leftmost_inputs),
    "two-rules": (TwoRuleSettings, {}, select_two_rule_inputs),
}


@functools.cache
def build_case(name):
    settings_type, options, select_inputs = CASES[name]
    network = TLMNetwork(settings_type(wemb=6, hidden_gen=6, hidden_parse=5, **options), VOCABULARY_SIZE)
    randomise_weights(network, 0.8)
    return network, select_inputs


def measure_filter_error(name):
    network, select_inputs = build_case(name)
    (estimate,), _ = run_search(network, WORDS, ParticleFilter(10**8))
    return abs(estimate - math.log(compute_exact_probability(network, WORDS, select_inputs)))


@pytest.mark.parametrize("name", CASES)
def test_particle_filter_matches_enumeration(name):
    assert measure_filter_error(name) < 2e-5


def test_merge_key_without_rule_values_is_detected(monkeypatch):
    monkeypatch.setattr(ParserStates, "compute_merge_keys", lambda states: states.stack_hash)
    assert measure_filter_error("documented") > 2e-4


@pytest.mark.parametrize("name", CASES)
def test_wide_beam_finds_most_probable_derivation(name):
    network, select_inputs = build_case(name)
    _, expected, _ = max(enumerate_derivations(network, WORDS, select_inputs), key=lambda derivation: derivation[2])
    assert run_search(network, WORDS, BeamSearch(10**4))[1] == expected


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("by_sentence", [False, True])
def test_training_loss_matches_enumeration_on_every_tree(name, by_sentence):
    (network, select_inputs), words = build_case(name), WORDS[:4]
    trees = [heads for heads in enumerate_trees(len(words)) if not has_crossing_arcs(heads)]
    corpus = replace(Corpus.from_ids([words] * len(trees)), heads=np.ravel([[*heads, 0] for heads in trees]))
    log_probs = {actions: log_prob for actions, _, log_prob in enumerate_derivations(network, words, select_inputs)}
    expected = -sum(log_probs[tuple(action for _, action in follow_static_oracle(heads))] for heads in trees)
    learner = build_learner(network, corpus)
    assert learner.accumulate_gradient(np.arange(len(trees)), 0, 1.0, by_sentence) == pytest.approx(expected, rel=1e-5)


def test_feature_set_rejects_generator_feature_at_buffer():
    with pytest.raises(ValueError, match="BUFFER"):
        FeatureSet([Feature(BUFFER)], [Feature(0)])
