"""The baseline and the TLM in optimised PyTorch, as a speed reference."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from lmcore.arrays import Floats, Ints
from lmcore.data.corpus import Corpus
from lmcore.lm.learner import WordLearner
from lmcore.nn.layers import LSTM, MASKED_LOGIT, Packing
from lmcore.randomness import create_rng
from tlm.model import MLP_LAYERS, TLMNetwork

type Tensor = Any
GATES = ("input", "forget", "candidate", "output")  # in PyTorch's order


class TorchLanguageModel:
    """A PyTorch copy of the network in `learner`, initialised with the same weights and using the same oracle."""

    def __init__(self, learner: WordLearner, thread_count: int = 1) -> None:
        torch.set_num_threads(thread_count)
        self.network, self.settings, self.proposal = learner.network, learner.settings, learner.proposal
        arrays = self.network.parameters.get_arrays()
        lstms = [module for module in vars(self.network).values() if isinstance(module, LSTM)]
        self.lstms = {lstm.name: _build_lstm(arrays, lstm.name, len(lstm.layers)) for lstm in lstms}
        self.weights = {
            name: torch.tensor(array.reshape(-1, 1) if name == "output.bias" else array, requires_grad=True)
            for name, array in arrays.items()
            if name.split(".")[0] not in self.lstms
        }
        self.output = self.weights["embeddings" if self.settings.tied else "output.matrix"]
        table_names = ["embeddings"] + ["output.matrix", "output.bias"] * bool(self.proposal)
        tables = [weight for name, weight in self.weights.items() if name in table_names]
        self.dense = [weight for name, weight in self.weights.items() if name not in table_names]
        self.dense += [weight for lstm in self.lstms.values() for weight in lstm.parameters() if weight.requires_grad]
        self.sparse = [] if self.settings.dense_updates else tables
        if not self.sparse:
            self.dense += tables
            for table in tables:
                table.grad = torch.zeros_like(table)  # persistent, so that sparse gradients accumulate in place
        self.optimisers = [torch.optim.Adam(self.dense, self.settings.rate, fused=True)]
        self.optimisers += [torch.optim.SparseAdam(self.sparse, self.settings.rate)] if self.sparse else []

    def train_batch(self, batch: Corpus, step: int) -> None:
        """Apply one Adam update with gradient clipping. `step` seeds the sampled softmax."""
        (self.compute_loss(batch, step) / self.network.count_predictions(batch.sizes)).backward()
        for weight in self.sparse:
            weight.grad = weight.grad.coalesce()
        gradients = [weight.grad for weight in self.dense] + [weight.grad._values() for weight in self.sparse]
        norm = sum(float(gradient.ravel() @ gradient.ravel()) for gradient in gradients) ** 0.5
        if norm > self.settings.clip:
            torch._foreach_mul_(gradients, self.settings.clip / norm)
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad(set_to_none=bool(self.sparse))

    def compute_loss(self, batch: Corpus, step: int) -> Tensor:
        """Return the summed word loss of `batch`, plus the action loss for a TLM. `step` seeds the sampled softmax."""
        network, targets = self.network, torch.from_numpy(batch.tokens).long()
        input_ids = np.where(batch.positions == 0, network.start_id, np.roll(batch.tokens, 1))
        embeddings = functional.embedding(torch.from_numpy(input_ids), self.weights["embeddings"], sparse=True)
        vectors = self._run_lstm(network.encoder.name, embeddings, batch)
        if not isinstance(network, TLMNetwork):
            return self._compute_word_loss(vectors, targets, step)
        generator_rows, parser_rows, depths, actions = network.follow_oracle(batch)
        items, is_recurrent = _gather_rows(vectors, generator_rows), "generator" in self.lstms
        hidden = self._run_lstm("generator", items, batch) if is_recurrent else self._apply_mlp("generator", items)
        if network.settings.residual:
            hidden = hidden + items[:, : network.settings.wemb]
        logits = self._apply_linear("parser.output", self._apply_mlp("parser", _gather_rows(vectors, parser_rows)))
        logits = logits + torch.from_numpy(MASKED_LOGIT * (depths[:, None] < np.arange(3)))
        action_loss = functional.cross_entropy(logits, torch.tensor(actions, dtype=torch.long), reduction="sum")
        return self._compute_word_loss(hidden, targets, step) + action_loss

    def _run_lstm(self, name: str, inputs: Tensor, batch: Corpus) -> Tensor:
        if self.settings.similar_lengths:  # little padding is needed, and only padded batches use the fused kernel
            rows = batch.starts[:-1] + np.minimum(np.arange(batch.sizes.max())[:, None], batch.sizes - 1)
            padded = self.lstms[name](_gather_rows(inputs, rows.ravel()).view(*rows.shape, -1))[0].flatten(0, 1)
            return _gather_rows(padded, batch.positions * len(batch) + np.repeat(np.arange(len(batch)), batch.sizes))
        packing = Packing(batch.sizes)
        batch_sizes = torch.tensor(list(map(len, packing.step_rows)))
        packed = PackedSequence(_gather_rows(inputs, np.concatenate(packing.step_rows)), batch_sizes)
        return _gather_rows(self.lstms[name](packed)[0].data, packing.inverse_permutation)

    def _apply_linear(self, name: str, x: Tensor) -> Tensor:
        return torch.addmm(self.weights[f"{name}.bias"], x, self.weights[f"{name}.matrix"])

    def _apply_mlp(self, name: str, x: Tensor) -> Tensor:
        for layer in range(MLP_LAYERS):
            x = torch.tanh(self._apply_linear(f"{name}.{layer}", x))
        return x

    def _compute_word_loss(self, hidden: Tensor, targets: Tensor, step: int) -> Tensor:
        bias = self.weights["output.bias"]
        if not self.proposal:
            logits = functional.linear(hidden, self.output, bias.view(-1))
            return functional.cross_entropy(logits, targets, reduction="sum")
        rng = create_rng(self.settings.seed, "softmax", step)
        samples, log_weights = map(torch.from_numpy, self.proposal.sample_words(rng))
        ids, sizes = torch.cat([targets, samples]), [len(targets), len(samples)]
        target_rows, sample_rows = functional.embedding(ids, self.output, sparse=True).split(sizes)
        target_bias, sample_bias = functional.embedding(ids, bias, sparse=True).view(-1).split(sizes)
        target_logits = (hidden * target_rows).sum(1) + target_bias
        logits = functional.linear(hidden, sample_rows, sample_bias + log_weights)
        logits = torch.cat([target_logits[:, None], logits.masked_fill_(targets[:, None] == samples, -torch.inf)], 1)
        return functional.cross_entropy(logits, torch.zeros_like(targets), reduction="sum")


def copy_lstm_layer(arrays: Mapping[str, Floats], prefix: str, lstm: Any, suffix: str) -> None:
    """Copy the DyNet LSTM layer named `prefix` in `arrays` to the parameters of `lstm` whose names end in `suffix`.

    PyTorch's second bias vector has no counterpart, so it is fixed at zero.
    """
    for torch_name, dynet_name in ("weight_ih", "x"), ("weight_hh", "h"), ("bias_ih", "bias"):
        stacked = np.concatenate([arrays[f"{prefix}.{gate}.{dynet_name}"].T for gate in GATES])
        getattr(lstm, f"{torch_name}_{suffix}").data.copy_(torch.from_numpy(stacked))
    getattr(lstm, f"bias_hh_{suffix}").requires_grad_(False).zero_()


def _build_lstm(arrays: Mapping[str, Floats], name: str, layer_count: int) -> Any:
    lstm = torch.nn.LSTM(*arrays[f"{name}.0.input.x"].shape, layer_count)
    for layer in range(layer_count):
        copy_lstm_layer(arrays, f"{name}.{layer}", lstm, f"l{layer}")
    return lstm


def _gather_rows(vectors: Tensor, rows: Ints) -> Tensor:
    width = vectors.shape[1] * math.prod(rows.shape[1:])
    return vectors.index_select(0, torch.from_numpy(rows.ravel())).view(len(rows), width)
