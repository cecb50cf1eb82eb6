"""The overview of the `probe` recipe: each model's main results, and the runs that they come from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from experiments.report import reading_times, syntaxgym
from experiments.report.document import Block
from experiments.report.minimal_pairs import BLIMP_PAIR_COUNT
from experiments.report.results import ProbedRun, Results, group_by_setting
from experiments.status import format_table
from experiments.table import MISSING_CELL, Number, Table
from lmcore.lm.minimal_pairs import compute_wilson_interval

OVERVIEW = """\
The **baseline** is a left-to-right long short-term memory (LSTM) language model. The **transition-based language \
model (TLM)** parses a sentence as it generates it, so its probabilities are estimated by a filter over derivations, \
called **particles**. Higher is better in every column. Parentheses give 95% intervals, and ± gives the standard \
deviation over seeds. The interval of the minimal pairs is Wilson's, over pairs only. The sections below define each \
measure."""


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield the overview, if `probe` evaluated any run."""
    if not results.probed_runs:
        return
    yield "## Overview"
    yield OVERVIEW
    yield _build_overview_table(results)
    yield Table.from_records("probed-runs", list(map(_describe_run, results.probed_runs)))


def build_summary(results: Results) -> list[str]:
    """Return the overview's table, as lines for the terminal."""
    if not results.probed_runs:
        return []
    table = _build_overview_table(results)
    return [format_table([list(map(str, row)) for row in [table.header, *table.rows]])]


def _build_overview_table(results: Results) -> Table:
    groups = group_by_setting(results.probed_runs)
    records = [{"model": name, "seeds": len(runs)} | _build_result_cells(runs) for name, runs in groups.items()]
    return Table.from_records("overview", records)


def _build_result_cells(runs: Sequence[ProbedRun]) -> dict[str, Number]:
    """Return a cell for each evaluation that all the seeds `runs` have finished."""
    cells = {}
    if all(pairs := [run.read_json("pairs") for run in runs]):
        pair_count, accuracies = pairs[0]["pairs"], [evaluation["accuracy"] for evaluation in pairs]
        low, high = compute_wilson_interval(round(fmean(accuracies) * pair_count / 100), pair_count)
        label = "BLiMP" if pair_count == BLIMP_PAIR_COUNT else "minimal pairs"
        cells[label] = replace(Number.from_samples(accuracies), interval=(low, high))
    if all(evaluations := list(map(syntaxgym.read_final_evaluation, runs))):
        cells["SyntaxGym"] = syntaxgym.estimate_score(evaluations).to_cell()
    if all(run.read_json(reading_times.STEM) for run in runs):
        cells["reading-time gain from surprisal"] = reading_times.estimate_gains(runs)["open_surprisal"].to_cell("+.2f")
    return cells


def _describe_run(run: ProbedRun) -> dict[str, object]:
    has_pair_particles = run.model == "tlm" and "pairs" in run.probe["results"]
    return {
        "run": run.name,
        "model": run.model,
        "training tokens": Number(run.description["data"]["train"].get("tokens"), ","),
        "epoch": run.probe["epoch"],
        "SHA-256 of weights": run.probe["weights_sha256"][:12],
        "particles for minimal pairs": run.probe["pair_particles"] if has_pair_particles else MISSING_CELL,
    }
