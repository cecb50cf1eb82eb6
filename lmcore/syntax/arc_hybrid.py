"""The arc-hybrid transition system (thesis section 2.3), with the root after the last word (chapter 3).

Word positions are one-based. The root, `<EOS>`, is at `length + 1`: it is never shifted, and has exactly one dependant.
Position 0 denotes an empty stack slot.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

SHIFT, LEFT, RIGHT = ACTIONS = range(3)


def compute_legal_actions(depth: ArrayLike, at_root: ArrayLike) -> NDArray[np.bool_]:
    """Compute the mask of legal actions, shape [..., 3], indexed by SHIFT, LEFT and RIGHT.

    Args:
        depth: The number of items on the stack, shape [...].
        at_root: Whether the root is at the front of the buffer; broadcast against `depth`.
    """
    depth, at_root = np.broadcast_arrays(depth, at_root)
    return np.stack([~at_root, np.where(at_root, depth == 1, depth >= 1), depth >= 2], axis=-1)


class Configuration:
    """The parser state for a sentence of `length` words.

    Attributes:
        stack: Word positions, with the top last.
        buffer: The position of the word at the front of the buffer.
        root: The position of the root.
        heads: The head of each word; 0 for the root's dependant and for words not yet attached.
    """

    def __init__(self, length: int) -> None:
        self.stack: list[int] = []
        self.buffer = 1
        self.root = length + 1
        self.heads = [0] * length

    @property
    def is_at_root(self) -> bool:
        """Whether every word has been shifted, so that the buffer holds only the root."""
        return self.buffer == self.root

    @property
    def is_terminal(self) -> bool:
        """Whether the derivation is complete."""
        return self.buffer == self.root and not self.stack

    @property
    def has_choice(self) -> bool:
        """Whether several actions are legal. Only one is if the stack is empty or the buffer holds only the root."""
        return bool(self.stack) and self.buffer != self.root

    def get_top_items(self, count: int) -> list[int]:
        """Return the positions of the top `count` stack items, topmost first, padded with 0."""
        items = self.stack[: -count - 1 : -1]
        return items + [0] * (count - len(items))

    def apply_action(self, action: int) -> None:
        """Apply `action`, which must be legal, in place."""
        if action == SHIFT:
            self.stack.append(self.buffer)
            self.buffer += 1
        else:
            dependant = self.stack.pop()
            head = self.buffer if action == LEFT else self.stack[-1]
            self.heads[dependant - 1] = 0 if head == self.root else head


def follow_static_oracle(heads: Sequence[int]) -> Iterator[tuple[Configuration, int]]:
    """Yield the derivation of the tree `heads` that attaches each word as early as possible.

    Yields:
        (configuration, action), before the action is applied. The configuration is one object, mutated in place.

    Raises:
        ValueError: The tree is not projective.
    """
    configuration = Configuration(len(heads))
    stack, root = configuration.stack, configuration.root
    head_of = [0, *(head or root for head in heads)]
    last_dependant = {head: word for word, head in enumerate(head_of)}
    while stack or configuration.buffer != root:
        if stack and head_of[stack[-1]] == configuration.buffer:
            action = LEFT
        elif stack[1:] and head_of[stack[-1]] == stack[-2] and last_dependant.get(stack[-1], 0) < configuration.buffer:
            action = RIGHT
        elif configuration.buffer != root:
            action = SHIFT
        else:
            raise ValueError("arc-hybrid cannot build crossing arcs")
        yield configuration, action
        configuration.apply_action(action)


def compute_action_costs(configuration: Configuration, heads: Sequence[int]) -> tuple[int, int, int]:
    """Count the arcs of the gold tree `heads` that SHIFT, LEFT and RIGHT would each make unreachable.

    This is the dynamic oracle of Goldberg and Nivre (2013).
    """
    stack, buffer, root = configuration.stack, configuration.buffer, configuration.root
    if not stack:
        return 0, 0, 0
    top = stack[-1]
    top_head = heads[top - 1] or root
    lost_dependants = heads[buffer - 1 :].count(top)
    left_cost = lost_dependants + (top_head > buffer or top_head in stack[-2:-1])
    right_cost = lost_dependants + (top_head >= buffer)
    if buffer == root:
        return 0, left_cost, right_cost
    shift_cost = sum(heads[item - 1] == buffer for item in stack) + (heads[buffer - 1] in stack[:-1])
    return shift_cost, left_cost, right_cost
