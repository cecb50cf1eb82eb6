"""A character n-gram model of the spelling of unknown words."""

import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from lmcore.data.vocabulary import UNKNOWN_SPELLINGS
from lmcore.errors import UserError
from lmcore.runtime.files import read_json

SPELLING_FILE = "spelling.json"
ORDER = 4
MIN_WORD_COUNT, MAX_WORD_COUNT = 5_000, 50_000  # of the word types that the model is fitted to
BOUNDARY = "\n"  # pads the start of a word and marks its end; no word contains it
ALPHABET_SIZE = sys.maxunicode + 1


class SpellingModel:
    """p(word | `<UNK>`), which sums to 1 over the non-empty strings outside the vocabulary.

    Witten-Bell interpolation ends in a uniform distribution over Unicode, so every word has a finite cost.

    Args:
        counts: For each context of fewer than `ORDER` characters, the count of each next character.
        excluded_mass: The n-gram model's total probability of the strings that are not unknown words.
    """

    def __init__(self, counts: dict[str, dict[str, int]], excluded_mass: float = 0.0) -> None:
        self._counts, self._excluded_mass = counts, excluded_mass
        self._totals = {context: sum(successors.values()) for context, successors in counts.items()}
        self.compute_probability = cache(self._interpolate)

    @classmethod
    def fit(cls, vocabulary_words: Sequence[str], unknown_words: Iterable[str] = ()) -> SpellingModel:
        """Fit a model to word types.

        Args:
            vocabulary_words: Most frequent first. The rarer half supplements `unknown_words` up to `MIN_WORD_COUNT`.
            unknown_words: The words of the training corpus that are outside the vocabulary.
        """
        words = sorted(set(unknown_words).difference(UNKNOWN_SPELLINGS))
        words = words[:: len(words) // MAX_WORD_COUNT + 1]
        supplement_count = min(MIN_WORD_COUNT - len(words), math.ceil(len(vocabulary_words) / 2))
        words += vocabulary_words[len(vocabulary_words) - supplement_count :]
        counts: dict[str, dict[str, int]] = defaultdict(dict)
        for ngram, count in Counter(ngram for word in words for ngram in _iterate_ngrams(word)).items():
            for start in range(ORDER):
                successors = counts[ngram[start:-1]]
                successors[ngram[-1]] = successors.get(ngram[-1], 0) + count
        model = cls(dict(counts))
        model._excluded_mass = math.fsum(
            math.prod(map(model.compute_probability, _iterate_ngrams(word)))
            for word in {"", *vocabulary_words, *UNKNOWN_SPELLINGS}
        )
        return model

    @classmethod
    def load(cls, run_directory: Path, vocabulary_words: Sequence[str]) -> SpellingModel:
        """Read the model of a run. If the run has none, fit one to the rarest of `vocabulary_words`."""
        if not (path := run_directory / SPELLING_FILE).exists():
            return cls.fit(vocabulary_words)
        match read_json(path):
            case {"counts": dict(counts), "excluded_mass": float(excluded_mass)}:
                return cls(counts, excluded_mass)
        raise UserError(f"{path}: corrupt: expected the keys counts and excluded_mass; restore the file")

    def serialise(self) -> bytes:
        """Return the contents of `SPELLING_FILE`."""
        content = {"excluded_mass": self._excluded_mass, "counts": self._counts}
        return (json.dumps(content, ensure_ascii=False, separators=(",", ":")) + "\n").encode()

    def compute_bits(self, word: str) -> float:
        """Return -log2 p(`word` | `<UNK>`) for an unknown word. A literal `<unk>` has no spelling, and costs 0."""
        if word in UNKNOWN_SPELLINGS:
            return 0.0
        log_prob = sum(map(math.log2, map(self.compute_probability, _iterate_ngrams(word))))
        return math.log2(1 - self._excluded_mass) - log_prob

    def _interpolate(self, ngram: str) -> float:
        """Return the probability of the last character of `ngram`, given its other characters."""
        context = ngram[:-1]
        backoff = self.compute_probability(ngram[1:]) if context else 1 / ALPHABET_SIZE
        if not (successors := self._counts.get(context)):
            return backoff
        return (successors.get(ngram[-1], 0) + len(successors) * backoff) / (self._totals[context] + len(successors))


def _iterate_ngrams(word: str) -> Iterator[str]:
    padded = BOUNDARY * (ORDER - 1) + word + BOUNDARY
    return (padded[start : start + ORDER] for start in range(len(word) + 1))
