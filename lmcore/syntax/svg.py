"""Rendering of dependency trees as SVG, with arcs above the words."""

import re
import unicodedata
from collections.abc import Sequence
from xml.sax.saxutils import escape

from lmcore.syntax.rendering import compute_arc_levels

SVG_HEADER = '<svg xmlns="http://www.w3.org/2000/svg" class="dependency-tree"'
_FONT_SIZE, _CHARACTER_WIDTH, _WORD_GAP, _LEVEL_HEIGHT = 16, 10, 24, 18
_INVALID_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def render_svg(words: Sequence[str], heads: Sequence[int]) -> str:
    """Return an SVG document in which an arrow leads from each head to its dependant, and from above to the root."""
    centres, width = [], 0
    for word in words:
        columns = sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in word)
        word_width = _CHARACTER_WIDTH * columns + _WORD_GAP
        centres.append(width + word_width // 2)
        width += word_width
    levels = {(start, end): level for start, end, level in compute_arc_levels(heads)}
    base = _LEVEL_HEIGHT * (max(levels.values(), default=0) + 2)
    lines, arrowheads, labels = [], [], []
    for position, (word, head, x) in enumerate(zip(words, heads, centres, strict=True), 1):
        if head:
            direction = 1 if position > head else -1
            start = centres[head - 1] + 6 * direction  # beside the head's own arrowhead
            top = base - _LEVEL_HEIGHT * levels[min(head, position), max(head, position)] - 6
            corner = 10 * direction
            lines.append(
                f"M{start} {base}V{top + 10}q0 -10 {corner} -10H{x - corner}q{corner} 0 {corner} 10V{base - 4}"
            )
        else:
            lines.append(f"M{x} 4V{base - 4}")
        arrowheads.append(f"M{x} {base}l-3 -7h6z")
        labels.append(f'<text x="{x}" y="{base + _FONT_SIZE + 2}">{escape(_INVALID_IN_XML.sub("\ufffd", word))}</text>')
    height = base + 2 * _FONT_SIZE
    return f"""{SVG_HEADER} width="{width}" height="{height}" viewBox="0 0 {width} {height}">
<path d="{" ".join(lines)}" fill="none" stroke="black"/>
<path d="{" ".join(arrowheads)}"/>
<g font-family="serif" font-size="{_FONT_SIZE}" text-anchor="middle">
{"\n".join(labels)}
</g>
</svg>
"""
