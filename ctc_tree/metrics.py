"""The metrics that `ctc_tree.evaluate` prints. docs/ctc_tree.md defines them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ctc_tree import DEFAULT_SAMPLE_COUNT
from ctc_tree.binary_tree import infer_heads
from ctc_tree.data import compute_fit_mask, describe_limits
from ctc_tree.interface import CTCModel
from ctc_tree.likelihood import score_corpus
from lmcore.arrays import Floats, Ints
from lmcore.data.reader import Sentence, Text
from lmcore.errors import UserError
from lmcore.randomness import create_rng
from lmcore.syntax.trees import build_chain_tree

SHORT_LENGTH = 10  # reconstruction accuracy is also reported for sentences of at most this many words
RANDOM_TREES_PER_SENTENCE = 5


def evaluate_model(
    model: CTCModel, sentences: Iterable[Text], sample_count: int = DEFAULT_SAMPLE_COUNT, max_words: int | None = None
) -> dict[str, Any]:
    """Compute all metrics over the sentences that fit the decoder and `max_words`.

    Args:
        model: The trained model.
        sentences: The evaluation data. Attachment scores are included if it has heads and the decoder is a tree.
        sample_count: Posterior samples per sentence.
        max_words: The maximum sentence length. 0 disables the limit, and None uses the training limit.

    Returns:
        The JSON object that `ctc_tree.evaluate` prints.

    Raises:
        UserError: If no sentence fits.
    """
    settings, inputs = model.settings, list(model.convert_input(sentences))
    max_words = settings.max_words if max_words is None else max_words
    kept = [inputs[i] for i in np.flatnonzero(compute_fit_mask(model.build_corpus(inputs), settings, max_words))]
    if not kept:
        raise UserError(f"no sentence fits {describe_limits(settings, max_words)}")
    corpus = model.build_corpus(kept)
    scores, token_count = score_corpus(model.network, corpus, model.seed, sample_count), len(corpus.tokens)

    def compute_perplexity(log_probs: Floats) -> float | None:
        """Return the perplexity, or None if it would overflow a float, as the bounds of an AAE can."""
        return float(np.exp(nats)) if (nats := -log_probs.sum() / token_count) < 700 else None

    metrics: dict[str, Any] = {**corpus.totals}
    metrics |= {"unknown_percent": 100 * corpus.unknown_count / token_count, "too_long": len(inputs) - len(kept)}
    metrics |= dict.fromkeys(("log_prob", "perplexity", "log_prob_elbo", "perplexity_elbo", "kl"))
    suffix = "_given_tree" if settings.is_supervised else ""  # p(words | tree) is not comparable with p(words)
    if settings.is_gaussian:
        for name, bound in (suffix, scores.bound), (f"_elbo{suffix}", scores.reconstruction - scores.kl):
            metrics |= {f"log_prob{name}": float(bound.sum()), f"perplexity{name}": compute_perplexity(bound)}
        metrics["kl"] = float(scores.kl.mean())
    metrics |= {"active_units": scores.active_units, "latent": settings.latent, "critic_gap": scores.critic_gap}
    metrics["reconstruction"] = {"loss": -float(scores.reconstruction.mean())} | _score_reconstructions(model, kept)
    if settings.decoder == "tree" and kept[0].heads is not None:
        metrics |= _score_attachments(model, kept)
    metrics |= {"max_words": max_words, "samples": sample_count if settings.is_gaussian else None, "seed": model.seed}
    return metrics | model.describe_scored_data(corpus)


def count_recovered_words(original: Sequence[object], reconstruction: Sequence[object]) -> int:
    """Return the length of `original` minus the edit distance, at least 0. Insertions therefore count as errors."""
    from nltk import edit_distance  # imported lazily, because importing NLTK is slow

    return max(0, len(original) - edit_distance(original, reconstruction))


def _score_reconstructions(model: CTCModel, sentences: list[Sentence]) -> dict[str, Any]:
    """Return the word accuracy and the exact-match rate, for all sentences and for the short ones."""
    rows = []
    for sentence, output in zip(sentences, model.reconstruct(sentences), strict=True):
        assert output is not None
        original, reconstruction = model.vocabulary.encode(sentence.words), model.vocabulary.encode(output.words)
        rows.append((len(original), count_recovered_words(original, reconstruction), original == reconstruction))
    table = np.array(rows)

    def summarise_rows(counts: Ints) -> dict[str, Any]:
        word_count, recovered_count, exact_count = counts.sum(0).tolist()
        percents = (100 * recovered_count / word_count, 100 * exact_count / len(counts)) if word_count else (None, None)
        return dict(zip(("sentences", "words_percent", "exact_percent"), (len(counts), *percents), strict=True))

    return summarise_rows(table) | {f"up_to_{SHORT_LENGTH}_words": summarise_rows(table[table[:, 0] <= SHORT_LENGTH])}


def _score_attachments(model: CTCModel, sentences: list[Sentence]) -> dict[str, float]:
    """Return the UAS of the inferred trees and of three baselines: both chains, and words aligned to random nodes."""
    rng, slot_count = create_rng(model.seed, "random trees"), model.settings.slot_count
    correct_counts = dict.fromkeys(("uas", "uas_next_word", "uas_previous_word", "uas_random"), 0.0)
    for sentence, output in zip(sentences, model.parse(sentences), strict=True):
        assert output is not None
        length = len(sentence.words)
        word_masks = [rng.permutation(slot_count) < length for _ in range(RANDOM_TREES_PER_SENTENCE)]
        random_trees = [infer_heads((np.cumsum(mask) * mask).tolist()) for mask in word_masks]
        predictions = output.heads, build_chain_tree(length), list(range(length)), random_trees
        for name, heads in zip(correct_counts, predictions, strict=True):
            correct_counts[name] += length * float(np.mean(np.array(heads) == sentence.heads))
    word_count = sum(len(sentence.words) for sentence in sentences)
    return {name: 100 * count / word_count for name, count in correct_counts.items()}
