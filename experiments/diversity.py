"""Diversity metrics of generated sentences. A judge model's perplexity alone rewards repetitive text."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

from experiments.bigram import BigramModel

NGRAM_ORDERS = (1, 2, 3, 4)
SMOOTHING_EPSILON = 0.1  # replaces a match count of 0: Chen and Cherry's smoothing method 1

type Sentences = Sequence[tuple[int, ...]]  # token ids, without <EOS>


def _count_ngrams(words: tuple[int, ...], order: int) -> Counter[tuple[int, ...]]:
    return Counter(words[start : start + order] for start in range(len(words) - order + 1))


def _compute_distinct_percent(sentences: Sentences, order: int) -> float | None:
    counts = Counter(ngram for words in sentences for ngram in _count_ngrams(words, order).elements())
    return 100 * len(counts) / counts.total() if counts else None


def compute_self_bleu(sentences: Sentences) -> float:
    """Return the mean BLEU-4, in percent, of each of two or more `sentences` with all the others as references."""
    matches = []  # clipped match counts, [order, sentence]
    for order in NGRAM_ORDERS:
        sentence_counts = [_count_ngrams(words, order) for words in sentences]
        # Each n-gram's two highest counts, ascending. Clipping to the lower one excludes the sentence's own count.
        top_two: dict[tuple[int, ...], list[int]] = {}
        for counts in sentence_counts:
            for ngram, count in counts.items():
                top_two[ngram] = sorted([*top_two.get(ngram, (0, 0)), count])[1:]
        matches.append([sum(min(n, top_two[ngram][0]) for ngram, n in counts.items()) for counts in sentence_counts])
    lengths = Counter(map(len, sentences))
    # The closest length of any other sentence, for the brevity penalty. A tie goes to the shorter one.
    reference_lengths = {
        length: min((abs(other - length), other) for other in lengths if lengths[other] > (other == length))[1]
        for length in lengths
    }

    def compute_bleu(length: int, *match_counts: int) -> float:
        if not match_counts[0]:
            return 0.0
        # A sentence has length - i n-grams of order i + 1.
        precisions = [(count or SMOOTHING_EPSILON) / max(1, length - i) for i, count in enumerate(match_counts)]
        return math.exp(min(0, 1 - reference_lengths[length] / length)) * statistics.geometric_mean(precisions)

    return 100 * statistics.fmean(map(compute_bleu, map(len, sentences), *matches, strict=True))


def compute_diversity_metrics(samples: Sentences, references: Sentences, vocabulary_size: int) -> dict[str, Any]:
    """Compute the diversity metrics that `experiments.judge` prints.

    Args:
        samples: Two or more generated sentences.
        references: Real sentences, on which a bigram model of `samples` is scored for the reverse perplexity.
        vocabulary_size: Number of token ids in the real corpus's vocabulary.

    Returns:
        The metrics by output key. `lengths[n]` is the number of samples with n words, and
        `distinct_ngrams_percent[n]` is None if no sample has an n-gram.
    """
    lengths = Counter(map(len, samples))
    return {
        "sentences": len(samples),
        "distinct_percent": 100 * len(set(samples)) / len(samples),
        "distinct_ngrams_percent": {order: _compute_distinct_percent(samples, order) for order in NGRAM_ORDERS},
        "self_bleu": compute_self_bleu(samples),
        "reverse_perplexity": BigramModel(samples, vocabulary_size).compute_perplexity(references),
        "lengths": [lengths[length] for length in range(max(lengths) + 1)],
    }
