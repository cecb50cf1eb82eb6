"""The bigram language model that reverse perplexity trains on generated sentences."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from lmcore.data.vocabulary import EOS

DISCOUNT = 0.75


def _count_bigrams(sentences: Iterable[Sequence[int]]) -> Counter[tuple[int, int]]:
    return Counter(bigram for words in sentences for bigram in pairwise([EOS, *words, EOS]))


class BigramModel:
    """An interpolated Kneser-Ney bigram model over a closed vocabulary.

    Args:
        sentences: Training sentences, as token ids without `<EOS>`.
        vocabulary_size: Number of token ids. It is not derived from `sentences`, because the vocabulary of
            repetitive samples would make most real words unknown, and therefore easy to predict.
    """

    def __init__(self, sentences: Iterable[Sequence[int]], vocabulary_size: int) -> None:
        self.counts, self.vocabulary_size = _count_bigrams(sentences), vocabulary_size
        self.successor_types = Counter(context for context, _ in self.counts)
        self.predecessor_types = Counter(word for _, word in self.counts)
        self.context_counts = Counter(context for context, _ in self.counts.elements())

    def compute_probability(self, context: int, word: int) -> float:
        """Return p(word | context), where `context` is the previous token id, or `EOS` at the start of a sentence."""
        uniform = DISCOUNT * len(self.predecessor_types) / self.vocabulary_size
        continuation = (max(self.predecessor_types[word] - DISCOUNT, 0) + uniform) / len(self.counts)
        if not self.context_counts[context]:
            return continuation
        discounted = max(self.counts[context, word] - DISCOUNT, 0)
        return (discounted + DISCOUNT * self.successor_types[context] * continuation) / self.context_counts[context]

    def compute_perplexity(self, sentences: Iterable[Sequence[int]]) -> float:
        """Return the perplexity on `sentences` of token ids, counting one `<EOS>` per sentence."""
        counts = _count_bigrams(sentences)
        log_prob = sum(count * math.log(self.compute_probability(*bigram)) for bigram, count in counts.items())
        return math.exp(-log_prob / counts.total())
