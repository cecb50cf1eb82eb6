"""Minimal pairs: how often a model prefers the acceptable sentence."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Protocol

from lmcore.data.pairs import Pair as Pair
from lmcore.data.pairs import read_pairs as read_pairs
from lmcore.data.reader import check_raw_sentence_length, check_sentence_length, split_words
from lmcore.data.vocabulary import UNK, Vocabulary
from lmcore.errors import UserError

# For each script that is written without spaces, by the first word of its characters' Unicode names: a length that
# words do not reach. Han characters and hiragana count together, as they alternate in Japanese.
_PHRASE_LENGTHS = {"CJK": 8, "HIRAGANA": 8} | dict.fromkeys(("KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"), 24)
_PHRASE_LENGTHS["TIBETAN"] = 24
_MIN_UNSPACED_SENTENCE_LENGTH = 3
_Z_95 = NormalDist().inv_cdf(0.975)


class PairScorer(Protocol):
    """The part of `LanguageModel` that minimal pairs need."""

    vocabulary: Vocabulary

    def prepare(self, text: str, language: Any) -> list[str]:
        """Return the tokens of the untokenised sentence `text`."""

    def score_ids(self, sentences: list[tuple[int, ...]], /) -> list[float]:
        """Return the natural log probability of each sentence of token ids."""


@dataclass(frozen=True)
class PairScore:
    """A pair, and for each of its sentences the natural log probability and the counts of tokens, excluding `<EOS>`."""

    pair: Pair
    good_log_prob: float
    bad_log_prob: float
    good_token_count: int
    bad_token_count: int
    good_unknown_count: int
    bad_unknown_count: int

    @property
    def correct(self) -> bool:
        """Whether the acceptable sentence is strictly more probable."""
        return self.good_log_prob > self.bad_log_prob

    @property
    def tie(self) -> bool:
        """Whether both sentences are equally probable, as when they differ only in unknown words."""
        return self.good_log_prob == self.bad_log_prob


def score_pairs(
    model: PairScorer, pairs: Iterable[Pair | Sequence[str]], language: str | None = None
) -> list[PairScore]:
    """Score each of `pairs`.

    Args:
        model: A loaded baseline or TLM.
        pairs: `Pair` objects, or (acceptable, unacceptable) tuples of untokenised sentences.
        language: The language of the tokeniser; None is the run's own.

    Raises:
        TypeError: An element of `pairs` is not a pair.
        UserError: A sentence is empty, too long, or not segmented into words.
    """
    inputs = list(map(_convert_pair, pairs))
    encoded = [
        [_encode_sentence(model, text, language, pair.location or f"pair {number}") for text in (pair.good, pair.bad)]
        for number, pair in enumerate(inputs, 1)
    ]
    # Sentences with equal token ids are scored once, so that they tie exactly.
    distinct = sorted({ids for sentences in encoded for ids in sentences})
    scores = dict(zip(distinct, model.score_ids(distinct) if distinct else [], strict=True))
    return [
        PairScore(pair, scores[good], scores[bad], len(good), len(bad), good.count(UNK), bad.count(UNK))
        for pair, (good, bad) in zip(inputs, encoded, strict=True)
    ]


def summarise_pairs(scores: Sequence[PairScore]) -> dict[str, Any]:
    """Return the accuracy in percent, and its 95% interval: overall, by phenomenon and by paradigm. A tie is wrong."""
    if not scores:
        raise UserError("the pair count is 0; expected at least 1")
    phenomena, paradigms = defaultdict(list), defaultdict(list)
    for score in scores:
        phenomena[score.pair.phenomenon].append(score)
        paradigms[score.pair.paradigm].append(score)
    known = [score for score in scores if not _has_unknown(score)]
    return _compute_metrics(scores) | {
        "tie_credit": 0,
        "accuracy_without_unknown": _compute_metrics(known)["accuracy"] if known else None,
        "phenomena": {name: _compute_metrics(phenomena[name]) for name in sorted(phenomena)},
        "paradigms": {name: _compute_metrics(paradigms[name]) for name in sorted(paradigms)},
    }


def evaluate_pairs(
    model: PairScorer, pairs: Iterable[Pair | Sequence[str]], language: str | None = None
) -> dict[str, Any]:
    """Return what the `pairs` command prints. The arguments are those of `score_pairs`."""
    return summarise_pairs(score_pairs(model, pairs, language))


def compute_wilson_interval(success_count: int, trial_count: int) -> list[float]:
    """Return the bounds, in percent, of the 95% Wilson score interval of a proportion."""
    variance = success_count * (trial_count - success_count) / trial_count
    centre, radius = success_count + _Z_95**2 / 2, _Z_95 * math.sqrt(variance + _Z_95**2 / 4)
    return [round(100 * abs(centre + offset) / (trial_count + _Z_95**2), 6) for offset in (-radius, radius)]


def _convert_pair(pair: Pair | Sequence[str]) -> Pair:
    if isinstance(pair, Pair):
        return pair
    match pair:
        case [str(good), str(bad)]:
            return Pair(good, bad)
    raise TypeError(f"expected a Pair or an (acceptable, unacceptable) tuple of strings, not {pair!r:.60}")


def _encode_sentence(model: PairScorer, text: str, language: str | None, location: str) -> tuple[int, ...]:
    check_raw_sentence_length(text, location)
    if not text.isascii():
        _require_segmented(text, model.vocabulary, location)
    if not (words := model.prepare(text, language)):
        raise UserError(f"{location}: {text!r} has no words; expected a sentence")
    check_sentence_length(words, location)
    return tuple(model.vocabulary.encode(words))


def _require_segmented(text: str, vocabulary: Vocabulary, location: str) -> None:
    """Raise `UserError` if `text` has a phrase that is not in `vocabulary`, in a script without spaces."""
    chunks = split_words(text)
    for chunk in chunks:
        letters = [(letter, _PHRASE_LENGTHS.get(unicodedata.name(letter, "").partition(" ")[0])) for letter in chunk]
        phrase = "".join(letter for letter, length in letters if length)
        is_long = math.fsum(1 / length for _, length in letters if length) >= 1
        is_whole_sentence = len(chunks) == 1 and len(phrase) >= _MIN_UNSPACED_SENTENCE_LENGTH
        if (is_long or is_whole_sentence) and set(vocabulary.encode([chunk, phrase])) == {UNK}:
            advice = "separate them with spaces, as in the training corpus"
            raise UserError(f"{location}: {chunk[:40]!r} is not segmented into words; {advice}")


def _has_unknown(score: PairScore) -> bool:
    return bool(score.good_unknown_count or score.bad_unknown_count)


def _compute_metrics(scores: Sequence[PairScore]) -> dict[str, Any]:
    correct_count = sum(score.correct for score in scores)
    return {
        "pairs": len(scores),
        "accuracy": 100 * correct_count / len(scores),
        "accuracy_interval": compute_wilson_interval(correct_count, len(scores)),
        "ties": sum(score.tie for score in scores),
        "unknown_percent": 100 * sum(map(_has_unknown, scores)) / len(scores),
    }
