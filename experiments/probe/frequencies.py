"""Word frequencies in a text, which depend on no model's vocabulary or tokeniser."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from lmcore.data.lines import read_lines
from lmcore.errors import UserError

_WORD_PATTERN = re.compile(r"\w+(?:[-'.,]\w+)*")
_WIKITEXT_SPLIT_PATTERN = re.compile(r" @(.)@ | (?='(?:d|ll|m|re|s|t|ve)\b)")  # as in `well @-@ known` and `don 't`


def find_words(text: str) -> list[str]:
    """Return the case-folded words of `text`, without outer punctuation, and with WikiText's splits undone."""
    return _WORD_PATTERN.findall(_WIKITEXT_SPLIT_PATTERN.sub(r"\1", text.casefold().replace("\u2019", "'")))


def compute_log_frequencies(cells: Iterable[str], text_path: Path) -> list[float]:
    """Return log2(1 + count) in `text_path` for the word in each of `cells`, or for the rarest if it has several."""
    counts = Counter(word for _, line in read_lines(text_path) for word in find_words(line))
    if not counts:
        raise UserError(f"{text_path}: has no words, expected a text to count them in")
    return [math.log2(1 + min((counts[word] for word in find_words(cell)), default=0)) for cell in cells]
