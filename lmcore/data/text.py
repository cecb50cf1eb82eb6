"""The conversion of raw text to the tokens of a run's corpus, with their character offsets."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from lmcore.data.moses import TRUECASER_FILE, Truecaser
from lmcore.data.reader import Sentence
from lmcore.data.text_language import DEFAULT_LANGUAGE, infer_language, normalise_language
from lmcore.data.text_rules import Chunk, TreebankRules, extract_chunks, learn_rules
from lmcore.data.text_sentences import split_tokens
from lmcore.data.text_tokeniser import Tokeniser
from lmcore.data.text_typography import Lexicon, Token, convert_to_lower_case, fold_word
from lmcore.data.vocabulary import UNKNOWN_SPELLINGS
from lmcore.errors import UserError
from lmcore.runtime.files import read_json

__all__ = ["LANGUAGE_FILE", "Conventions", "TextPipeline", "Token", "build_text_files"]

CONVENTIONS_FILE = "tokeniser.json"
LANGUAGE_FILE = "language.json"  # the `Conventions` that `preprocess` writes; a run may share its directory
MAX_RULE_TOKENS = 500_000  # rules are learned from at most this many tokens, to bound the time and the memory
_FUNCTION_WORD_RANK = 100
_LINE = re.compile(r"[^\n\r]+")


@dataclass(frozen=True)
class Conventions:
    """The conventions of a corpus that its vocabulary does not show.

    Attributes:
        language: The normalised language code.
        is_truecased: Whether a sentence's first word has its usual letter case, and not a capital.
        rules: The tokenisation rules of a treebank.
    """

    language: str = DEFAULT_LANGUAGE
    is_truecased: bool = False
    rules: TreebankRules = field(default_factory=TreebankRules)

    @classmethod
    def read(cls, path: Path) -> Conventions:
        """Read the result of `serialise` from `path`; raise `UserError` if it is damaged."""
        match read_json(path):
            case {
                "language": str(language),
                "is_truecased": bool(is_truecased),
                "rules": {"multiword_tokens": dict(multiword_tokens), "junctions": dict(junctions)},
            }:
                return cls(language, is_truecased, TreebankRules(multiword_tokens, junctions))
        raise UserError(f"{path}: damaged: expected the keys language, is_truecased and rules; restore the file")

    def serialise(self) -> bytes:
        """Return the contents of `CONVENTIONS_FILE`."""
        return (json.dumps(asdict(self), ensure_ascii=False) + "\n").encode()


class TextPipeline:
    """Tokenises, spells and cases raw text as a corpus does. A `language` of None is the corpus's own.

    Args:
        vocabulary_words: The corpus's vocabulary, most frequent first. Without any, the tokens are those of Moses.
        conventions: The corpus's other conventions.
        truecaser: The model with which the corpus was truecased, if there is one.
    """

    def __init__(
        self, vocabulary_words: Sequence[str], conventions: Conventions, truecaser: Truecaser | None = None
    ) -> None:
        self._lexicon, self._conventions, self._truecaser = Lexicon(vocabulary_words), conventions, truecaser

    @classmethod
    def load(cls, run_directory: Path, vocabulary_words: Sequence[str]) -> TextPipeline:
        """Return the pipeline of a run, from the files of `build_text_files` that it has."""
        conventions_path, truecaser_path = run_directory / CONVENTIONS_FILE, run_directory / TRUECASER_FILE
        conventions = Conventions.read(conventions_path) if conventions_path.exists() else Conventions()
        return cls(vocabulary_words, conventions, Truecaser(truecaser_path) if truecaser_path.exists() else None)

    def tokenise(self, text: str, language: str | None = None) -> list[Token]:
        """Return the tokens of the sentence `text`. Their spans cover it in order, apart from white space."""
        tokens = self.tokeniser.tokenise(text, self._resolve_language(language))
        words = self.truecase([token.text for token in tokens])
        return [Token(word, token.start, token.end) for word, token in zip(words, tokens, strict=True)]

    def split_sentences(self, text: str, language: str | None = None) -> list[list[Token]]:
        """Return the tokens of each sentence of `text`, with offsets into `text`. A line's end ends a sentence."""
        return [
            [Token(word, offset + start, offset + end) for word, start, end in self.tokenise(sentence, language)]
            for offset, sentence in self.find_sentences(text, language, self._is_boundary)
        ]

    def find_sentences(
        self, text: str, language: str | None, is_boundary: Callable[[str, str], bool]
    ) -> Iterator[tuple[int, str]]:
        """Yield the offset and the raw text of each sentence of `text`. `is_boundary` is as in `split_tokens`."""
        language = self._resolve_language(language)
        for line in _LINE.finditer(text):
            tokens = [
                Token(line[0][start:end], start, end) for _, start, end in self.tokeniser.tokenise(line[0], language)
            ]
            for sentence in split_tokens(tokens, language, is_boundary):
                yield line.start() + sentence[0].start, line[0][sentence[0].start : sentence[-1].end]

    def truecase(self, words: Sequence[str]) -> list[str]:
        """Return the `words` of one sentence in the corpus's letter case."""
        lexicon, cased_words = self._lexicon, list(words)
        if self._truecaser:
            cased_words = self._truecaser(words)
            if not lexicon.is_lower_case:  # it knows every word of the corpus, also those outside the vocabulary
                return cased_words
        elif self._conventions.is_truecased and (index := _find_first_word(words)) is not None:
            cased_words[index] = lexicon.get_usual_case(words[index]) or words[index]
        has_capitals = any(word != word.lower() for word in words)
        return [
            word if word in lexicon.words else self._recase_unknown_word(word, has_capitals) for word in cased_words
        ]

    def _recase_unknown_word(self, word: str, has_capitals: bool) -> str:
        """Return a known variant of `word`. In a sentence that `has_capitals`, `apple` does not become `Apple`."""
        if word in UNKNOWN_SPELLINGS or (has_capitals and word.islower()):
            return word
        return self._lexicon.get_usual_case(word) or (
            convert_to_lower_case(word) if self._lexicon.is_lower_case else word
        )

    def _is_boundary(self, abbreviation: str, word: str) -> bool:
        """Return whether `word` is a capitalised function word, which shows that `abbreviation` ends a sentence."""
        usual_case = self._lexicon.get_usual_case(word)
        rank = self._lexicon.get_rank(fold_word(word)) or _FUNCTION_WORD_RANK
        return word[0].isupper() and rank < _FUNCTION_WORD_RANK and usual_case is not None and usual_case.islower()

    def _resolve_language(self, language: str | None) -> str:
        return self._conventions.language if language is None else normalise_language(language)

    @cached_property
    def tokeniser(self) -> Tokeniser:
        """The step of `tokenise` that precedes truecasing."""
        return Tokeniser(self._lexicon, self._conventions.rules)


def build_text_files(train_path: Path, sentences: Iterable[Sentence]) -> dict[str, bytes]:
    """Return, by name, the files that a new run stores for its `TextPipeline`.

    Args:
        train_path: The training file. `preprocess` writes a truecaser and the corpus's language beside it.
        sentences: The sentences of that file.

    Raises:
        UserError: One of the files beside `train_path` is damaged.
    """
    first_words, other_words, chunk_counts, rule_token_count = Counter[str](), Counter[str](), Counter[Chunk](), 0
    for sentence in sentences:
        if (index := _find_first_word(sentence.words)) is not None:
            first_words[sentence.words[index]] += 1
            other_words.update(sentence.words[index + 1 :])
        if rule_token_count < MAX_RULE_TOKENS:
            chunk_counts.update(extract_chunks(sentence))
            rule_token_count += len(sentence.words)
    # Only a word that is usually in lower case shows whether the corpus capitalises first words.
    lower_case_margin = sum(
        count if word.islower() else -count
        for word, count in first_words.items()
        if other_words[word.lower()] > other_words[word.capitalize()]
    )
    files, language = {}, infer_language(train_path) or DEFAULT_LANGUAGE
    if (path := train_path.with_name(LANGUAGE_FILE)).exists():
        language = Conventions.read(path).language
    if (path := train_path.with_name(TRUECASER_FILE)).exists():
        Truecaser(path)
        files[TRUECASER_FILE] = path.read_bytes()
    conventions = Conventions(language, lower_case_margin > 0, learn_rules(chunk_counts))
    return files | {CONVENTIONS_FILE: conventions.serialise()}


def _find_first_word(words: Sequence[str]) -> int | None:
    return next((index for index, word in enumerate(words) if any(map(str.isalnum, word))), None)
