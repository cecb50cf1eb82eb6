"""The complete binary tree whose nodes, in infix order, are the output slots of the tree decoder."""

from collections.abc import Sequence

import numpy as np

from lmcore.arrays import Ints


def compute_infix_order(depth: int) -> Ints:
    """Return the breadth-first index of the node in each slot, shape [2 ** (depth + 1) - 1]."""
    slots = [(2 * j + 1) * 2 ** (depth - level) - 1 for level in range(depth + 1) for j in range(2**level)]
    return np.argsort(slots)


def infer_heads(alignment: Sequence[int]) -> list[int]:
    """Convert an alignment of words to binary tree nodes into a dependency tree.

    A word's head is the word of its nearest non-blank ancestor. Among words without such an ancestor, the first in
    breadth-first order is the root and the head of the others. A word that is repeated over adjacent slots belongs
    to the highest of those nodes.

    Args:
        alignment: The 1-based index of the word in each slot, or 0 for the blank.

    Returns:
        The 1-based head of each word, or 0 for the root.
    """
    heads: dict[int, int] = {}
    subtrees = [(0, len(alignment), 0)]  # (first slot, end slot, word of the nearest non-blank ancestor)
    root = 0
    for start, end, ancestor in subtrees:  # a breadth-first queue: the loop appends to it
        middle = (start + end) // 2
        word = alignment[middle]
        if word and word not in heads:
            heads[word] = ancestor or root
            root = root or word
        if middle > start:
            subtrees += [(start, middle, word or ancestor), (middle + 1, end, word or ancestor)]
    return [heads[word] for word in sorted(heads)]
