"""The training step for each of the four objectives (the paper's section 2.4), and validation."""

import math
from typing import override

import numpy as np

from ctc_tree.critic import WEIGHT_PREFIX, Critic, CriticAdam
from ctc_tree.data import sample_spans
from ctc_tree.likelihood import score_corpus
from ctc_tree.model import Autoencoder, Encoding
from lmcore.arrays import Ints
from lmcore.data.batching import build_training_batches
from lmcore.data.corpus import Corpus
from lmcore.engine import dy, value
from lmcore.nn.optimisers import Adam
from lmcore.randomness import create_rng
from lmcore.settings import compute_rate_multiplier
from lmcore.training import Learner, Sums


class CTCLearner(Learner):
    """Trains an `Autoencoder`. Losses are in nats per sentence.

    Every sentence of `dev` must fit the decoder, and so must every sentence of `train` unless `--spans` is set.
    """

    score_name = "dev_loss"

    def __init__(self, model: Autoencoder, train: Corpus, dev: Corpus) -> None:
        self.model, self.train, self.dev = model, train, dev
        self.settings, self.parameters = settings, parameters = model.settings, model.parameters
        self.step_count = settings.epochs * math.ceil(len(train) / settings.batch)
        critic_weights = {name: weight for name, weight in parameters.weights.items() if name.startswith(WEIGHT_PREFIX)}
        other_weights = {name: weight for name, weight in parameters.weights.items() if name not in critic_weights}
        self.optimisers = {"optimiser": Adam(parameters, settings.clip, settings.weight_decay, other_weights)}
        if critic_weights:
            self.optimisers["critic_optimiser"] = CriticAdam(parameters, settings.clip, weights=critic_weights)
        model.initialise_output_bias(self._prepare_examples(train, 0))

    def _prepare_examples(self, sentences: Corpus, step: int) -> Corpus:
        """Return `sentences`, or with `--spans` a random span of each."""
        if not self.settings.spans:
            return sentences
        return sample_spans(sentences, self.settings, create_rng(self.settings.seed, "spans", step))

    @override
    def build_batches(self, epoch: int) -> list[Ints]:
        # Do not bucket by length: batch normalisation and the critic treat a batch as a sample of the whole corpus.
        rng = create_rng(self.settings.seed, "order", epoch)
        return build_training_batches(self.train.sizes, self.settings.batch, False, rng)

    @override
    def is_annealing_finished(self, step: int) -> bool:
        return self.settings.is_annealing_finished(step, self.step_count)

    @override
    def train_batch(self, batch: Ints, step: int) -> Sums:
        settings = self.settings
        multiplier = compute_rate_multiplier(step, self.step_count, settings.warmup, settings.decay)
        if self.model.critic:
            self._train_critic(self.model.critic, step, settings.critic_rate * multiplier)
        sums = self.accumulate_gradient(self._prepare_examples(self.train.select_sentences(batch), step), step)
        self.optimisers["optimiser"].step(settings.rate * multiplier)
        return sums

    def accumulate_gradient(self, batch: Corpus, step: int) -> Sums:
        """Add the gradient of the loss on `batch`, divided by `--batch`, to the encoder's and decoder's weights.

        `step` determines the noise and the penalty weight.

        Returns:
            Sums over the sentences of `batch`: `loss`, `reconstruction`, `penalty`, `weight`, `sentences`, `tokens`.
        """
        model, settings = self.model, self.settings
        weight, scale = settings.compute_penalty_weight(step, self.step_count), 1 / settings.batch
        self.parameters.new_graph(products_in_numpy=True)
        encoding = self._encode_batch(batch, create_rng(settings.seed, "noise", step))
        slots = model.decode_latents(encoding.latents, batch, training=True)
        reconstruction, objective = model.compute_reconstruction_loss(slots, batch, scale)
        penalty = 0.0
        if settings.has_prior:
            penalties = model.critic.compute_penalty(encoding.latents) if model.critic else encoding.compute_kl()
            penalty = (total := dy.sum_batches(penalties)).scalar_value()
            objective = objective + total * (weight * scale)
        objective.forward()
        self.parameters.backward(objective)
        sums = {"loss": reconstruction + weight * penalty, "reconstruction": reconstruction, "penalty": penalty}
        return sums | {"weight": weight * len(batch), "sentences": len(batch), "tokens": len(batch.tokens)}

    def _train_critic(self, critic: Critic, step: int, rate: float) -> None:
        """Update the critic `--critic-steps` times, each time on a new random batch."""
        settings, rng = self.settings, create_rng(self.settings.seed, "critic", step)
        batches = rng.integers(len(self.train), size=(settings.critic_steps, settings.batch))
        latents = []
        # The encoder is constant during these updates, so encode all batches in one call. Message passing is the
        # exception, because its cost is quadratic in the number of words.
        for indices in batches if settings.is_supervised else [batches.ravel()]:
            self.parameters.new_graph()
            latents.append(value(self._encode_batch(self.train.select_sentences(indices), rng).latents))
        for batch_latents in np.array_split(np.concatenate(latents), settings.critic_steps):
            critic.update_singular_vectors()
            self.parameters.new_graph()
            loss = critic.compute_loss(rng.standard_normal(batch_latents.shape, np.float32), batch_latents)
            loss.forward()
            self.parameters.backward(loss)
            self.optimisers["critic_optimiser"].step(rate)
        critic.update_singular_vectors()

    def _encode_batch(self, batch: Corpus, rng: np.random.Generator) -> Encoding:
        row_counts, width = self.model.compute_noise_shape(batch)
        return self.model.encode_batch(batch, rng.standard_normal((row_counts.sum(), width), np.float32))

    @override
    def evaluate_dev_set(self) -> Sums:
        scores = score_corpus(self.model, self.dev, self.settings.seed)
        metrics = {"dev_reconstruction": -float(scores.reconstruction.mean())}
        if self.settings.is_gaussian:
            metrics["dev_kl"] = float(scores.kl.mean())
        if scores.critic_gap is not None:
            metrics["dev_critic_gap"] = scores.critic_gap
        return metrics | {"active_units": scores.active_units}

    @override
    def compute_metrics(self, train: Sums, dev: Sums) -> dict[str, float]:
        settings, sentence_count, penalty = self.settings, train["sentences"], 0.0
        metrics = {"train_reconstruction": train["reconstruction"] / sentence_count}
        if settings.is_adversarial:
            penalty = abs(dev["dev_critic_gap"]) * float(self.model.count_latents(self.dev).mean())
        elif settings.has_prior:
            metrics["train_kl"], penalty = train["penalty"] / sentence_count, dev["dev_kl"]
        if settings.has_prior:
            metrics["weight"] = train["weight"] / sentence_count
        return metrics | dev | {"dev_loss": dev["dev_reconstruction"] + settings.last_weight * penalty}
