"""The metrics that `evaluate` prints, computed from the scores of tokens."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lmcore.arrays import Bools, Floats, Ints
from lmcore.data.corpus import Corpus
from lmcore.data.vocabulary import EOS, UNK
from lmcore.syntax.trees import LONG_ARC_LENGTH

# Inclusive ranges of a word's head position minus its own position.
HEAD_DISTANCES = {
    "10+ left": (-np.inf, -10),
    "5-9 left": (-9, -5),
    "3-4 left": (-4, -3),
    "2 left": (-2, -2),
    "1 left": (-1, -1),
    "1 right": (1, 1),
    "2 right": (2, 2),
    "3-4 right": (3, 4),
    "5-9 right": (5, 9),
    "10+ right": (10, np.inf),
}


@dataclass
class Evaluation:
    """A model's scores on a corpus.

    Attributes:
        corpus: The sentences, with their reference heads if the input had any.
        log_probs: Arrays in the layout of `corpus.tokens`, by the suffix of their metrics, such as `_one_sample`.
        heads: The predicted heads, in the same layout and by suffix.
        method: The settings of the evaluation, which the summary repeats.
    """

    corpus: Corpus
    log_probs: dict[str, Floats]
    heads: dict[str, Ints] = field(default_factory=dict)
    method: dict[str, Any] = field(default_factory=dict)

    def sum_by_sentence(self) -> dict[str, Any]:
        """Return the columns of `--sentence-scores` by name, each of shape [sentences]."""
        corpus = self.corpus
        per_token: dict[str, Any] = {"tokens": np.ones_like(corpus.tokens), "unknown": corpus.tokens == UNK}
        per_token |= {f"log_prob{suffix}": scores for suffix, scores in self.log_probs.items()}
        if corpus.heads is not None:
            is_word = corpus.tokens != EOS
            per_token |= {
                f"attached{suffix}": (heads == corpus.heads) & is_word for suffix, heads in self.heads.items()
            }
        columns = {name: np.add.reduceat(values * 1, corpus.starts[:-1]) for name, values in per_token.items()}
        if corpus.heads is not None:
            columns["long"] = 1 * np.logical_or.reduceat(
                abs(corpus.head_offsets) >= LONG_ARC_LENGTH, corpus.starts[:-1]
            )
        return columns

    def summary(self) -> dict[str, Any]:
        """Return the metrics that `evaluate` prints. docs/files.md lists the keys."""
        columns = self.sum_by_sentence()
        summary = self._compute_metrics(columns, np.ones(len(self.corpus), bool)) | self.method
        if "long" in columns:
            summary["long"] = self._compute_metrics(columns, columns["long"] == 1)
            summary["short"] = self._compute_metrics(columns, columns["long"] == 0)
            summary["by_head_distance"] = self._sum_by_head_distance()
        return summary

    def _compute_metrics(self, columns: dict[str, Any], mask: Bools) -> dict[str, Any]:
        totals = {name: values[mask].sum().item() for name, values in columns.items()}
        sentences, tokens = int(mask.sum()), totals["tokens"]
        metrics = {"sentences": sentences, "tokens": tokens, "unknown": totals["unknown"]}
        if not sentences:
            return metrics
        metrics["unknown_percent"] = 100 * totals["unknown"] / tokens
        for suffix in self.log_probs:
            metrics[f"log_prob{suffix}"] = totals[f"log_prob{suffix}"]
            metrics[f"perplexity{suffix}"] = math.exp(-totals[f"log_prob{suffix}"] / tokens)
        for suffix in self.heads if "long" in columns else ():
            eos_count = sentences if suffix == "_thesis" else 0  # the thesis counts <EOS> as correct
            metrics[f"uas{suffix}"] = 100 * (totals[f"attached{suffix}"] + eos_count) / (tokens - sentences + eos_count)
        return metrics

    def _sum_by_head_distance(self) -> dict[str, dict[str, float]]:
        offsets = self.corpus.head_offsets
        groups = {name: (low <= offsets) & (offsets <= high) for name, (low, high) in HEAD_DISTANCES.items()}
        return {
            name: {"tokens": int(mask.sum()), "log_prob": float(self.log_probs[""][mask].sum())}
            for name, mask in groups.items()
        }
