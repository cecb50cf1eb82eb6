"""The CTC mixture model (the paper's section 3.3 and Figure 5).

The decoder expands a latent vector z into a fixed number of output slots, and each slot independently emits a word or
a blank. Merging repeats and removing blanks gives the sentence. The encoder infers z from a sentence.

With given dependency trees (`--decoder dependency`), each word has its own latent vector and each node emits exactly
one word, so CTC is not used.
"""

from dataclasses import dataclass

import numpy as np

from ctc_tree.binary_tree import compute_infix_order
from ctc_tree.critic import Critic
from ctc_tree.ctc import BLANK, Lattice
from ctc_tree.emission import BackwardFunction, Emission
from ctc_tree.layers import OutputBlock, leaky_relu
from ctc_tree.message_passing import POSITION_FEATURE_COUNT, MessagePassing, compute_position_features
from ctc_tree.settings import CTCSettings
from lmcore.arrays import Floats, Ints
from lmcore.data.corpus import Corpus
from lmcore.data.vocabulary import EOS
from lmcore.engine import Expression, build_inner_product, constant, dy, gather_rows, value
from lmcore.nn.layers import MLP, BiLSTM, Linear
from lmcore.nn.parameters import Parameters

MODEL_NAME = "ctc_tree"


class SentenceEncoder:
    """A BiLSTM over the word vectors and their position features."""

    def __init__(self, parameters: Parameters, input_size: int, width: int, layer_count: int) -> None:
        self.lstm = BiLSTM(parameters, "encoder", input_size + POSITION_FEATURE_COUNT, width, layer_count)
        self.width = width

    def __call__(self, words: Expression, batch: Corpus) -> Expression:
        """Map one vector per word to the final states of both directions: a `2 * width` vector per sentence."""
        lengths = batch.sizes - 1
        states = self.lstm.transduce(dy.concatenate([words, constant(compute_position_features(batch))]), lengths)
        ends = np.cumsum(lengths)
        # Concatenate the (forward, backward) states of the first and last words; the middle two are the final states.
        boundary_states = gather_rows(states, np.column_stack([ends - lengths, ends - 1]))
        return dy.pick_range(boundary_states, self.width, 3 * self.width)


class TreeDecoder:
    """A complete binary tree in which each child is its parent plus a residual from one shared MLP."""

    def __init__(self, parameters: Parameters, latent_size: int, width: int, depth: int) -> None:
        self.root = Linear(parameters, "decoder.root", latent_size, width)
        self.mlp = MLP(parameters, "decoder.mlp", width, width, 2, leaky_relu)
        self.left, self.right = (Linear(parameters, f"decoder.{side}", width, width) for side in ("left", "right"))
        self.depth = depth

    def __call__(self, latents: Expression) -> Expression:
        """Return a `width` vector for every node, ordered by sentence and then in infix order."""
        batch_size = latents.dim()[1]
        levels = [self.root(latents)]
        rows = [np.arange(batch_size)[:, None]]  # per level, [sentences, nodes]: indices into the concatenated levels
        for level in range(self.depth):
            parents = levels[-1]
            hidden = self.mlp(parents)
            levels.append(dy.concatenate_to_batch([parents + self.left(hidden), parents + self.right(hidden)]))
            parent_count = batch_size * 2**level
            rows.append(np.stack([rows[-1] + parent_count, rows[-1] + 2 * parent_count], 2).reshape(batch_size, -1))
        return gather_rows(dy.concatenate_to_batch(levels), np.hstack(rows)[:, compute_infix_order(self.depth)].ravel())


class FlatDecoder:
    """A BiLSTM whose input at each slot is the latent vector and the slot's position."""

    def __init__(self, parameters: Parameters, latent_size: int, width: int, layer_count: int, slot_count: int) -> None:
        self.lstm, self.slot_count = BiLSTM(parameters, "decoder", latent_size + 1, width, layer_count), slot_count
        self.output = Linear(parameters, "decoder.output", 2 * width, width)

    def __call__(self, latents: Expression) -> Expression:
        """Return a `width` vector for every slot, ordered by sentence and then by position."""
        batch_size, slot_count = latents.dim()[1], self.slot_count
        copies = gather_rows(latents, np.repeat(np.arange(batch_size), slot_count))
        positions = constant(np.tile(np.linspace(-1, 1, slot_count, dtype=np.float32), batch_size)[:, None])
        return self.output(self.lstm.transduce(dy.concatenate([copies, positions]), np.full(batch_size, slot_count)))


@dataclass
class Encoding:
    """The encoder's output, with one batch element per latent vector.

    Attributes:
        latents: A sample from the posterior.
        mean: The posterior mean. It equals `latents` unless the posterior is Gaussian.
        log_variance: The log variance of a Gaussian posterior, otherwise None.
    """

    latents: Expression
    mean: Expression
    log_variance: Expression | None = None

    def compute_kl(self) -> Expression:
        """Return the KL divergence from each Gaussian posterior to the standard normal prior."""
        assert self.log_variance is not None
        return dy.sum_elems(dy.square(self.mean) + dy.exp(self.log_variance) - self.log_variance - 1.0) * 0.5


class Autoencoder:
    """The encoder, decoder, emission layer and optional critic that `settings` select."""

    def __init__(self, settings: CTCSettings, vocabulary_size: int) -> None:
        self.settings, self.parameters = settings, Parameters(settings.seed)
        parameters, latent_size, width = self.parameters, settings.latent, settings.decoder_width
        direct_count = settings.direct_words if settings.emission == "factored" else vocabulary_size
        self.emission = Emission(parameters, vocabulary_size, settings.wemb, direct_count, settings.classes)

        self.encoder: SentenceEncoder | MessagePassing
        self.decoder: TreeDecoder | FlatDecoder | MessagePassing
        input_size = settings.wemb + (settings.noise if settings.objective == "aae-noise" else 0)
        if settings.is_supervised:
            self.encoder = MessagePassing(parameters, "encoder", input_size, settings.encoder_width, settings.rounds)
            self.decoder = MessagePassing(parameters, "decoder", latent_size, width, settings.rounds)
        else:
            self.encoder = SentenceEncoder(parameters, input_size, settings.encoder_width, settings.encoder_layers)
            self.decoder = (
                TreeDecoder(parameters, latent_size, width, settings.depth)
                if settings.decoder == "tree"
                else FlatDecoder(parameters, latent_size, width, settings.flat_layers, settings.slots)
            )
        shape = settings.encoder_width * (1 if settings.is_supervised else 2), latent_size
        self.mean = Linear(parameters, "latent.mean", *shape)
        self.log_variance = Linear(parameters, "latent.log_variance", *shape) if settings.is_gaussian else None
        self.blocks = [OutputBlock(parameters, f"block.{i}", width) for i in range(settings.blocks)]
        self.projection = Linear(parameters, "projection", width, settings.wemb)
        self.critic = Critic(parameters, settings) if settings.is_adversarial else None

    def initialise_output_bias(self, train: Corpus) -> None:
        """Set the output bias to the smoothed unigram distribution of `train`, counting each empty slot as a blank."""
        settings, counts = self.settings, train.count_tokens(self.emission.size).astype(np.float64)
        counts[BLANK] = 0 if settings.is_supervised else len(train) * settings.slot_count - counts.sum() + counts[EOS]
        probabilities = (1 - settings.smoothing) * counts / counts.sum() + settings.smoothing / len(counts)
        probabilities[BLANK] *= not settings.is_supervised
        self.emission.initialise_bias(probabilities)

    def count_latents(self, batch: Corpus) -> Ints:
        """Return the number of latent vectors of each sentence: one per word with given trees, otherwise one."""
        return batch.sizes - 1 if self.settings.is_supervised else np.ones_like(batch.sizes)

    def compute_noise_shape(self, batch: Corpus) -> tuple[Ints, int]:
        """Return the shape of the `noise` argument of `encode_batch` as (row count of each sentence, width)."""
        if self.settings.objective == "aae-noise":
            return batch.sizes - 1, self.settings.noise
        return self.count_latents(batch), self.settings.latent * self.settings.is_gaussian

    def encode_batch(self, batch: Corpus, noise: Floats) -> Encoding:
        """Encode `batch`, using standard normal `noise` of the shape that `compute_noise_shape` gives."""
        words = self.emission.embed_words(batch.tokens[batch.tokens != EOS], self.settings.class_input)
        if self.settings.objective == "aae-noise":
            words = dy.concatenate([words, constant(noise)])
        encoded = self.encoder(words, batch)
        mean = self.mean(encoded)
        if self.log_variance is None:
            return Encoding(mean, mean)
        log_variance = self.log_variance(encoded)
        return Encoding(mean + dy.cmult(dy.exp(log_variance * 0.5), constant(noise)), mean, log_variance)

    def decode_latents(self, latents: Expression, trees: Corpus | None = None, training: bool = False) -> Expression:
        """Compute the slot vectors, which are the inputs of the emission layer.

        Args:
            latents: A batch of latent vectors.
            trees: The dependency trees. Only `--decoder dependency` uses them, and it requires them.
            training: Whether batch normalisation uses the batch's statistics and updates its running statistics.

        Returns:
            A batch of `wemb` vectors, ordered by sentence and then by slot.
        """
        if isinstance(self.decoder, MessagePassing):
            assert trees is not None
            slots = self.decoder(latents, trees)
        else:
            slots = self.decoder(latents)
        for block in self.blocks:
            slots = block(slots, training)
        return self.projection(slots)

    def compute_log_likelihoods(self, slots: Expression, batch: Corpus) -> Floats:
        """Return log p(sentence | z), shape [sentences], given the `slots` that `decode_latents` computed from z."""
        if self.settings.is_supervised:
            log_probs = self._score_nodes(slots, batch)[0]
            return np.add.reduceat(log_probs.ravel(), batch.starts[:-1] - np.arange(len(batch)), dtype=np.float64)
        lattice, emissions, _ = self._build_lattice(slots, batch)
        return lattice.compute_log_probs(emissions)

    def compute_reconstruction_loss(self, slots: Expression, batch: Corpus, scale: float) -> tuple[float, Expression]:
        """Compute the negated sum of `compute_log_likelihoods`.

        The emission layer is outside the graph, so this call accumulates its gradient, multiplied by `scale`.

        Returns:
            The loss, and a surrogate expression whose gradient is that of the loss multiplied by `scale`.
        """
        if self.settings.is_supervised:
            log_probs, backward = self._score_nodes(slots, batch)
            occupancy = np.ones_like(log_probs)
        else:
            lattice, emissions, backward = self._build_lattice(slots, batch)
            log_probs, occupancy = lattice.run_forward_backward(emissions)
        return -float(log_probs.sum(dtype=np.float64)), build_inner_product(slots, backward(occupancy * -scale))

    def find_best_alignments(self, slots: Expression, batch: Corpus) -> Ints:
        """Return the Viterbi alignments, shape [sentences, slots]: 1-based word indices, or 0 for the blank."""
        lattice, emissions, _ = self._build_lattice(slots, batch)
        return lattice.find_best_alignments(emissions)

    def _build_lattice(self, slots: Expression, batch: Corpus) -> tuple[Lattice, Floats, BackwardFunction]:
        """Return the CTC lattice of `batch`, its emission log probabilities and their backward function."""
        lattice, vectors = Lattice(batch), value(slots).reshape(len(batch), -1, self.settings.wemb)
        return lattice, *self.emission.compute_log_probs(vectors, lattice.labels)

    def _score_nodes(self, slots: Expression, batch: Corpus) -> tuple[Floats, BackwardFunction]:
        """Return the log probability of each tree node's word, shape [words, 1, 1], and the backward function."""
        words = batch.tokens[batch.tokens != EOS, None]
        return self.emission.compute_log_probs(value(slots).reshape(len(words), 1, -1), words)
