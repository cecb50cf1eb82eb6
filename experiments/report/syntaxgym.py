"""SyntaxGym's score, circuits and suites, the published scores, and convergence in the particle count."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from experiments.report.bootstrap import Estimate, estimate_mean_accuracy
from experiments.report.document import Block
from experiments.report.plots import IntervalPlot, LinePlot, set_particle_axis
from experiments.report.results import ProbedRun, Results, group_by_setting
from experiments.table import MISSING_CELL, Number, Table
from lmcore.lm.syntaxgym import CIRCUIT_PREFIXES, get_circuit

HU_SUITE_COUNT, HU_ITEM_COUNT = 31, 799
# By model and source, then by millions of training tokens. Hu et al.'s are from their released results.
PUBLISHED_SCORES = {
    ("LSTM", "Hu et al. (2020)"): {1: 31.7, 5: 36.9, 14: 35.5, 42: 37.5},
    ("RNNG", "Hu et al. (2020)"): {1: 47.5, 5: 54.5, 14: 59.9, 42: 58.3},
    ("GPT-2 from scratch", "Hu et al. (2020)"): {1: 25.8, 5: 23.2, 14: 76.5, 42: 75.1},
    ("Dependency Transformer Grammar", "Zhao et al. (2024)"): {42: 83.9},
}

type Groups = Mapping[str, Sequence[ProbedRun]]  # the seeds of each model

METHOD = """\
An item is correct if the surprisals of its sentences' regions satisfy its suite's first prediction. The score is \
the mean accuracy of {suite_count} suites with {item_count:,} items, and a **circuit** is the mean of the suites \
that test one phenomenon. Many predictions join several inequalities, so chance is often below 50. The 95% intervals \
resample seeds, and the items within each suite; a suite with every item right, or every item wrong, adds nothing to \
their width. With one seed, they do not show how much another training run would differ."""


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield a section for each set of suites that `probe` evaluated."""
    by_suites: dict[tuple[tuple[str, int], ...], list[ProbedRun]] = {}
    for run in results.probed_runs:
        if evaluation := read_final_evaluation(run):
            by_suites.setdefault(tuple(evaluation["suite_items"].items()), []).append(run)
    for runs in by_suites.values():
        groups, item_counts = group_by_setting(runs), _count_scored_items(read_final_evaluation(runs[0]))
        yield "## SyntaxGym"
        yield METHOD.format(suite_count=len(item_counts), item_count=sum(item_counts.values()))
        yield from _build_score_blocks(groups)
        if (len(item_counts), sum(item_counts.values())) == (HU_SUITE_COUNT, HU_ITEM_COUNT):
            yield from _build_published_blocks(groups)
        yield from _build_convergence_blocks(groups)
        yield "### Suites"
        yield _build_suite_table(groups, item_counts)


def _read_evaluations(run: ProbedRun) -> list[dict[str, Any]]:
    """Return the outputs of `syntaxgym` in order of their particle count, or [] unless all exist."""
    evaluations = [run.read_json(stem) for stem in run.probe["results"] if stem.startswith("syntaxgym")]
    return sorted(evaluations, key=lambda evaluation: evaluation["particles"]) if all(evaluations) else []


def read_final_evaluation(run: ProbedRun) -> dict[str, Any]:
    """Return the output of `syntaxgym` with the most particles, or {}."""
    return [{}, *_read_evaluations(run)][-1]


def _count_scored_items(evaluation: dict[str, Any]) -> dict[str, int]:
    return {
        name: count for name, count in evaluation["suite_items"].items() if name not in evaluation["excluded_suites"]
    }


def estimate_score(evaluations: Sequence[dict[str, Any]], circuit: str | None = None) -> Estimate:
    """Return the score, or that of `circuit`, averaged over `evaluations`, which are of one model's seeds."""
    item_counts = _count_scored_items(evaluations[0])
    suites = [name for name in item_counts if circuit in (None, get_circuit(name))]
    accuracies = np.array([[evaluation["suites"][name] for name in suites] for evaluation in evaluations])
    return estimate_mean_accuracy(np.array([item_counts[name] for name in suites]), accuracies)


def _build_score_blocks(groups: Groups) -> Iterator[Block]:
    estimates, unknown_cells = {}, []
    for name, runs in groups.items():
        evaluations = list(map(read_final_evaluation, runs))
        circuits = [circuit for circuit in CIRCUIT_PREFIXES if circuit in evaluations[0]["circuits"]]
        estimates[name] = {"score": estimate_score(evaluations)}
        estimates[name] |= {circuit.replace("_", " "): estimate_score(evaluations, circuit) for circuit in circuits}
        unknown_cells.append(Number(evaluations[0]["unknown_percent"]))
    rows = [[label, *(row[label].to_cell() for row in estimates.values())] for label in next(iter(estimates.values()))]
    yield Table("syntaxgym", ["circuit", *groups], [*rows, ["% unknown tokens", *unknown_cells]])
    yield IntervalPlot("syntaxgym", "The SyntaxGym score and circuits", estimates, "accuracy, %")


def _build_published_blocks(groups: Groups) -> Iterator[Block]:
    rows = []
    for name, runs in groups.items():
        score = estimate_score(list(map(read_final_evaluation, runs)))
        rows.append(
            [name, "this report", Number(runs[0].description["data"]["train"]["tokens"] / 1e6), score.to_cell()]
        )
    for (name, source), scores in PUBLISHED_SCORES.items():
        rows += [[name, source, Number(size, ".0f"), Number(score)] for size, score in scores.items()]
    yield "### Published scores"
    yield (
        "The published models were trained on newswire, and the recurrent neural network grammar (RNNG) on its "
        "constituency trees, so the comparison is approximate. Hu et al.'s scores are means over seeds, which differ "
        "by up to 10 points. Zhao et al.'s model also scores 76.1 on BLiMP."
    )
    yield Table("syntaxgym-published", ["model", "source", "training tokens, millions", "score"], rows)


def _build_convergence_blocks(groups: Groups) -> Iterator[Block]:
    evaluations = {name: list(map(_read_evaluations, runs)) for name, runs in groups.items()}
    counts = sorted({e["particles"] for seeds in evaluations.values() if len(seeds[0]) > 1 for e in seeds[0]})
    if not counts:
        return
    curves, records = {}, []
    for name, seeds in evaluations.items():
        is_exact = groups[name][0].model == "baseline"
        by_count = [dict.fromkeys(counts, seed[0]) if is_exact else {e["particles"]: e for e in seed} for seed in seeds]
        curves[name] = [{count: evaluation["score"] for count, evaluation in seed.items()} for seed in by_count]
        record: dict[str, object] = {"model": name}
        for count in counts:
            selected = [seed[count] for seed in by_count if count in seed]
            record[f"{count} particles"] = estimate_score(selected).to_cell() if selected else MISSING_CELL
        records.append(record)
    yield "### Score by number of particles"
    yield (
        f"The scores above use {counts[-1]:,} particles. Sampling noise moves each suite towards chance, so few "
        "particles can raise a score as well as lower it. A baseline's score is exact."
    )
    description = "The SyntaxGym score against the number of particles"
    yield LinePlot("syntaxgym-particles", description, curves, "particles", "SyntaxGym score", set_particle_axis)
    yield Table.from_records("syntaxgym-particles", records)


def _build_suite_table(groups: Groups, item_counts: Mapping[str, int]) -> Table:
    evaluations = [list(map(read_final_evaluation, runs)) for runs in groups.values()]
    rows = [
        [suite, count, *(Number.from_samples([seed["suites"][suite] for seed in seeds]) for seeds in evaluations)]
        for suite, count in item_counts.items()
    ]
    return Table("syntaxgym-suites", ["suite", "items", *groups], rows)
