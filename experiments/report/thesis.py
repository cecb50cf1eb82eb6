"""Comparison of the WikiText-2 scores with the thesis's Tables 5 and 6, using the thesis's metrics."""

import statistics
from collections.abc import Iterator

import numpy as np

from experiments.comparison import build_coverage_cells
from experiments.report.bootstrap import Estimate, estimate_accuracy, estimate_perplexities
from experiments.report.document import Block
from experiments.report.results import SUBSET_KEYS, Results, RunResults, group_runs, strip_seed
from experiments.report.thesis_values import COVERAGES, EMBEDDING_SIZE, PERPLEXITY, UAS, get_model_name
from experiments.table import MISSING_CELL, Number, Table

HEADER = ["model", "subset", "PP", "thesis PP", "difference", "UAS", "thesis UAS", "difference in points"]


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield the comparison, if any of the thesis's models was evaluated on WikiText-2."""
    selected = [r for r in results.evaluated_runs if r.is_wikitext and get_model_name(strip_seed(r.name)) in PERPLEXITY]
    if not selected:
        return
    yield "### Comparison with the thesis"
    yield (
        "Both sides use the thesis's metrics. The 95% confidence interval in parentheses is from a bootstrap of our "
        "sentences and seeds. It excludes the variance of the thesis's training and, with one seed, that of ours."
    )
    if (sizes := sorted({run.settings["wemb"] for run in selected})) != [EMBEDDING_SIZE]:
        yield (
            f"The embedding size is {' or '.join(map(str, sizes))} here and {EMBEDDING_SIZE} in the thesis, so the "
            "thesis's values are given for scale and are not being reproduced."
        )
    for group in group_runs(selected, "dev", "test"):
        rows = [
            [
                name,
                subset,
                *_compare_scores(runs, get_model_name(name), subset),
                *build_coverage_cells({"": coverage}).values(),
            ]
            for name, runs in group.items()
            for subset, coverage in runs[0].read_coverages(*SUBSET_KEYS).items()
            if coverage.metrics["sentences"]
        ]
        if any(row[HEADER.index("thesis PP")] == MISSING_CELL for row in rows):
            yield "The thesis's perplexity is omitted where its vocabulary or its sentences differ from ours:"
        yield Table("thesis-comparison", [*HEADER, "% unknown", "left out"], rows)


def _compare_scores(runs: list[RunResults], model: str, subset: str) -> list[Number]:
    """Return our mean, the thesis's value for `model` and their difference, first for perplexity and then for UAS."""
    keys, columns = SUBSET_KEYS[subset], _stack_sentence_scores(runs, subset)
    mean = statistics.fmean(run.read_metric(*keys, "perplexity_one_sample") for run in runs)
    cells = [Number(mean), MISSING_CELL, MISSING_CELL]
    if runs[0].read_coverage(keys[0]).is_comparable(COVERAGES[keys[0]]):
        reference, interval = PERPLEXITY[model][subset], None
        if columns:
            (estimate,) = estimate_perplexities(columns["tokens"][0], [columns["log_prob_one_sample"]])
            interval = estimate.compute_percent_change(Estimate.from_constant(reference)).interval
        cells[1:] = Number(reference), Number(100 * (mean / reference - 1), "+.1f", "%", interval=interval)
    if model not in UAS or runs[0].read_metric(*keys, "uas_thesis") is None:
        return cells + [MISSING_CELL] * 3
    mean = statistics.fmean(run.read_metric(*keys, "uas_thesis") for run in runs)
    reference, interval = UAS[model][subset], None
    if columns:
        estimate = estimate_accuracy(columns["tokens"][0], columns["attached_thesis"] + 1)  # <EOS> counts as correct
        interval = (estimate - Estimate.from_constant(reference)).interval
    return [*cells, Number(mean), Number(reference), Number(mean - reference, "+.1f", interval=interval)]


def _stack_sentence_scores(runs: list[RunResults], subset: str) -> dict[str, np.ndarray]:
    """Return each score column of `subset` with shape [runs, sentences], or no columns if any run lacks its scores."""
    tables = [run.read_sentence_scores(SUBSET_KEYS[subset][0]) for run in runs]
    if not all(tables):
        return {}
    mask = tables[0]["long"] == (subset == "long") if subset in ("long", "short") else slice(None)
    return {name: np.array([table[name][mask] for table in tables]) for name in tables[0]}
