"""Reconstruction log-likelihood, KL divergence, bounds on log p(sentence) and active units for given sentences."""

import math
from dataclasses import dataclass

import numpy as np

from ctc_tree.data import iterate_batches
from ctc_tree.model import Autoencoder
from lmcore.arrays import Floats, log_sum_exp
from lmcore.data.corpus import Corpus
from lmcore.engine import constant, value
from lmcore.randomness import create_rng
from lmcore.runtime.progress import Progress

# A latent unit is active if the variance of its posterior mean over sentences exceeds this (Burda et al. 2016).
ACTIVE_UNIT_THRESHOLD = 0.01


@dataclass
class CorpusScores:
    """The result of `score_corpus`. The arrays have shape [sentences].

    Attributes:
        reconstruction: log p(sentence | z), averaged over the posterior samples.
        kl: The KL divergence from the posterior to the prior; 0 unless the posterior is Gaussian.
        bound: The importance-weighted lower bound on log p(sentence); 0 unless the posterior is Gaussian.
        active_units: The number of active latent units.
        critic_gap: The critic's mean score of prior samples minus that of the latents; None without a critic.
    """

    reconstruction: Floats
    kl: Floats
    bound: Floats
    active_units: int = 0
    critic_gap: float | None = None


def score_corpus(model: Autoencoder, corpus: Corpus, seed: int, sample_count: int = 1) -> CorpusScores:
    """Score each sentence of `corpus`, using `sample_count` samples if the posterior is Gaussian.

    Every sentence must fit the decoder. A sentence's noise depends only on its words and `seed`, so its scores are
    independent of the other sentences.
    """
    scores, means, latents = CorpusScores(*np.zeros((3, len(corpus)))), [], []
    with Progress("scoring", len(corpus), "sentences") as progress:
        for indices, batch in iterate_batches(corpus):
            rngs = _create_rngs(batch, seed)
            model.parameters.new_graph()
            encoding = model.encode_batch(batch, _sample_noise(model, batch, rngs))
            latents.append(value(encoding.latents))
            mean = value(encoding.mean)
            if encoding.log_variance is None:
                # The covariance of two independent encodings excludes input noise, which must not count as activity.
                means.append([mean, value(model.encode_batch(batch, _sample_noise(model, batch, rngs)).mean)])
                slots = model.decode_latents(encoding.latents, batch)
                scores.reconstruction[indices] = model.compute_log_likelihoods(slots, batch)
            else:
                means.append([mean, mean])
                scores.kl[indices] = _sum_by_sentence(model, batch, value(encoding.compute_kl()))
                estimates = _estimate_bound(model, batch, mean, value(encoding.log_variance), rngs, sample_count)
                scores.reconstruction[indices], scores.bound[indices] = estimates
            progress.advance(len(indices))
    first, second = np.concatenate(means, axis=1, dtype=np.float64)
    scores.active_units = int(np.sum((first * second).mean(0) - first.mean(0) * second.mean(0) > ACTIVE_UNIT_THRESHOLD))
    if model.critic:
        rng, gap = create_rng(seed, "critic"), 0.0
        for batch_latents in latents:
            model.parameters.new_graph()
            prior_samples = rng.standard_normal(batch_latents.shape, np.float32)
            gap += float(value(model.critic(constant(prior_samples)) - model.critic(constant(batch_latents))).sum())
        scores.critic_gap = gap / len(first)
    return scores


def compute_latent_means(model: Autoencoder, batch: Corpus, seed: int) -> Floats:
    """Return each Gaussian posterior's mean, or else the encoder's output, shape [latents, latent]. Starts a graph."""
    model.parameters.new_graph()
    return value(model.encode_batch(batch, _sample_noise(model, batch, _create_rngs(batch, seed))).mean)


def _create_rngs(batch: Corpus, seed: int) -> list[np.random.Generator]:
    return [create_rng(seed, "posterior", *batch.get_words(index).tolist()) for index in range(len(batch))]


def _sample_noise(model: Autoencoder, batch: Corpus, rngs: list[np.random.Generator]) -> Floats:
    counts, width = model.compute_noise_shape(batch)
    return np.concatenate([rng.standard_normal((n, width), np.float32) for rng, n in zip(rngs, counts, strict=True)])


def _sum_by_sentence(model: Autoencoder, batch: Corpus, values: Floats) -> Floats:
    """Sum `values`, shape [latents, any width], to shape [sentences]."""
    counts = model.count_latents(batch)
    return np.add.reduceat(values.sum(1, dtype=np.float64), np.cumsum(counts) - counts)


def _estimate_bound(
    model: Autoencoder, batch: Corpus, mean: Floats, log_variance: Floats, rngs: list[np.random.Generator], count: int
) -> tuple[Floats, Floats]:
    """Return the mean of log p(x | z) and the log of the mean of p(x | z) p(z) / q(z | x), over `count` samples."""
    log_likelihoods, log_ratios = np.empty((2, count, len(batch)))
    for index in range(count):
        noise = _sample_noise(model, batch, rngs)
        latents = mean + np.exp(log_variance / 2) * noise
        model.parameters.new_graph()
        log_likelihoods[index] = model.compute_log_likelihoods(model.decode_latents(constant(latents), batch), batch)
        log_ratios[index] = _sum_by_sentence(model, batch, (noise**2 + log_variance - latents**2) / 2)
    return log_likelihoods.mean(0), log_sum_exp(log_likelihoods + log_ratios, axis=0) - math.log(count)
