"""Markdown tables, and escaping of user-supplied text."""

import re
from collections.abc import Iterable, Sequence

_MARKUP_PATTERN = re.compile(r"[\\`*_\[\]|$~#]")


def escape_markdown(text: str) -> str:
    """Escape the Markdown and HTML markup in `text`, and replace its newlines with spaces."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\n", " ")
    return _MARKUP_PATTERN.sub(r"\\\g<0>", text)


def format_markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Format `header` and `rows` as a Markdown table with escaped cells and no final newline."""

    def format_row(cells: Sequence[object]) -> str:
        return "| " + " | ".join(escape_markdown(str(cell)) for cell in cells) + " |"

    return "\n".join([format_row(header), "|" + "---|" * len(header), *map(format_row, rows)])
