"""Typographic variants: folding them to one form, and finding the form that a corpus uses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import regex

from lmcore.data.reader import normalise_unicode

_INVISIBLE = "\u00ad\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
_CHARACTER_VARIANTS = {"'": "‘’‚‛‹›`´ʼ", '"': "“”„‟«»", "-": "‐‑", "–": "‒", "—": "―"}
_CHARACTER_FOLDS = str.maketrans({variant: plain for plain, group in _CHARACTER_VARIANTS.items() for variant in group})
_SEQUENCE_FOLDS = {"''": '"', "--": "—", "---": "—", "…": "..."}
# A unit is never split: a run of hyphens or periods, two apostrophes, or a character with its combining marks.
_UNIT = regex.compile(rf"[{_INVISIBLE}]*(?:-{{2,}}|\.{{2,}}|''|\X)[{_INVISIBLE}]*")
_CHUNK = re.compile(r"[^\s\u200b]+")  # U+200B, the zero-width space, separates words in Thai and Khmer
_INVISIBLE_DELETIONS = str.maketrans("", "", _INVISIBLE)

# The pairs of opening and closing quotation marks that a corpus may use.
QUOTE_PAIRS = (
    ("„", "“"),
    ("„", "”"),
    ("“", "”"),
    ("«", "»"),
    ("``", "''"),
    ("‚", "‘"),
    ("‘", "’"),
    ("‹", "›"),
    ("`", "'"),
)
_QUOTE_FAMILIES = {
    mark: family for family in ("\" “ ” „ ‟ `` ''", "« »", "' ‘ ’ ‚ ‛ `", "‹ ›") for mark in family.split()
}
_ALWAYS_OPENING = {"„", "‟", "``", "‚", "‛", "`"}
_OPENING_PUNCTUATION = regex.compile(r"[\p{Ps}¿¡]+")
_BRACKET_NAMES = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
# The folded forms to try, in order, for a mark that the corpus lacks.
_SUBSTITUTES = {"—": ["–", "-"], "–": ["-", "—"], "−": ["-"]} | {
    bracket: [name.upper(), name] for bracket, name in _BRACKET_NAMES.items()
}
_NUMBER = re.compile(r"\d+([.,]\d+)*")


class Token(NamedTuple):
    """A word, and its span `[start, end)` in the raw text. The parts of a multiword token may share one span."""

    text: str
    start: int
    end: int


@dataclass(frozen=True)
class FoldedText:
    """Text in NFC, with one form of each typographic variant and one space after each run of other characters.

    Attributes:
        text: The folded text.
        starts: For each index in `text` at which a token may start, the offset in the raw text.
        ends: For each index in `text` at which a token may end, the offset in the raw text.
    """

    text: str
    starts: dict[int, int]
    ends: dict[int, int]


def fold_text(text: str) -> FoldedText:
    """Fold the typographic variants in `text`, and keep its offsets."""
    parts, starts, ends, index = [], {}, {}, 0
    for chunk in _CHUNK.finditer(text):
        offset = chunk.start()
        for length, folded in _fold_chunk(chunk[0]):
            starts[index] = offset
            offset, index = offset + length, index + len(folded)
            ends[index] = offset
            parts.append(folded)
        parts.append(" ")
        index += 1
    return FoldedText("".join(parts), starts, ends)


def fold_word(word: str) -> str:
    """Return the form that `word` shares with its typographic variants."""
    if word.isascii() and word.isalnum():
        return word
    return " ".join("".join(folded for _, folded in _fold_chunk(chunk)) for chunk in _CHUNK.findall(word)) or word


@lru_cache(maxsize=2**14)
def _fold_chunk(chunk: str) -> list[tuple[int, str]]:
    """Return the raw length and the folded form of each unit of `chunk`."""
    units = []
    for unit in _UNIT.findall(chunk.translate(_CHARACTER_FOLDS)):
        visible = normalise_unicode(unit.translate(_INVISIBLE_DELETIONS) or unit).translate(_CHARACTER_FOLDS)
        units.append((len(unit), _SEQUENCE_FOLDS.get(visible, visible)))
    return units


def find_opening_marks(tokens: Sequence[Token]) -> set[int]:
    """Return the indices of the `tokens` that open a quotation or a bracket. Their texts must not be folded."""
    indices, open_marks = set(), dict[str, str]()
    for index, (mark, start, end) in enumerate(tokens):
        if (family := _QUOTE_FAMILIES.get(mark)) is None:
            if not mark[0].isalnum() and _OPENING_PUNCTUATION.fullmatch(mark):
                indices.add(index)
            continue
        is_joined_left = index > 0 and tokens[index - 1].end == start and index - 1 not in indices
        following = tokens[index + 1] if index + 1 < len(tokens) else None
        is_joined_right = following is not None and following.start == end and following.text not in ".,;:!?)]"
        if mark in _ALWAYS_OPENING:
            is_opening = True
        elif is_joined_left != is_joined_right:
            is_opening = is_joined_right
        elif family in open_marks:
            is_opening = mark == open_marks[family] and mark in "“‘«‹"
        else:  # a mark at the end closes an earlier line's quotation, and one after `s` is a possessive
            is_possessive = mark in "'’" and index > 0 and tokens[index - 1].text.endswith("s")
            is_opening = following is not None and not is_possessive
        if is_opening:
            indices.add(index)
            open_marks[family] = mark
        else:
            open_marks.pop(family, None)
    return indices


def convert_to_lower_case(word: str) -> str:
    """Return `word` in lower case, with the same length: `str.lower` maps Turkish `İ` to two characters."""
    return word.replace("İ", "i").lower()


class Lexicon:
    """The spellings of a corpus, from its vocabulary `words`, most frequent first.

    Attributes:
        words: The vocabulary.
        ranks: The frequency rank of each word, folded and in lower case.
        is_lower_case: Whether the corpus has no capital letters.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self.words, self.ranks = set(words), dict[str, int]()
        self._spellings, self._casings = dict[str, str](), dict[str, str]()
        quotes: dict[str, list[str]] = {'"': [], "'": []}
        for rank, word in enumerate(words, 1):
            key = convert_to_lower_case(folded := fold_word(word))
            self.ranks.setdefault(key, rank)
            self._spellings.setdefault(folded, word)
            self._casings.setdefault(key, word)
            if folded in quotes:
                quotes[folded].append(word)
        self._quote_pairs = {
            folded: pair for folded, marks in quotes.items() for pair in QUOTE_PAIRS if set(pair) == set(marks[:2])
        }
        # The Penn Treebank is in lower case, apart from `N`, which replaces every number.
        self.is_lower_case = bool(words) and all(word in (word.lower(), "N") for word in words)
        self._masks_numbers = self.is_lower_case and "N" in self.words and not self.words & {"1", "2", "10"}

    def get_rank(self, folded: str) -> int | None:
        """Return the frequency rank of the `folded` word in any letter case, or None if it is unknown."""
        return self.ranks.get(convert_to_lower_case(folded))

    def get_usual_case(self, word: str) -> str | None:
        """Return the most frequent word that differs from `word` at most in letter case and typography."""
        folded = fold_word(word)
        turkish = folded.replace("I", "ı")
        return self._casings.get(convert_to_lower_case(folded)) or self._casings.get(convert_to_lower_case(turkish))

    def spell_word(self, folded: str, raw: str, is_opening: bool = False) -> str:
        """Return the corpus's spelling of the word `folded`, which the text spells `raw`."""
        if pair := self._quote_pairs.get(folded):
            return raw if raw in pair and raw != "'" else pair[not is_opening]
        if spelling := self._spellings.get(folded):
            return spelling
        for substitute in _SUBSTITUTES.get(folded, ()):
            if spelling := self._spellings.get(substitute):
                return spelling
        if self._masks_numbers and _NUMBER.fullmatch(folded):
            return "N"
        return raw if raw in ("--", "---", "``", "''") else folded
