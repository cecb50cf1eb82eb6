"""The CTC mixture models: Striner and Dalmia's Table 1 and Figure 7, and metrics that their paper does not report."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from experiments.comparison import GROUP_EXPLANATION, Coverage, build_coverage_cells, group_comparable
from experiments.markdown import escape_markdown
from experiments.report.document import Block
from experiments.report.plots import Curve, LinePlot
from experiments.report.results import JUDGE_RUN_NAME, Results, RunResults
from experiments.report.samples import EXAMPLE_COUNT, find_tree_sample
from experiments.table import Number, Table
from lmcore.syntax.rendering import render_binary_tree, render_dependencies

# Table 1 by objective: the paper's "our best VAE model" and "our best AAE model".
PAPER_PERPLEXITIES = {"vae": 88.61, "aae": 79.90, "aae-noise": 79.90}
PAPER_JUDGE_PERPLEXITY = 83.36
# The Penn Treebank's development set, with its whole vocabulary. The paper's values apply to no other judge.
PAPER_COVERAGE = Coverage(
    {"sentences": 3370, "tokens": 73760, "unknown": 3485},
    {
        "settings": {"vocab": None, "min_count": 1},
        "data": {"train": {"sha256": None, "sentences": 42068, "tokens": 929589, "unknown": 45020}},
    },
)
DECODING_METHODS = {"best": "best words", "sampled": "sampled words"}  # labels, by the stem of the result file
# Label, unit, and a function of one epoch's metrics and the latent size.
TRAINING_CURVES: list[tuple[str, str, Callable[[dict[str, float], int], float]]] = [
    ("reconstruction loss", "nats", lambda metrics, _: metrics["dev_reconstruction"]),
    ("active units", "%", lambda metrics, latent_size: 100 * metrics["active_units"] / latent_size),
]
TREE_LENGTHS = range(5, 13)  # word counts of the samples whose tree may be rendered
INTRODUCTION = """\
These models are from Striner and Dalmia, "Hierarchical Structural Learning for Language Generation" (**the paper**). \
Each decodes a latent vector into a whole sentence at once, and is trained with connectionist temporal classification \
(CTC). A run's name gives its decoder and its objective: autoencoder (AE), variational autoencoder (VAE) or \
adversarial autoencoder (AAE). Perplexity is the exponential of the mean negative log probability per token. Lower is \
better. **% unknown** is the percentage of scored tokens that are outside the vocabulary, and **left out** counts the \
sentences that were too long to score."""


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield the section, if any CTC model has been evaluated."""
    if not (runs := _select_evaluated_runs(results)):
        return
    groups = group_comparable(runs, lambda run: run.read_coverages("dev", "test"))
    yield from ("## CTC mixture models", INTRODUCTION)
    yield from _build_judge_blocks(results, runs)
    yield from _build_likelihood_blocks(results, groups)
    yield from _build_curve_blocks(groups[0])
    yield from _build_attachment_blocks(runs)
    for run in runs:
        yield from _build_sample_blocks(run)


def build_summary(results: Results) -> Iterator[str]:
    """Yield each run's development scores and first two samples, by comparable group, as lines for the terminal."""
    groups = group_comparable(_select_evaluated_runs(results), lambda run: run.read_coverages("dev"))
    for number, runs in enumerate(groups, 1):
        if len(groups) > 1:
            yield f"Group {number}:"
        for run in runs:
            yield f"{run.name}, on the development set's {run.read_coverage('dev').describe()}: {_format_scores(run)}"
            yield from (f"{run.name}: {' '.join(sample['words'])}" for sample in run.read_jsonl("samples")[:2])
    if len(groups) > 1:
        yield GROUP_EXPLANATION


def _format_scores(run: RunResults) -> str:
    dev = run.read_json("dev")
    metrics = {
        "perplexity at most": dev["perplexity"],
        "perplexity given the tree at most": dev.get("perplexity_given_tree"),
        "KL": dev["kl"],
        "% of words reconstructed": dev["reconstruction"]["words_percent"],
    }
    text = ", ".join(f"{name} {_build_number(value, 2)}" for name, value in metrics.items() if value is not None)
    if best := run.read_json("best"):
        perplexity = _build_number(best["perplexity"], 2)
        text += f", judge perplexity on best words {perplexity} ({best['unknown_percent']:.1f}% unknown)"
    return text


def _select_evaluated_runs(results: Results) -> list[RunResults]:
    return [run for run in results.runs if run.model == "ctc_tree" and run.read_json("dev")]


def _is_supervised(run: RunResults) -> bool:
    return run.settings["decoder"] == "dependency"


def _build_number(value: float | None, digits: int = 1) -> Number:
    return Number(value, f",.{digits}f" if abs(value or 0) < 1e6 else ".1e")


def _get_paper_perplexity(run: RunResults) -> float | None:
    objective = run.settings["objective"]
    return None if objective == "vae" and run.settings["last_weight"] != 1 else PAPER_PERPLEXITIES[objective]


def _build_judge_blocks(results: Results, runs: list[RunResults]) -> Iterator[Block]:
    if not any(run.read_json(stem) for run in runs for stem in DECODING_METHODS):
        return
    judge, real = RunResults(results.path / JUDGE_RUN_NAME), RunResults(results.path / "real")
    # Reverse perplexity is tested on the development set, and the judge was trained on the training sample.
    references = {
        "real: development set": real.read_json("dev") | {"reverse_perplexity": None},
        "real: training sample": real.read_json("sample") | {"perplexity": None},
    }
    epochs, coverage = judge.read_jsonl("metrics"), judge.read_coverages("dev").get("dev")
    is_paper_corpus = coverage is not None and coverage.is_comparable(PAPER_COVERAGE)
    yield "### Judge perplexity on generated sentences" + " (the paper's Table 1)" * is_paper_corpus
    sentences = ["The **judge** is a left-to-right long short-term memory (LSTM) language model trained on real text."]
    if coverage:
        perplexity = _build_number(coverage.metrics["perplexity"], 2)
        sentences.append(
            f"Its perplexity on the whole development set, with each sentence scored separately, is {perplexity}. "
            f"That set has {coverage.describe()}."
        )
    if is_paper_corpus:
        sentences.append(f"The paper's judge has a perplexity of {PAPER_JUDGE_PERPLEXITY}.")
    if epochs:
        sentences.append(f"Our judge trained for {epochs[-1]['core_seconds'] / 3600:.2f} core-hours.")
    yield " ".join(sentences)
    yield (
        "Each row scores its own sentences, none left out, so the table ranks no models. A low judge perplexity can "
        "mean repetitive sentences or many unknown words, so read it with the other columns. **Reverse "
        "perplexity** is that of a Kneser-Ney bigram model trained on the sentences and tested on the real development "
        "set. **Self-BLEU** is each sentence's n-gram overlap with the others. Both are high for repetitive sentences. "
        "All diversity columns depend on the number of sentences, so compare them with the real training sample."
    )
    yield (
        "Each sentence is decoded from a sampled latent vector, with either the most probable (**best**) words or "
        "**sampled** words. The paper reports only its best VAE and its best AAE, and does not say which it used."
    )
    header = ["run", "sentences", "judge perplexity", "paper", "% distinct", "reverse perplexity", "self-BLEU"]
    header += ["% distinct words", "% distinct bigrams", "% distinct trigrams", "mean length", "empty", "% unknown"]
    for stem, label in DECODING_METHODS.items():
        evaluations = [
            (run.name, scores, _get_paper_perplexity(run) if is_paper_corpus else None)
            for run in runs
            if (scores := run.read_json(stem))
        ]
        evaluations += [(name, scores, None) for name, scores in references.items() if "lengths" in scores]
        curves = {name: [_compute_length_distribution(scores)] for name, scores, _ in evaluations}
        title = f"Sentence lengths with {label}"
        yield f"With {label}:"
        yield Table(f"ctc-judge-{stem}", header, [_build_judge_row(*evaluation) for evaluation in evaluations])
        yield LinePlot(f"ctc-lengths-{stem}", title, curves, "words", "% of sentences", title=title)


def _build_judge_row(name: str, scores: dict[str, Any], paper_perplexity: float | None) -> list[object]:
    """Return one row of Table 1 from `scores`, the output of `experiments.judge`."""
    lengths = scores["lengths"]
    diversity = [scores[key] for key in ("distinct_percent", "reverse_perplexity", "self_bleu")]
    diversity += [scores["distinct_ngrams_percent"][order] for order in "123"]
    diversity.append(np.average(range(len(lengths)), weights=lengths))
    perplexities = [_build_number(value, 2) for value in (scores["perplexity"], paper_perplexity)]
    cells = [*perplexities, *map(_build_number, diversity), Number(lengths[0], ","), Number(scores["unknown_percent"])]
    return [name, Number(scores["sentences"], ","), *cells]


def _compute_length_distribution(scores: dict[str, Any]) -> Curve:
    return {length: 100 * count / scores["sentences"] for length, count in enumerate(scores["lengths"])}


def _build_likelihood_blocks(results: Results, groups: list[list[RunResults]]) -> Iterator[Block]:
    yield "### Likelihood and reconstruction"
    yield (
        "Perplexity counts one end-of-sentence token per sentence. It is an upper bound, from importance weighting "
        "or from the evidence lower bound (ELBO). Only a Gaussian posterior gives a bound, and an AAE's is loose. "
        "Columns are for the development set unless marked otherwise."
    )
    yield (
        "**KL** is the Kullback-Leibler divergence of the posterior from the prior. It and the loss are in nats per "
        "sentence. The **critic gap** is an AAE critic's mean score for the prior minus that for the posterior. "
        "The **weight** is that of the KL or critic term at the end of training; the bounds always count the whole KL. "
        "An **active unit** is a latent dimension whose mean varies between sentences. With zero KL and no active "
        "units, the decoder ignores the latent vector."
    )
    if len(groups) > 1:
        yield GROUP_EXPLANATION
    for runs in groups:
        coverage, file_name = runs[0].read_coverage("dev"), runs[0].description["data"]["dev"]["name"]
        yield (
            f"On {escape_markdown(file_name)}: {coverage.describe()}."
            + " These perplexities are of the words **given the tree**, and are not comparable with the others."
            * _is_supervised(runs[0])
        )
        records = [*map(_build_likelihood_record, runs), *_build_reference_records(results, coverage)]
        yield Table.from_records("ctc-likelihood", records)


def _build_likelihood_record(run: RunResults) -> dict[str, object]:
    dev, test, suffix = run.read_json("dev"), run.read_json("test"), "_given_tree" * _is_supervised(run)
    reconstruction = dev["reconstruction"]
    return {
        "run": run.name,
        "perplexity": _build_number(dev.get(f"perplexity{suffix}")),
        "on test": _build_number(test.get(f"perplexity{suffix}")),
        "by ELBO": _build_number(dev.get(f"perplexity_elbo{suffix}")),
        "latent samples": _build_number(dev["samples"], 0),
        "weight": Number(run.settings["last_weight"] or None, "g"),
        "reconstruction loss": _build_number(reconstruction["loss"]),
        "KL": _build_number(dev["kl"]),
        "critic gap": _build_number(dev["critic_gap"], 3),
        "active units": f"{dev['active_units']} of {dev['latent']}",
        "% of words reconstructed": _build_number(reconstruction["words_percent"]),
        "in sentences of up to 10 words": _build_number(reconstruction["up_to_10_words"]["words_percent"]),
        **build_coverage_cells(run.read_coverages("dev", "test")),
    }


def _build_reference_records(results: Results, coverage: Coverage) -> Iterator[dict[str, object]]:
    """Yield the judge's and the bigram model's exact perplexities, if they are comparable with `coverage`."""
    judge, real = RunResults(results.path / JUDGE_RUN_NAME), RunResults(results.path / "real")
    dev, description = real.read_json("dev"), judge.read_json("run")
    if dev and description and Coverage(dev, description).is_comparable(coverage):
        bigram_perplexity = real.read_json("train").get("reverse_perplexity")
        for name, value in ("judge (exact)", dev["perplexity"]), ("Kneser-Ney bigram (exact)", bigram_perplexity):
            yield {"run": name, "perplexity": _build_number(value), **build_coverage_cells({"dev": coverage})}


def _build_attachment_blocks(runs: list[RunResults]) -> Iterator[Block]:
    keys = "uas", "uas_next_word", "uas_previous_word", "uas_random"
    rows = [
        [run.name, split, *(_build_number(scores[key]) for key in keys)]
        for run in runs
        for split in ("dev", "test")
        if "uas" in (scores := run.read_json(split))
    ]
    if rows:
        yield "### Inferred trees"
        yield (
            "The table gives the unlabelled attachment score (UAS): the percentage of words, punctuation included, "
            "whose head matches the file's tree. The model was trained without trees. A random tree assigns the words "
            "to random nodes of the same binary tree."
        )
        yield Table("ctc-trees", ["run", "split", "inferred", "next word as head", "previous word", "random"], rows)


def _build_curve_blocks(runs: list[RunResults]) -> Iterator[Block]:
    def adjust_axes(axes: Axes) -> None:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    yield "Training curves of the runs in the first likelihood table:"
    for label, unit, compute_value in TRAINING_CURVES:
        curves = {}
        for run in runs:
            epochs, latent_size = run.read_jsonl("metrics"), run.settings["latent"]
            curves[run.name] = [{epoch["epoch"]: compute_value(epoch, latent_size) for epoch in epochs}]
        name, y_label = f"ctc-{label.replace(' ', '-')}", f"{label} on the development set, {unit}"
        yield LinePlot(name, f"The {label} after each epoch", curves, "epoch", y_label, adjust_axes)


def _build_sample_blocks(run: RunResults) -> Iterator[Block]:
    samples = run.read_jsonl("samples")
    rows = [[DECODING_METHODS["best"], line] for line in run.read_json("best").get("examples", [])[:EXAMPLE_COUNT]]
    rows += [[DECODING_METHODS["sampled"], " ".join(sample["words"])] for sample in samples[:EXAMPLE_COUNT]]
    if rows:
        yield f"### {escape_markdown(run.name)}"
        yield Table(f"samples-{run.name}", ["decoding", "first sentences"], rows)
    if tree := find_tree_sample(samples, TREE_LENGTHS):
        caption = f"The first sample of {TREE_LENGTHS[0]} to {TREE_LENGTHS[-1]} words, with its tree"
        if tree["slots"]:
            yield f"{caption} (as in the paper's Figure 7). A dot is a CTC blank, a node that emits no word:"
            yield textwrap.indent(render_binary_tree(tree["slots"]), "    ")
        else:
            yield f"{caption}, which was an input:"
            yield textwrap.indent(render_dependencies(tree["words"], tree["heads"]), "    ")
