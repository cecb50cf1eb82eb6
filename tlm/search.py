"""Searches over derivations. The model defines p(words, actions); a search estimates p(words) or finds a tree.

A search reads only weights and log probabilities, never a network. Its states are sorted by sentence.
"""

from abc import ABC, abstractmethod
from typing import override

import numpy as np

from lmcore.arrays import Bools, Floats, Ints
from lmcore.randomness import Keys, hash_keys, map_to_uniform
from lmcore.syntax.arc_hybrid import compute_legal_actions
from tlm.states import ParserStates, find_group_starts

_EXPANSION_SALT, _MERGE_SALT = 3, 4  # distinct from the actions 0 to 2, which are hashed into the same keys


class Search(ABC):
    """A policy for expanding, merging and pruning parser states."""

    initial_weight: float

    @abstractmethod
    def expand_states(self, states: ParserStates, log_probs: Floats) -> tuple[Floats, Bools]:
        """Return the weight after each action, and whether to take it. All three arrays are [states, 3]."""

    @abstractmethod
    def reweight_states(self, states: ParserStates, log_probs: Floats, keys: Keys) -> tuple[ParserStates, Floats]:
        """Condition the states on the next word.

        Args:
            states: The states that predicted the word.
            log_probs: The word's log probability in each state: [states].
            keys: A random key for each sentence: [sentences].

        Returns:
            The states to keep, and the word's log probability in each sentence: [sentences].
        """

    @abstractmethod
    def compute_priorities(self, states: ParserStates) -> Floats:
        """Return [states] priorities. A merged state keeps the arcs of its member with the highest priority."""

    def merge_states(self, states: ParserStates) -> ParserStates:
        """Return one state for each sentence and merge key, so that equivalent states share all later work."""
        order, starts = self._group_by_merge_key(states)
        return states[order[starts]]

    def _group_by_merge_key(self, states: ParserStates) -> tuple[Ints, Ints]:
        """Return an order of `states` by sentence, merge key and descending priority, and each group's start in it."""
        merge_keys = states.compute_merge_keys()
        order = np.lexsort((-self.compute_priorities(states), merge_keys, states.sentence))
        return order, find_group_starts(states.sentence[order], merge_keys[order])


class ParticleFilter(Search):
    """Samples actions from the parser, and resamples by each word's probability. A weight is a particle count.

    The product of the words' probabilities is an unbiased estimate of p(words). With one particle it is the thesis's
    estimate. Sampling is systematic, which has less variance than sampling each particle independently.
    """

    def __init__(self, particles: int) -> None:
        self.initial_weight = float(particles)

    @override
    def expand_states(self, states: ParserStates, log_probs: Floats) -> tuple[Floats, Bools]:
        probabilities = np.exp(log_probs, dtype=np.float64)
        counts = _allocate_particles(
            states.weight[:, None], probabilities, hash_keys(states.path_hash, _EXPANSION_SALT)
        )
        return counts, counts > 0

    @override
    def reweight_states(self, states: ParserStates, log_probs: Floats, keys: Keys) -> tuple[ParserStates, Floats]:
        starts, groups = group_by_sentence(states)
        maxima = np.maximum.reduceat(log_probs, starts)
        mass = states.weight * np.exp(log_probs - maxima[groups])
        word_log_probs = maxima + np.log(np.add.reduceat(mass, starts) / self.initial_weight)
        return self.resample_states(states.replace_weight(mass), keys), word_log_probs

    @override
    def merge_states(self, states: ParserStates) -> ParserStates:
        """Also sum the merged states' particles, and average their arc counts."""
        order, starts = self._group_by_merge_key(states)
        merged, weights = states[order[starts]], states.weight[order]
        merged.weight = np.add.reduceat(weights, starts)
        merged.arc_count = np.add.reduceat(weights * states.arc_count[order], starts) / merged.weight
        return merged

    def resample_states(self, states: ParserStates, keys: Keys) -> ParserStates:
        """Allocate each sentence's particles to its states in proportion to their weights, by `keys` [sentences]."""
        starts, groups = group_by_sentence(states)
        columns = np.arange(len(states)) - starts[groups]
        table = np.zeros((len(starts), columns.max() + 1))
        table[groups, columns] = states.weight
        counts = _allocate_particles(self.initial_weight, table, keys)[groups, columns]
        return states.replace_weight(counts)[~(counts <= 0)]  # a NaN is kept, so that it reaches the score

    @override
    def compute_priorities(self, states: ParserStates) -> Floats:
        """Return random priorities, with which a state is the highest in proportion to its particle count."""
        return map_to_uniform(hash_keys(states.path_hash, _MERGE_SALT)) ** (1 / states.weight)


class GreedySearch(ParticleFilter):
    """Takes the parser's most probable action, as the thesis's chapter 3 describes."""

    def __init__(self) -> None:
        super().__init__(1)

    @override
    def expand_states(self, states: ParserStates, log_probs: Floats) -> tuple[Floats, Bools]:
        is_best = np.arange(3) == log_probs.argmax(axis=1)[:, None]
        return is_best.astype(float), is_best


class BeamSearch(Search):
    """Word-synchronous beam search for the most probable derivation. A weight is log p(words, actions) so far.

    Every action sequence from one word to the next is expanded. States are pruned only after generating the same word.
    """

    initial_weight = 0.0

    def __init__(self, width: int) -> None:
        self.width = width

    @override
    def expand_states(self, states: ParserStates, log_probs: Floats) -> tuple[Floats, Bools]:
        return states.weight[:, None] + log_probs, compute_legal_actions(states.depth, False)

    @override
    def reweight_states(self, states: ParserStates, log_probs: Floats, keys: Keys) -> tuple[ParserStates, Floats]:
        starts, groups = group_by_sentence(states)
        weight = states.weight + log_probs
        order = np.lexsort((-weight, states.sentence))
        kept = order[np.arange(len(states)) - starts[groups] < self.width]
        return states.replace_weight(weight)[kept], log_probs[order[starts]]

    @override
    def compute_priorities(self, states: ParserStates) -> Floats:
        return states.weight


class NBestSearch(BeamSearch):
    """A beam search that keeps, for each merge key, the best derivations of up to `count` distinct sets of arcs.

    The beam's width counts merge keys, so the best tree is that of `BeamSearch`.
    """

    def __init__(self, width: int, count: int) -> None:
        super().__init__(width)
        self.count = count

    @override
    def merge_states(self, states: ParserStates) -> ParserStates:
        order, starts = self._group_by_merge_key(states)
        groups = np.searchsorted(starts, np.arange(len(order)), side="right")
        arc_hashes = states.heads[order].astype(np.uint64) @ hash_keys(0, np.arange(states.heads.shape[1]))
        distinct = np.sort(np.unique(hash_keys(arc_hashes, groups), return_index=True)[1])
        ranks = np.arange(len(distinct)) - np.searchsorted(groups[distinct], groups[distinct])
        return states[order[distinct[ranks < self.count]]]

    @override
    def reweight_states(self, states: ParserStates, log_probs: Floats, keys: Keys) -> tuple[ParserStates, Floats]:
        order, starts = self._group_by_merge_key(states)
        best, word_log_probs = super().reweight_states(states[order[starts]], log_probs[order[starts]], keys)
        all_keys, kept_keys = (hash_keys(part.compute_merge_keys(), part.sentence) for part in (states, best))
        return states.replace_weight(states.weight + log_probs)[np.isin(all_keys, kept_keys)], word_log_probs


def _allocate_particles(totals: Floats | float, weights: Floats, keys: Keys) -> Floats:
    """Divide each row's `totals` among its `weights` [rows, outcomes] by systematic sampling, with `keys` [rows]."""
    cumulative = np.cumsum(weights, axis=1)
    return np.diff(np.floor(totals * (cumulative / cumulative[:, -1:]) + map_to_uniform(keys)[:, None]), prepend=0)


def group_by_sentence(states: ParserStates) -> tuple[Ints, Ints]:
    """Return the index of each sentence's first state, and each state's index among those sentences."""
    starts = find_group_starts(states.sentence)
    return starts, np.repeat(np.arange(len(starts)), np.diff(starts, append=len(states)))
