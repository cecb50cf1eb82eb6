"""Dependency trees as lists of heads: word positions are one-based, and head 0 marks the root."""

from collections.abc import Sequence

LONG_ARC_LENGTH = 10  # the thesis's Table 6 calls a sentence "long" if it has an arc of at least this length


def find_tree_error(heads: Sequence[int]) -> tuple[int, str] | None:
    """Return None if `heads` is a single tree, otherwise the zero-based index of an offending word and a message."""
    for index, head in enumerate(heads):
        if head > len(heads):
            return index, f"head {head} is out of range; expected 0 to {len(heads)}"
    roots = [index for index, head in enumerate(heads) if head == 0]
    if len(roots) > 1:
        return roots[1], f"the sentence has {len(roots)} roots, expected 1"
    reached_from = [-1] + [0] * len(heads)
    for start in range(1, len(heads) + 1):
        word = start
        while not reached_from[word]:
            reached_from[word] = start
            word = heads[word - 1]
        if reached_from[word] == start:
            return word - 1, "the heads form a cycle" + ("" if roots else ", and the sentence has no root")
    return None


def is_projective(heads: Sequence[int]) -> bool:
    """Return whether no two arcs cross, including the arc from the root."""
    spans = sorted((head, -word) if head < word else (word, -head) for word, head in enumerate(heads, 1))
    open_ends: list[int] = []
    for left, negated_right in spans:
        while open_ends and open_ends[-1] <= left:
            open_ends.pop()
        if open_ends and -negated_right > open_ends[-1]:
            return False
        open_ends.append(-negated_right)
    return True


def projectivise_tree(heads: Sequence[int]) -> list[int]:
    """Return a projective copy of `heads`, by repeatedly lifting the shortest non-projective arc to the head's head."""
    lifted = list(heads)

    def is_descendant(word: int, ancestor: int) -> bool:
        while word not in (0, ancestor):
            word = lifted[word - 1]
        return word == ancestor

    while not is_projective(lifted):
        arcs = sorted((abs(head - word), word, head) for word, head in enumerate(lifted, 1))
        for _, word, head in arcs:
            if not all(is_descendant(between, head) for between in range(min(word, head) + 1, max(word, head))):
                lifted[word - 1] = lifted[head - 1]
                break
    return lifted


def build_chain_tree(length: int) -> list[int]:
    """Return the heads of the tree of `length` words in which each word depends on the next."""
    return [*range(2, length + 1), 0]
