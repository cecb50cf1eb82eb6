"""Moses truecasing and tokenisation, using `sacremoses`, which is slow to import and is imported on first use."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import regex

from lmcore.errors import UserError
from lmcore.runtime.files import atomic_write

TRUECASER_FILE = "truecase.model"

_SPECIAL_CHARACTER = re.compile(r"[\s<>|]")  # Moses would split such a word, or parse it as XML or factors
_PLACEHOLDER = "\N{OBJECT REPLACEMENT CHARACTER}"
_OPENING_MARK = regex.compile(r"[\p{Pi}\p{Pf}\p{Ps}¿¡`]+")
_UNCASED_LETTER = "\N{HEBREW LETTER ALEF}"
# The parts of a word at which Moses would split: combining marks, joiners, and punctuation that a script uses in words.
_WORD_PART = regex.compile(
    r"(?<=[\p{L}\p{N}])[\p{M}\u200c\u200d]+"
    r"|(?<=[\p{L}\p{M}])[·׳״՚՛՜՞](?=\p{L})"
    r"|(?<=[\p{Cyrillic}\p{Hebrew}])'(?=[\p{Cyrillic}\p{Hebrew}])"
    r'|(?<=\p{Hebrew})"(?=\p{Hebrew})'
)
_SYMBOL = re.compile(r"[\x00-\x1f]|\.{2,}")  # Moses deletes control characters


def _mask_words(words: Iterable[str], skips_opening_marks: bool) -> list[str]:
    """Replace the `words` that Moses would misread. Of the opening marks, it skips only `"`, `'`, `(` and `[`."""
    masked, is_leading = [], True
    for word in words:
        is_leading = is_leading and not any(map(str.isalnum, word))
        if skips_opening_marks and (is_leading or (not word[:1].isalnum() and _OPENING_MARK.fullmatch(word))):
            masked.append('"')
        else:
            masked.append(_PLACEHOLDER if not word or _SPECIAL_CHARACTER.search(word) else word)
    return masked


def train_truecaser(sentences: Iterable[list[str]], path: Path, skips_opening_marks: bool = True) -> None:
    """Train a Moses truecaser on tokenised `sentences`, and write the model to `path`. See `Truecaser`."""
    from sacremoses import MosesTruecaser

    moses, casing = MosesTruecaser(), defaultdict[str, Counter[str]](Counter)
    for words in sentences:  # MosesTruecaser.train would hold every token of the corpus in memory
        for lowercased, cased, weight in moses.learn_truecase_weights(_mask_words(words, skips_opening_marks)):
            casing[lowercased][cased] += weight
    moses.model = {"casing": casing}
    with tempfile.TemporaryDirectory() as temporary_directory, atomic_write(path) as stream:
        model_path = Path(temporary_directory, path.name)
        moses.save_model(str(model_path))
        stream.write(model_path.read_bytes())


class Truecaser:
    """The Moses truecasing model stored at `path`.

    With `skips_opening_marks`, a word after any opening mark is sentence-initial. WikiText's corpus is built without.
    """

    def __init__(self, path: Path, skips_opening_marks: bool = True) -> None:
        from sacremoses import MosesTruecaser

        try:
            self._moses = MosesTruecaser(str(path))
        except ValueError:
            raise UserError(f"{path}: damaged: not a Moses truecasing model; restore the file") from None
        self._moses.split_xml = str.split  # the default takes quadratic time, and XML is already masked
        self._skips_opening_marks = skips_opening_marks

    def __call__(self, words: Sequence[str]) -> list[str]:
        """Return the truecased form of each word of one sentence."""
        masked_words = _mask_words(words, self._skips_opening_marks)
        # Without `use_known`, every word would be converted to its most frequent casing.
        cased_words = self._moses.truecase(" ".join(masked_words), use_known=True)
        triples = zip(words, masked_words, cased_words, strict=True)
        return [cased if masked == word else word for word, masked, cased in triples]


@cache
def _load_tokeniser(language: str) -> Any:
    from sacremoses import MosesTokenizer

    tokeniser = MosesTokenizer(language)
    tokeniser.islower = str.islower  # the default builds a set of all lower-case letters on each call
    return tokeniser


@cache
def load_nonbreaking_prefixes(language: str) -> frozenset[str]:
    """Return the abbreviations of `language` that never end a sentence, such as `Mr`, without their periods."""
    return frozenset(_load_tokeniser(language).NONBREAKING_PREFIXES)


@cache
def _mask_character(character: str) -> str:
    """Replace a letter or a digit that is missing from Moses's character tables with one that is in them."""
    if character.isalpha() and character not in _load_tokeniser("en").IsAlpha:
        return _UNCASED_LETTER
    return "0" if character.isdecimal() and not character.isascii() else character


def find_token_ends(text: str, language: str) -> set[int]:
    """Return the offsets at which Moses ends a token of `text`, in which one space follows each chunk.

    Moses receives a masked copy of the same length, in which no word is split at a mark and no character is deleted.
    """
    masked = _SYMBOL.sub(lambda match: "#" * len(match[0]), text).replace("MULTI", "MULTY")  # Moses's own placeholder
    if not masked.isascii():
        masked = _WORD_PART.sub(lambda match: _UNCASED_LETTER * len(match[0]), masked)
        masked = "".join(map(_mask_character, masked))
    if masked.islower():  # Moses takes any period before a lower-case word for part of an abbreviation
        masked = re.sub(r"(?<![^ ])\w", lambda match: match[0].upper()[0], masked)
    # Moses treats punctuation differently at the edges of a line, so the text is placed between two symbols.
    tokens = _load_tokeniser(language).tokenize(f"# {masked} #", escape=False)[1:-1]
    offsets = [index for index, character in enumerate(text, 1) if character != " "]
    return {offsets[length - 1] for length in accumulate(map(len, tokens))}
