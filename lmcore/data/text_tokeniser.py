"""The tokeniser: Moses's token boundaries, adapted to a corpus's vocabulary and to its treebank rules."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

import regex

from lmcore.data.moses import find_token_ends
from lmcore.data.text_rules import TreebankRules
from lmcore.data.text_typography import (
    Lexicon,
    Token,
    convert_to_lower_case,
    find_opening_marks,
    fold_text,
)
from lmcore.data.vocabulary import UNKNOWN_SPELLINGS

_UNKNOWN = re.compile("|".join(UNKNOWN_SPELLINGS))
_HYPHEN = regex.compile(r"(?<=\w)-(?=\w)")
_ESCAPABLE = regex.compile(r"(?<=\w)-(?=\w)|(?<=\d)[.,](?=\d)")  # WikiText writes these as @-@, @.@ and @,@
_APOSTROPHE = regex.compile(r"\b(\w++)'(?=(\w+))")
_COMPOUND = regex.compile(r"\w+(?:['-]\w+)*")
_ADDRESS = regex.compile(r"\b(?:(?:https?://|www\.)[^\"<>()]*[\w/]|\w[\w.+-]{0,63}@[\w.-]+\w)")
_CLITIC = regex.compile(r"'\p{L}+|\p{L}+'|n't")
_MAX_JOINED_TOKENS = 6


def replace_glued_unknown(word: str) -> str:
    """Return the unknown word if it is a part of `word`, as in `<unk>-shaped`; otherwise return `word`."""
    return match[0] if (match := _UNKNOWN.search(word)) else word


class Tokeniser:
    """Splits raw text into the words of the corpus that has this `lexicon` and these `rules`."""

    def __init__(self, lexicon: Lexicon, rules: TreebankRules) -> None:
        self._lexicon, self._rules = lexicon, rules
        words = [word for word in lexicon.ranks if not word.isalnum()]  # most frequent first
        # By Zipf's law, a word's frequency is proportional to the inverse of its rank.
        hyphenated_frequency = sum(1 / lexicon.ranks[word] for word in words if _HYPHEN.search(word))
        self._splits_hyphens = "-" in lexicon.ranks and hyphenated_frequency < 1 / lexicon.ranks["-"]
        example = next((word for word in words if _CLITIC.fullmatch(word) or _APOSTROPHE.search(word)), None)
        self._keeps_apostrophes = example is not None and not _CLITIC.fullmatch(example)
        self._has_escapes = "@-@" in lexicon.words
        self._max_chunk_count = 1 + max((word.count(" ") for word in words), default=0)
        self._keeps_addresses = any("/" in word or "@" in word for word in filter(_ADDRESS.fullmatch, words))

    def tokenise(self, text: str, language: str) -> list[Token]:
        """Return the tokens of the sentence `text`, in their original letter case. `language` is a normalised code."""
        folded = fold_text(text)
        masked = _UNKNOWN.sub("xunkx", folded.text)
        moses_ends, words, raw_tokens, start = find_token_ends(masked, language), [], [], 0
        for chunk in masked.split(" ")[:-1]:
            end = start + len(chunk)
            boundaries = {index - start for index in range(start + 1, end) if index in moses_ends}
            if not chunk.isalpha():
                self._adapt_boundaries(chunk, end + 1 == len(masked), boundaries)
            indices = sorted(start + index for index in boundaries | {0} if start + index in folded.starts)
            for first, last in pairwise([*indices, end]):
                for word, word_start, word_end in self._expand_token(folded.text[first:last]):
                    span = (
                        folded.starts.get(first + word_start, folded.starts[first]),
                        folded.ends.get(first + word_end, folded.ends[last]),
                    )
                    is_escaped = self._has_escapes and _ESCAPABLE.match(masked, first)
                    words.append(f"@{word}@" if is_escaped else replace_glued_unknown(word))
                    raw_tokens.append(Token(text[span[0] : span[1]], *span))
            start = end + 1
        opening_indices = find_opening_marks(raw_tokens)
        tokens = [
            Token(self._lexicon.spell_word(word, raw, index in opening_indices), start, end)
            for index, (word, (raw, start, end)) in enumerate(zip(words, raw_tokens, strict=True))
        ]
        return list(self._join_spaced_words(tokens)) if self._max_chunk_count > 1 else tokens

    def _join_spaced_words(self, tokens: list[Token]) -> Iterator[Token]:
        """Join the longest sequences of `tokens` that are words of the corpus with spaces, such as `10 000`."""
        index = 0
        while index < len(tokens):
            group = tokens[index : index + self._max_chunk_count]
            while len(group) > 1 and not self._lexicon.get_rank(" ".join(token.text for token in group)):
                group.pop()
            word = " ".join(token.text for token in group)
            yield Token(self._lexicon.spell_word(word, word) if len(group) > 1 else word, group[0].start, group[-1].end)
            index += len(group)

    def _adapt_boundaries(self, chunk: str, is_final: bool, boundaries: set[int]) -> None:
        """Update the `boundaries` between the tokens of `chunk`. Each step overrides the earlier ones."""
        for match in _HYPHEN.finditer(chunk) if self._splits_hyphens else ():
            boundaries.update(match.span())
        self._adapt_periods(chunk, is_final, boundaries)
        self._join_known_words(chunk, boundaries)
        for match in _APOSTROPHE.finditer(chunk) if self._keeps_apostrophes else ():
            boundaries.difference_update((match.end() - 1, match.end()))
        for match in _ESCAPABLE.finditer(chunk) if self._has_escapes else ():
            boundaries.update(match.span())
        self._rules.apply_junction_rules(chunk, is_final, boundaries)
        self._split_clitics(chunk, boundaries)
        spans = [m.span() for m in _COMPOUND.finditer(chunk) if self._get_multiword_token(m[0])]
        spans += [m.span() for m in _ADDRESS.finditer(chunk)] if self._keeps_addresses else []
        for start, end in spans:
            boundaries.difference_update(range(start, end))
            boundaries.update((start, end))

    def _adapt_periods(self, chunk: str, is_final: bool, boundaries: set[int]) -> None:
        """Keep the period of an abbreviation of the corpus, and split it from any other known word."""
        for start, end in _list_spans(chunk, boundaries):
            word = chunk[start:end]
            if word.endswith(".") and word[-2:-1].isalnum():
                if not self._lexicon.get_rank(word) and self._lexicon.get_rank(word[:-1]):
                    boundaries.add(end - 1)
            elif chunk[end : end + 1] == "." and word.isalpha() and not (is_final and chunk[end + 1 : end + 2] != ","):
                rank, stem_rank = self._lexicon.get_rank(f"{word}."), self._lexicon.get_rank(word)
                if rank and (not stem_rank or rank < stem_rank) and chunk[end + 1 : end + 2] != ".":
                    boundaries.discard(end)

    def _join_known_words(self, chunk: str, boundaries: set[int]) -> None:
        """Join the longest sequences of tokens that are words of the corpus, such as `AT&T` and `e-mail`."""
        spans, joined_end = _list_spans(chunk, boundaries), 0
        for index, (start, _) in enumerate(spans):
            for _, end in reversed(spans[index + 1 : index + _MAX_JOINED_TOKENS]) if start >= joined_end else ():
                word = chunk[start:end]
                if word[-1] not in ".," and "'" not in word and '"' not in word and self._lexicon.get_rank(word):
                    boundaries.difference_update(range(start + 1, joined_end := end))
                    break

    def _split_clitics(self, chunk: str, boundaries: set[int]) -> None:
        """Choose among `isn't`, `is n't`, `isn 't` and `isn' t`, if the corpus has the part with the apostrophe."""
        for match in _APOSTROPHE.finditer(chunk):
            word, index, candidates = match[0] + match[2], len(match[1]), []
            for cut in (0, index, index + 1, *([index - 1] if word.lower().endswith("n't") else [])):
                parts = [part for part in (word[:cut], word[cut:]) if part]
                if rank := self._lexicon.get_rank(parts[-1] if cut <= index else parts[0]):
                    candidates.append((sum(not self._lexicon.get_rank(part) for part in parts), rank, cut))
            if candidates:
                boundaries.difference_update((match.end() - 1, match.end()))
                if cut := min(candidates)[2]:
                    boundaries.add(match.start() + cut)

    def _get_multiword_token(self, form: str) -> list[str] | None:
        return self._rules.multiword_tokens.get(convert_to_lower_case(form))

    def _expand_token(self, form: str) -> Iterator[Token]:
        """Yield the words of `form`, with spans that partition `form` if they spell it, and else cover it."""
        words = self._get_multiword_token(form)
        if not words:
            yield Token(form, 0, len(form))
        elif "".join(words) == convert_to_lower_case(form):
            for start, end in pairwise(accumulate(map(len, words), initial=0)):
                yield Token(form[start:end], start, end)
        else:
            for index, word in enumerate(words):
                cased = word.upper() if form.isupper() and len(form) > 1 else word
                yield Token(cased[0].upper() + cased[1:] if index == 0 and form[0].isupper() else cased, 0, len(form))


def _list_spans(chunk: str, boundaries: set[int]) -> list[tuple[int, int]]:
    return list(pairwise(sorted(boundaries | {0, len(chunk)})))
