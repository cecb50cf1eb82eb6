import copy

import pytest

from lmcore.syntax.arc_hybrid import (
    ACTIONS,
    LEFT,
    RIGHT,
    SHIFT,
    Configuration,
    compute_action_costs,
    compute_legal_actions,
    follow_static_oracle,
)
from tests.helpers import enumerate_trees, has_crossing_arcs


def enumerate_projective_trees(length):
    return [heads for heads in enumerate_trees(length) if not has_crossing_arcs(heads)]


def build_successor(configuration, action):
    successor = copy.deepcopy(configuration)
    successor.apply_action(action)
    return successor


def list_legal_actions(configuration):
    mask = compute_legal_actions(len(configuration.stack), configuration.is_at_root)
    return [action for action in ACTIONS if mask[action]]


def find_reachable_trees(configuration):
    if configuration.is_terminal:
        return {tuple(configuration.heads)}
    successors = (build_successor(configuration, action) for action in list_legal_actions(configuration))
    return set().union(*map(find_reachable_trees, successors))


@pytest.mark.parametrize(("length", "tree_count"), [(1, 1), (2, 2), (3, 7), (4, 30), (5, 143), (6, 728)])
def test_static_oracle_derives_every_projective_tree(length, tree_count):
    trees = enumerate_projective_trees(length)
    assert len(trees) == tree_count
    for heads in trees:
        replay = Configuration(length)
        for configuration, action in follow_static_oracle(heads):
            assert action in list_legal_actions(configuration)
            assert configuration.has_choice == (len(list_legal_actions(configuration)) > 1)
            replay.apply_action(action)
        assert replay.is_terminal
        assert replay.heads == heads


def test_static_oracle_matches_thesis_table_2():
    """The thesis shifts the root first and ends with RIGHT. Here the root is last, so the final action is LEFT."""
    words = ["", "She", "crossed", "the", "street", ".", "<EOS>"]
    steps = [
        (" ".join(words[position] for position in configuration.stack), words[configuration.buffer], action)
        for configuration, action in follow_static_oracle([2, 0, 4, 2, 2])
    ]
    assert steps == [
        ("", "She", SHIFT),
        ("She", "crossed", LEFT),
        ("", "crossed", SHIFT),
        ("crossed", "the", SHIFT),
        ("crossed the", "street", LEFT),
        ("crossed", "street", SHIFT),
        ("crossed street", ".", RIGHT),
        ("crossed", ".", SHIFT),
        ("crossed .", "<EOS>", RIGHT),
        ("crossed", "<EOS>", LEFT),
    ]


@pytest.mark.parametrize("length", range(1, 6))
def test_legal_actions_derive_exactly_the_projective_trees(length):
    assert find_reachable_trees(Configuration(length)) == set(map(tuple, enumerate_projective_trees(length)))


def test_action_cost_is_zero_exactly_if_gold_tree_stays_reachable():
    for heads in enumerate_projective_trees(4):
        pending = [Configuration(4)]
        while pending:
            configuration = pending.pop()
            for action in [] if configuration.is_terminal else list_legal_actions(configuration):
                successor = build_successor(configuration, action)
                is_reachable = tuple(heads) in find_reachable_trees(successor)
                assert (compute_action_costs(configuration, heads)[action] == 0) == is_reachable
                if is_reachable:
                    pending.append(successor)
