"""Length limits, span sampling and evaluation batches for the CTC models."""

from collections.abc import Iterator

import numpy as np

from ctc_tree.ctc import count_required_slots
from ctc_tree.settings import CTCSettings
from lmcore.arrays import Bools, Ints
from lmcore.data.batching import build_scoring_batches
from lmcore.data.corpus import Corpus

MAX_BATCH_SENTENCES, MAX_BATCH_TOKENS = 32, 1024


def compute_fit_mask(corpus: Corpus, settings: CTCSettings, max_words: int = 0) -> Bools:
    """Return whether each sentence is non-empty, fits the decoder's slots and has at most `max_words` words.

    A sentence that does not fit the slots has probability zero. `max_words=0` disables the limit on words.
    """
    mask = corpus.sizes > 1
    if max_words:
        mask &= corpus.sizes - 1 <= max_words
    return mask if settings.is_supervised else mask & (count_required_slots(corpus) <= settings.slot_count)


def describe_limits(settings: CTCSettings, max_words: int = 0) -> str:
    """Return the limits that `compute_fit_mask` applies, as a noun phrase for messages."""
    limits = [] if settings.is_supervised else [f"the decoder's {settings.slot_count} slots"]
    return " and ".join(limits + [f"--max-words {max_words}"] * bool(max_words)) or "a tree of at least one word"


def sample_spans(batch: Corpus, settings: CTCSettings, rng: np.random.Generator) -> Corpus:
    """Sample one span of each sentence that fits the decoder: a uniform length, then a uniform start position."""
    word_counts, slot_count = batch.sizes - 1, settings.slot_count
    lengths = rng.integers(1, np.minimum(word_counts, min(settings.max_words or slot_count, slot_count)), endpoint=True)
    starts = batch.starts[:-1] + rng.integers(word_counts - lengths, endpoint=True)
    # Truncate a span in which the blanks between repeated words exceed the spare slots.
    lengths -= np.maximum(count_required_slots(_extract_spans(batch, starts, lengths)) - slot_count, 0)
    return _extract_spans(batch, starts, lengths)


def _extract_spans(batch: Corpus, starts: Ints, lengths: Ints) -> Corpus:
    return Corpus.from_ids(batch.tokens[start:][:size].tolist() for start, size in zip(starts, lengths, strict=True))


def iterate_batches(corpus: Corpus) -> Iterator[tuple[Ints, Corpus]]:
    """Yield batches of sentences of similar length as (indices into `corpus`, sentences)."""
    for indices in build_scoring_batches(corpus.sizes, MAX_BATCH_SENTENCES, MAX_BATCH_TOKENS):
        yield indices, corpus.select_sentences(indices)
