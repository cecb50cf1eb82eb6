"""Sentence boundaries in a sequence of tokens, in every script."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import regex

from lmcore.data.moses import load_nonbreaking_prefixes
from lmcore.data.text_typography import Token, find_opening_marks

TERMINAL_CLASS = r"\p{Sentence_Terminal}\N{TIBETAN MARK SHAD}"  # the contents of a character class of `regex`
CLOSING_CLASS = r"\p{Pe}\p{Pi}\p{Pf}\"'"

_TERMINAL = regex.compile(rf"(?!\.\.+$)[{TERMINAL_CLASS}]+")
_TRAILING = regex.compile(rf"[{TERMINAL_CLASS}{CLOSING_CLASS}…]+")
_GREEK = regex.compile(r"\p{Greek}{2}")
_SPEECH_VERBS = {"said", "says", "asked", "asks", "answered", "replied", "cried", "exclaimed", "shouted", "whispered"}
_QUOTATIVE_PARTICLES = ("と", "って", "라고", "고")  # they continue a sentence after a quotation in Japanese and Korean


def split_tokens(
    tokens: Sequence[Token], language: str, is_boundary: Callable[[str, str], bool]
) -> Iterator[Sequence[Token]]:
    """Yield the sentences of one line. Closing marks stay with their sentence, and an opening mark starts the next.

    Args:
        tokens: The line's tokens, as the text spells them.
        language: The normalised language code.
        is_boundary: Given an abbreviation or an ellipsis, and the next word, returns whether a sentence ends there.
    """
    words, opening_indices = [token.text for token in tokens], find_opening_marks(tokens)
    word_indices = [index for index, word in enumerate(words) if any(map(str.isalnum, word))]
    start, prefixes = 0, load_nonbreaking_prefixes(language) - {"I"}  # `I.` is more often a pronoun than an initial
    # A boundary lies between two words, so that no sentence is punctuation alone.
    for previous, following in pairwise(word_indices):
        end = next((index for index in range(previous + 1, following) if _is_terminal(words, index)), None)
        if end is None:
            end = next((index for index in range(previous, following) if words[index].endswith((".", "…"))), None)
            if end is None or words[end][:-1] in prefixes:
                continue
            if not is_boundary(words[end].replace("…", "..."), words[following]):
                continue
        elif (
            words[end] == "."
            and tokens[previous].end == tokens[end].start
            and words[previous] in prefixes
            and not is_boundary(f"{words[previous]}.", words[following])
        ):
            continue  # the tokeniser split `Dr.`, because the corpus has only `Dr`
        terminal, end = words[end], end + 1
        while end not in opening_indices and _TRAILING.fullmatch(words[end]):
            end += 1
        is_quoted = not _is_terminal(words, end - 1)
        is_cased = next((word[0].isupper() for word in words[start:end] if word[0].isalpha()), False)
        is_lower_case_next = words[following].islower() and (is_quoted or is_cased)
        is_attributed = is_quoted and following == end and not _SPEECH_VERBS.isdisjoint(words[end + 1 : end + 3])
        is_continued = (
            words[end] in (",", ";", ":", "、", "，")
            or (is_quoted and words[end] in _QUOTATIVE_PARTICLES)
            or (terminal[-1] in "?!" and (is_lower_case_next or is_attributed))  # "Stop!" he said. "Stop!" Ann said.
            or (terminal.isascii() and all(tokens[i].end == tokens[i + 1].start for i in range(previous, following)))
        )
        if not is_continued:
            yield tokens[start:end]
            start = end
    if tokens:
        yield tokens[start:]


def _is_terminal(words: Sequence[str], index: int) -> bool:
    is_greek_question_mark = words[index] in ";\N{GREEK QUESTION MARK}" and _GREEK.search(words[index - 1])
    return bool(is_greek_question_mark or _TERMINAL.fullmatch(words[index]))
