"""The features that the TLM's generator and parser read from a parser state.

A feature selects the position of one word, and the network reads that word's encoder vector. Position 0 selects the
empty vector. `TLMSettings` lists the features. Training, the incremental step and the key by which searches merge
states are all derived from that list, so they cannot disagree.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmcore.arrays import Ints
from lmcore.syntax.arc_hybrid import LEFT, SHIFT, Configuration, follow_static_oracle

BUFFER = -1  # the `item` of the word in the buffer


class Arc(NamedTuple):
    """New arcs, one for each parser state: the two words' positions, and their current values under one rule."""

    head: Ints
    dependant: Ints
    head_value: Ints
    dependant_value: Ints


# A rule keeps one position for each word, initially 0. For each new arc it returns the head's new value.
type ArcRule = Callable[[Arc], Ints]


@dataclass(frozen=True)
class Feature:
    """One input vector of the generator or the parser.

    Attributes:
        item: The index of a stack item, where 0 is the top; or BUFFER.
        rule: Selects the item's value under this rule, in place of the item itself.
        distance: Selects the word that is this many positions earlier.
    """

    item: int
    rule: ArcRule | None = None
    distance: int = 0


class FeatureSet:
    """The features of the generator and of the parser.

    Both are read from a *view* of a state: the positions of the top `item_count` stack items and of the buffer's
    word, followed by those words' values under each rule.
    """

    def __init__(self, generator: Sequence[Feature], parser: Sequence[Feature]) -> None:
        if any(feature.item == BUFFER for feature in generator):
            raise ValueError("a generator feature has item=BUFFER, which is the word to predict; expected a stack item")
        self.generator, self.parser = generator, parser
        self.rules = list(dict.fromkeys(feature.rule for feature in [*generator, *parser] if feature.rule))
        self.item_count = 1 + max(feature.item for feature in [*generator, *parser])

    def select_positions(self, features: Sequence[Feature], views: Ints) -> Ints:
        """Return the positions [..., len(features)] that `features` select in `views` [..., view_width]."""
        width, sources = self.item_count + 1, [None, *self.rules]
        columns = [sources.index(feature.rule) * width + feature.item % width for feature in features]
        return np.maximum(views[..., columns] - [feature.distance for feature in features], 0)

    def build_views(self, items: Ints, values: Ints) -> Ints:
        """Return the views of states with `items` [states, item_count + 1] and `values` [states, rules, positions]."""
        return np.hstack([items, *(np.take_along_axis(values[:, i], items, 1) for i in range(len(self.rules)))])

    def record_arcs(self, values: Ints, rows: Ints, heads: Ints, dependants: Ints) -> None:
        """Apply every rule to one new arc in each of the `rows` of `values` [states, rules, positions], in place.

        A dependant has left the stack, and no feature can read it again. Its values are cleared, so that states which
        differ only in them merge.
        """
        for index, rule in enumerate(self.rules):
            table = values[:, index]
            table[rows, heads] = rule(Arc(heads, dependants, table[rows, heads], table[rows, dependants]))
            table[rows, dependants] = 0

    def trace_oracle(self, heads: Sequence[int]) -> Iterator[tuple[Configuration, list[int], int]]:
        """Yield each configuration of the static oracle's derivation of `heads`, with its view and its action."""
        values = np.zeros((1, len(self.rules), len(heads) + 2), np.int16)
        for configuration, action in follow_static_oracle(heads):
            items = [*configuration.get_top_items(self.item_count), configuration.buffer]
            yield (
                configuration,
                self.build_views(np.array([items]), values)[0].tolist() if self.rules else items,
                action,
            )
            if self.rules and action != SHIFT:
                head = configuration.buffer if action == LEFT else configuration.stack[-2]
                self.record_arcs(values, *np.array([[0], [head], [configuration.stack[-1]]]))
