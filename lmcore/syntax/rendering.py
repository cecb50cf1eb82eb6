"""Rendering of trees as monospaced text."""

from collections.abc import Iterator, Sequence

BLANK_MARK = "·"
_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_BOX_CHARACTERS = " ╵╷│╴┘┐┤╶└┌├─┴┬┼"  # indexed by a bit mask of the four directions


def compute_arc_levels(heads: Sequence[int], separate_chains: bool = False) -> list[tuple[int, int, int]]:
    """Return each arc's first position, last position and nesting level, which counts from 1. The root has no arc.

    With `separate_chains`, the arc into a word is outside the arcs from that word, so that they do not form one line.
    """
    depths, ancestors = [0] * len(heads), list(heads)
    while any(ancestors):
        depths = [depth + bool(ancestor) for depth, ancestor in zip(depths, ancestors, strict=True)]
        ancestors = [ancestor and heads[ancestor - 1] for ancestor in ancestors]
    layout: list[tuple[int, int, int]] = []
    outgoing_levels = [0] * (len(heads) + 1)
    for _, _, word, head in sorted((-depths[i - 1], abs(head - i), i, head) for i, head in enumerate(heads, 1) if head):
        first, last = sorted((word, head))
        overlapping_levels = [level for start, end, level in layout if max(start, first) < min(end, last)]
        level = 1 + max([outgoing_levels[word] * separate_chains, *overlapping_levels])
        outgoing_levels[head] = max(outgoing_levels[head], level)
        layout.append((first, last, level))
    return layout


def render_dependencies(words: Sequence[str], heads: Sequence[int]) -> str:
    """Render a dependency tree with one word per line and the arcs on the left.

    Each arrow points from a head to its dependant, and a dot marks the root.
    """
    layout = compute_arc_levels(heads, separate_chains=True)
    level_count = max((level for _, _, level in layout), default=0)
    cells = [[0] * (2 * level_count) for _ in words]
    for top, bottom, level in layout:
        column = 2 * (level_count - level)
        for row in range(top, bottom + 1):
            cells[row - 1][column] |= (_UP if row > top else 0) | (_DOWN if row < bottom else 0)
        for row in (top, bottom):
            cells[row - 1][column] |= _RIGHT
            for inner_column in range(column + 1, 2 * level_count):
                cells[row - 1][inner_column] |= _LEFT | _RIGHT
    return "\n".join(
        "".join(_BOX_CHARACTERS[cell] for cell in row) + ("> " if head else "• ") + word
        for row, word, head in zip(cells, words, heads, strict=True)
    )


def render_binary_tree(slots: Sequence[str | None]) -> str:
    """Render a complete binary tree with one node per line and the root on the left, so the sentence reads downwards.

    `slots` holds the word of each node in in-order, or None for a blank. Subtrees with only blanks are omitted.
    """

    def render_subtree(start: int, end: int, above: str, prefix: str, below: str) -> Iterator[str]:
        """Render `slots[start:end]`. `prefix` indents its root; `above` and `below` indent its two subtrees."""
        if any(word is not None for word in slots[start:end]):
            middle = (start + end) // 2
            yield from render_subtree(start, middle, above + "   ", above + "┌─ ", above + "│  ")
            yield prefix + (slots[middle] or BLANK_MARK)
            yield from render_subtree(middle + 1, end, below + "│  ", below + "└─ ", below + "   ")

    return "\n".join(render_subtree(0, len(slots), "", "", "")) or BLANK_MARK
