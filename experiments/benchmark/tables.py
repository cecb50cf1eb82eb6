"""Formats benchmark timings as Markdown. A cell shows the median over the rounds, followed by the range.

Each `format_..._section` function takes one part's entry in timings.json and returns its Markdown blocks.
"""

import statistics
from collections.abc import Callable
from typing import Any

from experiments.benchmark.timing import compute_rates, compute_ratios
from experiments.markdown import format_markdown_table

type Timings = dict[str, Any]


def format_median(values: list[float], spec: str = ",.0f") -> str:
    """Return "median (minimum to maximum)" for `values`, with each number in the format `spec`."""
    return f"{statistics.median(values):{spec}} ({min(values):{spec}} to {max(values):{spec}})"


def format_speedup(timings: Timings, name: str, reference: str) -> str:
    """Return the cell for the per-round ratios of the rate of case `name` to the rate of case `reference`."""
    return format_median(compute_ratios(compute_rates(timings[name]), compute_rates(timings[reference])), ".2f")


def format_comparison(groups: Timings, build_column: Callable[[Timings], dict[str, str]]) -> str:
    """Return a table with one column per entry of `groups`. `build_column` maps an entry to {row label: cell}."""
    columns = [build_column(timings) for timings in groups.values()]
    rows = [[label, *(column.get(label, "") for column in columns)] for label in max(columns, key=len)]
    return format_markdown_table(["", *groups], rows)


def _build_roofline_cells(timings: Timings) -> dict[str, str]:
    rates = {name: compute_rates(result) for name, result in timings.items() if name.startswith("limit")}
    return {"MFLOP a token": f"{timings['operations'] / 1e6:.1f}"} | {
        f"{name.replace('limit', 'matrix rate')}, GFLOP/s": format_median([rate / 1e9 for rate in rates[name]])
        for name in rates
    }


def _format_roofline_fraction(timings: Timings, name: str, roofline_name: str = "limit") -> str:
    operation_rates = [rate * timings["operations"] for rate in compute_rates(timings[name])]
    return format_median(compute_ratios(operation_rates, compute_rates(timings[roofline_name])), ".0%")


def format_training_section(models: Timings) -> list[str]:
    """Format the result of `suites.time_training`."""

    def build_column(timings: Timings) -> dict[str, str]:
        names = [name for name in timings if name.startswith(("ours", "peer", "autobatched"))]
        batch_seconds = [seconds / timings["batches"] for seconds in timings["ours"]["seconds"]]
        cells = _build_roofline_cells(timings)
        cells |= {f"tokens/s: {name}": format_median(compute_rates(timings[name])) for name in names}
        for name in "ours", "peer", "autobatched":
            cells[f"{name} / limit"] = _format_roofline_fraction(timings, name)
        if "ours, AVX2" in timings:
            cells["ours / limit, both AVX2"] = _format_roofline_fraction(timings, "ours, AVX2", "limit, AVX2")
        references = {"ours": ["peer"], "ours, 2 threads": ["ours", "peer, 2 threads"], "ours, 2 ranks": ["ours"]}
        for name in (name for name in references if name in timings):
            cells |= {f"{name} / {other}": format_speedup(timings, name, other) for other in references[name]}
        cells |= {f"peak MB: {name}": f"{timings[name]['megabytes']:,.0f}" for name in ("ours", "autobatched")}
        for name in "save", "load":
            costs = compute_ratios(timings[name]["seconds"], batch_seconds)
            cells[f"{name} a checkpoint, in batches"] = format_median(costs, ".1f")
        return cells

    return ["## Training at the thesis's size", format_comparison(models, build_column)]


def format_small_models_section(models: Timings) -> list[str]:
    """Format the result of `suites.time_small_models`."""

    def build_column(timings: Timings) -> dict[str, str]:
        cells = {f"tokens/s: {name}": format_median(compute_rates(timings[name])) for name in timings}
        cells["ours / peer"] = format_speedup(timings, "ours", "peer")
        return cells | {"peak MB: ours": f"{timings['ours']['megabytes']:,.0f}"}

    return ["## Training the small models", format_comparison(models, build_column)]


def format_decoding_section(models: Timings) -> list[str]:
    """Format the result of `suites.time_decoding`."""

    def build_column(timings: Timings) -> dict[str, str]:
        cells = _build_roofline_cells(timings)
        cells |= {f"tokens/s: {name}": format_median(compute_rates(timings[name])) for name in ("score", "sample")}
        cells["score / limit"] = _format_roofline_fraction(timings, "score")
        cells["sample / score"] = format_speedup(timings, "sample", "score")
        if "32 particles" in timings:
            cells["cost of 32 particles / of one"] = format_speedup(timings, "score", "32 particles")
        return cells

    return ["## Scoring and sampling at the thesis's size", format_comparison(models, build_column)]


def format_scaling_section(timings: Timings) -> list[str]:
    """Format the result of `suites.time_corpus_scaling`."""
    rows = []
    for name, result in timings.items():
        (work,), (seconds,) = result["work"], result["seconds"]
        rows.append([name, f"{work:,}", f"{seconds:.1f}", f"{work / seconds:,.0f}", f"{result['megabytes']:,.0f}"])
    header = ["", "tokens", "seconds", "tokens/s", "peak MB of the main process"]
    return ["## Larger corpora", format_markdown_table(header, rows)]
