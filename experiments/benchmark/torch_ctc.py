"""The tree VAE in PyTorch, with the full softmax and `ctc_loss`, as a speed reference."""

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pack_sequence

from ctc_tree.binary_tree import compute_infix_order
from ctc_tree.ctc import BLANK
from ctc_tree.layers import NEGATIVE_SLOPE, BatchNorm
from ctc_tree.learner import CTCLearner
from ctc_tree.message_passing import compute_position_features
from experiments.benchmark.torch_lm import Tensor, copy_lstm_layer
from lmcore.arrays import Ints
from lmcore.data.corpus import Corpus
from lmcore.data.vocabulary import EOS
from lmcore.randomness import create_rng


class TorchTreeVAE:
    """A single-threaded PyTorch copy of the model in `learner`, initialised with the same weights."""

    def __init__(self, learner: CTCLearner) -> None:
        torch.set_num_threads(1)
        self.learner, self.settings = learner, learner.settings
        arrays = {name: weight.value for name, weight in learner.parameters.weights.items()}
        self.weights = {
            name: torch.tensor(array, requires_grad=True)
            for name, array in arrays.items()
            if not name.startswith("encoder")
        }
        input_size, width = arrays["encoder.0.right.input.x"].shape
        self.encoder = torch.nn.LSTM(input_size, width, self.settings.encoder_layers, bidirectional=True)
        for layer in range(self.settings.encoder_layers):
            copy_lstm_layer(arrays, f"encoder.{layer}.right", self.encoder, f"l{layer}")
            copy_lstm_layer(arrays, f"encoder.{layer}.left", self.encoder, f"l{layer}_reverse")
        self.trainable = [*self.weights.values(), *(w for w in self.encoder.parameters() if w.requires_grad)]
        self.optimiser = torch.optim.Adam(self.trainable, self.settings.rate, fused=True)
        self.infix_order = torch.from_numpy(compute_infix_order(self.settings.depth))

    def train_batch(self, indices: Ints, step: int) -> float:
        """Apply one update for the training sentences at `indices`, and return their summed loss before it."""
        loss = self._compute_loss(self.learner.train.select_sentences(indices), step)
        (loss / self.settings.batch).backward()
        torch.nn.utils.clip_grad_norm_(self.trainable, self.settings.clip, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return float(loss.detach())

    def _compute_loss(self, batch: Corpus, step: int) -> Tensor:
        settings, embeddings = self.settings, self.weights["embeddings"]
        words, lengths = torch.from_numpy(batch.tokens[batch.tokens != EOS]).long(), (batch.sizes - 1).tolist()
        positions = torch.from_numpy(compute_position_features(batch))
        inputs = torch.cat([functional.embedding(words, embeddings), positions], 1)
        _, (final_states, _) = self.encoder(pack_sequence(inputs.split(lengths), enforce_sorted=False))
        encoded = torch.cat([final_states[-1], final_states[-2]], 1)
        mean, log_variance = (self._apply_linear(f"latent.{name}", encoded) for name in ("mean", "log_variance"))
        noise = create_rng(settings.seed, "noise", step).standard_normal(tuple(mean.shape), np.float32)
        slots = self._decode_latents(mean + torch.exp(log_variance / 2) * torch.from_numpy(noise))
        log_probs = functional.linear(slots, embeddings, self.weights["output.bias"]).log_softmax(1)
        log_probs = log_probs.view(settings.slot_count, len(batch), -1)
        slot_counts = [settings.slot_count] * len(batch)
        reconstruction = functional.ctc_loss(log_probs, words, slot_counts, lengths, BLANK, reduction="sum")
        kl = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        return reconstruction + settings.compute_penalty_weight(step, self.learner.step_count) * kl

    def _decode_latents(self, latents: Tensor) -> Tensor:
        """Return the slot vectors, shape [slots * sentences, wemb], in the slot-major order that `ctc_loss` expects."""
        levels = [self._apply_linear("decoder.root", latents)[None]]  # each has shape [nodes, sentences, width]
        for _ in range(self.settings.depth):
            parents = levels[-1].flatten(0, 1)
            hidden = self._apply_hidden_layer("decoder.mlp.1", self._apply_hidden_layer("decoder.mlp.0", parents))
            children = [
                (parents + self._apply_linear(f"decoder.{side}", hidden)).unflatten(0, (-1, len(latents)))
                for side in ("left", "right")
            ]
            levels.append(torch.stack(children, 1).flatten(0, 1))
        slots = torch.cat(levels).index_select(0, self.infix_order).flatten(0, 1)
        for block in (f"block.{index}" for index in range(self.settings.blocks)):
            gain, bias = self.weights[f"{block}.norm.gain"], self.weights[f"{block}.norm.bias"]
            slots = functional.batch_norm(slots, None, None, gain, bias, training=True, eps=BatchNorm.EPSILON)
            slots = slots + self._apply_linear(f"{block}.1", self._apply_hidden_layer(f"{block}.0", slots))
        return self._apply_linear("projection", slots)

    def _apply_linear(self, name: str, x: Tensor) -> Tensor:
        return torch.addmm(self.weights[f"{name}.bias"], x, self.weights[f"{name}.matrix"])

    def _apply_hidden_layer(self, name: str, x: Tensor) -> Tensor:
        return functional.leaky_relu(self._apply_linear(name, x), NEGATIVE_SLOPE, inplace=True)
