"""Many parser states at once, as arrays with a row for each state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmcore.arrays import Bools, Floats, Ints
from lmcore.randomness import Keys, hash_keys
from lmcore.syntax.arc_hybrid import LEFT, SHIFT
from tlm.features import FeatureSet


@dataclass
class ParserStates:
    """The partial derivations of a batch of sentences. Words count from 1, and position 0 is the empty item."""

    sentence: Ints  # the index in the batch
    weight: Floats  # each `Search` defines its meaning
    arc_count: Floats  # since the last word was generated; the mean over merged particles
    stack: Ints  # [states, max_length + 1], the bottom item in column 1; column 0 is always 0
    heads: Ints  # [states, max_length + 1]; column t - 1 holds word t's head
    rule_values: Ints  # [states, rules, max_length + 1]; see `features.ArcRule`
    depth: Ints
    generator_row: Ints  # the row of the generator's latest output and state
    stack_hash: Keys
    history_hash: Keys  # of every input that a recurrent generator has read
    path_hash: Keys  # of the seed, the words and the actions; the source of the state's random numbers

    @classmethod
    def create(cls, keys: Keys, max_length: int, weight: float, features: FeatureSet) -> ParserStates:
        """Return an initial state for each of the random `keys` [sentences], with space for `max_length` words."""
        count = len(keys)
        stack, heads = np.zeros((2, count, max_length + 1), np.int16)
        values = np.zeros((count, len(features.rules), max_length + 1), np.int16)
        depth, row = np.zeros((2, count), np.int64)
        stack_hash, history = np.zeros((2, count), np.uint64)
        return cls(
            np.arange(count),
            np.full(count, weight),
            np.zeros(count),
            stack,
            heads,
            values,
            depth,
            row,
            stack_hash,
            history,
            keys,
        )

    @classmethod
    def concatenate(cls, parts: Sequence[ParserStates]) -> ParserStates:
        """Return the states of all `parts`, in order."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.sentence)

    def __getitem__(self, rows: Ints | Bools) -> ParserStates:
        return ParserStates(*(column[rows] for column in vars(self).values()))

    def replace_weight(self, weight: Floats) -> ParserStates:
        """Return the same states with `weight` [states]. The other arrays are shared."""
        return replace(self, weight=weight)

    def get_top_items(self, count: int) -> Ints:
        """Return the positions of the top `count` stack items, the topmost first: [states, count]."""
        return np.take_along_axis(self.stack, np.maximum(self.depth[:, None] - np.arange(count), 0), axis=1)

    def build_views(self, features: FeatureSet, buffer: int) -> Ints:
        """Return the views that `features` read, with word `buffer` in the buffer: [states, view_width]."""
        items = np.column_stack([self.get_top_items(features.item_count), np.full(len(self), buffer)])
        return features.build_views(items, self.rule_values)

    def compute_merge_keys(self) -> Keys:
        """Hash all that a feature can read, now or later: [states].

        States of one sentence with equal keys give every continuation the same probability.
        """
        keys = self.stack_hash ^ self.history_hash
        for rule_index, values in enumerate(self.rule_values.transpose(1, 0, 2)):
            keys ^= np.bitwise_xor.reduce(hash_keys(hash_keys(rule_index, np.arange(values.shape[1])), values), axis=1)
        return keys

    def apply_actions(self, actions: Ints, buffer: int, features: FeatureSet) -> None:
        """Apply one of `actions` [states] to each state, in place, with word `buffer` in the buffer."""
        shifts = actions == SHIFT
        top, second = self.get_top_items(2).T
        rows, heads = np.flatnonzero(~shifts), np.where(actions == LEFT, buffer, second)[~shifts]
        self.heads[rows, top[rows] - 1] = heads
        features.record_arcs(self.rule_values, rows, heads, top[rows])
        self.arc_count = self.arc_count + ~shifts
        self.depth = self.depth + np.where(shifts, 1, -1)
        self.stack[shifts, self.depth[shifts]] = buffer
        self.stack_hash = self.stack_hash ^ hash_keys(0, np.where(shifts, buffer, top))
        self.path_hash = hash_keys(self.path_hash, actions)

    def complete_heads(self) -> Ints:
        """Return the final heads [states, max_length + 1], given `<EOS>` in the buffer.

        `<EOS>` forces every action: each item is attached to the one beneath it, and the bottom item to the root.
        """
        heads = self.heads.copy()
        rows, columns = np.nonzero(np.arange(self.stack.shape[1]) < self.depth[:, None])
        heads[rows, self.stack[rows, columns + 1] - 1] = self.stack[rows, columns]
        return heads


def find_group_starts(*columns: Ints | Keys) -> Ints:
    """Return the indices at which a run of equal rows begins. All `columns` have the same length."""
    changed = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.flatnonzero(np.concatenate([[True], changed]))
