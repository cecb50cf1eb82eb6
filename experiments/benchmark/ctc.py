"""The tree VAE's training speed against PyTorch, with the Penn Treebank's vocabulary size and sentence lengths."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ctc_tree.data import compute_fit_mask
from ctc_tree.learner import CTCLearner
from ctc_tree.model import Autoencoder
from ctc_tree.settings import CTCSettings
from experiments.benchmark.suites import BenchmarkContext, read_recipe_settings
from experiments.benchmark.tables import Timings, format_comparison, format_median, format_speedup
from experiments.benchmark.timing import BenchmarkCase, TimedRound, compute_rates, run_benchmark
from experiments.benchmark.workloads import split_epoch
from lmcore.data.corpus import Corpus
from lmcore.data.vocabulary import UNK
from lmcore.runtime.logs import logger
from lmcore.runtime.threads import set_thread_count

VOCABULARY_SIZE = 10000


def build_learner(directory: str, settings: CTCSettings) -> CTCLearner:
    """Return a learner for the corpus saved in `directory`, restricted to `VOCABULARY_SIZE` and the length limits."""
    corpus = Corpus(*np.load(Path(directory, "train.npz")).values())
    corpus = replace(corpus, tokens=np.where(corpus.tokens < VOCABULARY_SIZE, corpus.tokens, UNK))
    corpus = corpus.select_sentences(np.flatnonzero(compute_fit_mask(corpus, settings, settings.max_words)))
    return CTCLearner(Autoencoder(settings, VOCABULARY_SIZE), corpus, corpus)


def prepare_training(directory: str, settings: dict[str, Any], batch_count: int, use_torch: bool = False) -> TimedRound:
    """Set up single-threaded training on `batch_count` batches per round. Work is counted in sentences."""
    set_thread_count(1)
    learner = build_learner(directory, CTCSettings(**settings))
    train_batch: Any = learner.train_batch
    if use_torch:
        from experiments.benchmark.torch_ctc import TorchTreeVAE

        train_batch = TorchTreeVAE(learner).train_batch
    rounds = split_epoch(learner, batch_count)

    def run_round(round_index: int) -> float:
        for step, batch in enumerate(rounds[round_index], round_index * batch_count):
            train_batch(batch, step)
        return sum(map(len, rounds[round_index]))

    return run_round


def time_ctc_training(context: BenchmarkContext) -> Timings:
    """Time PyTorch, the full emission and the factored emission, at the recipe's and the authors' model sizes."""
    recipe_settings = read_recipe_settings("ctc", "tree-vae", CTCSettings) | {"emission": "full"}
    results = {}
    for size, settings, batch_count in ("the recipe's size", recipe_settings, 8), ("the authors' size", {}, 2):
        logger.info(f"training a tree VAE of {size}")
        arguments = {"directory": context.scratch_directory, "settings": settings, "batch_count": batch_count}
        variants: dict[str, dict[str, Any]] = {
            "peer": arguments | {"use_torch": True},
            "ours": arguments,
            "ours, factored": arguments | {"settings": settings | {"emission": "factored"}},
        }
        cases = {name: BenchmarkCase(f"{__name__}:prepare_training", variant) for name, variant in variants.items()}
        results[size] = run_benchmark(cases, context.round_count)
    return results


def format_ctc_section(sizes: Timings) -> list[str]:
    """Format the result of `time_ctc_training` as Markdown blocks."""

    def build_column(timings: Timings) -> dict[str, str]:
        cells = {f"sentences/s: {name}": format_median(compute_rates(timings[name])) for name in timings}
        return cells | {f"{name} / peer": format_speedup(timings, name, "peer") for name in timings if name != "peer"}

    return [
        "## Training the CTC tree VAE",
        f"One core, {VOCABULARY_SIZE:,} words, sentences of up to {CTCSettings().max_words}. "
        "The peer has the full softmax and PyTorch's `ctc_loss`.",
        format_comparison(sizes, build_column),
    ]
