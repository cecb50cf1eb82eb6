"""The training step of a left-to-right model, and its validation."""

import math
from typing import override

import numpy as np

from lmcore.arrays import Ints
from lmcore.data.batching import build_training_batches
from lmcore.data.corpus import Corpus
from lmcore.engine import build_inner_product, value
from lmcore.lm.decoding import Cursor, score_corpus
from lmcore.lm.network import Network
from lmcore.lm.settings import WordSettings
from lmcore.nn.distributed import ProcessGroup
from lmcore.nn.dropout import Dropout
from lmcore.nn.optimisers import OPTIMISERS
from lmcore.nn.softmax import Proposal
from lmcore.randomness import create_rng
from lmcore.runtime.threads import run_in_background
from lmcore.training import Learner, Sums


def build_epoch_batches(settings: WordSettings, corpus: Corpus, epoch: int) -> list[Ints]:
    """Return the batches of sentence indices for `epoch`, which counts from 0."""
    rng = create_rng(settings.seed, "order", epoch)
    return build_training_batches(corpus.sizes, settings.batch, settings.similar_lengths, rng)


class WordLearner(Learner):
    """Trains `network` on `train` and validates it on `dev`, with the other MPI ranks of `group`."""

    score_name = "dev_perplexity"

    def __init__(
        self, network: Network, cursor_type: type[Cursor], train: Corpus, dev: Corpus, group: ProcessGroup | None = None
    ) -> None:
        self.network, self.cursor_type, self.train, self.dev = network, cursor_type, train, dev
        self.settings = settings = network.settings
        self.parameters, self.process_group = network.parameters, group or ProcessGroup()
        optimiser_type = OPTIMISERS[settings.optimiser]
        self.optimiser = optimiser_type(
            self.parameters, settings.clip, settings.weight_decay, dense=settings.dense_updates
        )
        self.optimisers = {"optimiser": self.optimiser}
        batch_count = math.ceil(len(train) / settings.batch)
        self.step_count = settings.epochs * batch_count
        self.mean_prediction_count = network.count_predictions(train.sizes) / batch_count
        counts = train.count_tokens(network.output.size)
        self.proposal = Proposal(counts, settings.sampled_softmax) if settings.sampled_softmax else None
        if settings.unigram_bias:
            network.output.bias.value[...] = np.log((counts + 1) / (counts + 1).sum())

    @override
    def build_batches(self, epoch: int) -> list[Ints]:
        return build_epoch_batches(self.settings, self.train, epoch)

    @override
    def train_batch(self, batch: Ints, step: int) -> Sums:
        settings, sizes, count_predictions = self.settings, self.train.sizes, self.network.count_predictions
        # With similar_lengths, dividing by a batch's own size would give short sentences more weight than long ones.
        scale = 1 / (self.mean_prediction_count if settings.similar_lengths else count_predictions(sizes[batch]))
        shard = self.process_group.shard_sentences(batch, sizes)
        loss = self.accumulate_gradient(shard, step, scale, bool(settings.dynet_autobatch)) if len(shard) else 0.0
        self.process_group.sum_gradients(self.parameters)
        self.optimiser.step(settings.compute_rate(step, self.step_count))
        return {"loss": loss, "tokens": int(sizes[shard].sum()), "predictions": count_predictions(sizes[shard])}

    def accumulate_gradient(self, indices: Ints, step: int, scale: float, by_sentence: bool = False) -> float:
        """Add the gradient of a batch's loss to the weights' gradients.

        Args:
            indices: The batch's sentences in `train`.
            step: The training step, which seeds dropout and the sampled softmax.
            scale: Multiplies the gradient.
            by_sentence: Build the graph with `forward_by_sentence` instead of `forward_batched`.

        Returns:
            The summed loss of words and actions, not multiplied by `scale`.
        """
        network, settings, batch = self.network, self.settings, self.train.select_sentences(indices)
        dropout = Dropout(settings.dropout, settings.seed, step, indices, batch.sizes)
        self.parameters.new_graph(products_in_numpy=not by_sentence)
        output = (network.forward_by_sentence if by_sentence else network.forward_batched)(batch, dropout)
        hidden = value(output.hidden)
        if self.proposal:
            negatives = self.proposal.sample_words(create_rng(settings.seed, "softmax", step))
            word_loss = network.output.compute_sampled_loss(hidden, batch.tokens, scale, *negatives)
        else:
            word_loss = network.output.compute_loss(hidden, batch.tokens, scale)

        objective = build_inner_product(output.hidden, word_loss.hidden_gradient)  # the softmax is outside the graph
        loss = word_loss.total
        if output.parser_loss is not None:
            objective = objective + output.parser_loss * scale
            loss += output.parser_loss.scalar_value()
        objective.forward()
        with run_in_background(word_loss.accumulate_weight_gradient):
            self.parameters.backward(objective)
        return loss

    @override
    def evaluate_dev_set(self) -> Sums:
        """Score this rank's shard. A TLM follows one sampled derivation, as in the thesis, which is inexpensive."""
        shard = self.process_group.shard_sentences(np.arange(len(self.dev)), self.dev.sizes)
        if not len(shard):
            return {}
        log_probs = score_corpus(self.network, self.cursor_type, self.dev.select_sentences(shard)).log_probs
        return {"log_prob": float(log_probs.sum()), "tokens": len(log_probs)}

    @override
    def compute_metrics(self, train: Sums, dev: Sums) -> dict[str, float]:
        with np.errstate(over="ignore"):
            perplexity = float(np.exp(-dev["log_prob"] / dev["tokens"]))
        return {"train_loss": train["loss"] / train["predictions"], "dev_perplexity": perplexity}
