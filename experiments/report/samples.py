"""Statistics and examples of the sentences sampled from the baseline and the TLM (the thesis's section 6.2)."""

import statistics
import textwrap
from collections.abc import Iterator
from typing import Any

from experiments.markdown import escape_markdown
from experiments.report import thesis_values
from experiments.report.document import Block
from experiments.report.results import Results, group_by_setting
from experiments.table import Number, Table
from lmcore.syntax.rendering import render_dependencies

EXAMPLE_COUNT = 3
TREE_LENGTHS = range(7, 16)  # word counts of the samples whose tree may be rendered


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield the section on sampled sentences, if any group has samples."""
    if not (samples_by_group := _read_samples(results)):
        return
    records = []
    for name, samples in samples_by_group.items():
        model = thesis_values.get_model_name(name)
        record = {
            "model": name,
            "samples": Number(len(samples), ","),
            "% terminated": Number(100 * statistics.fmean(sample["ended"] for sample in samples)),
            "thesis % terminated": Number(thesis_values.TERMINATED_PERCENT.get(model), "g"),
            "mean length": Number(statistics.fmean(len(sample["words"]) for sample in samples)),
            "thesis mean length": Number(thesis_values.MEAN_LENGTH.get(model), "g"),
        }
        records.append({key: cell for key, cell in record.items() if results.is_wikitext or "thesis" not in key})
    test = results.evaluated_runs[0].read_json("test")
    yield "## Sampled sentences" + " (section 6.2)" * results.is_wikitext
    yield (
        "A sample is terminated if it reaches `<EOS>` within the length limit. "
        f"The test set's mean sentence length is {test['tokens'] / test['sentences'] - 1:.1f} words."
        + " The thesis sampled 20 sentences per model, and its sampler never advanced the encoder."
        * results.is_wikitext
    )
    yield Table.from_records("sample-statistics", records)
    for name, samples in samples_by_group.items():
        yield f"### {escape_markdown(name)}"
        yield Table(
            f"samples-{name}", ["first samples"], [[_format_sample(sample)] for sample in samples[:EXAMPLE_COUNT]]
        )
        if tree := find_tree_sample(samples, TREE_LENGTHS):
            yield f"The first sample of {TREE_LENGTHS[0]} to {TREE_LENGTHS[-1]} words, with its dependency tree:"
            yield textwrap.indent(render_dependencies(tree["words"], tree["heads"]), "    ")


def build_summary(results: Results) -> list[str]:
    """Return the first two samples of each group, as lines for the terminal."""
    samples_by_group = _read_samples(results)
    return [f"{name}: {_format_sample(sample)}" for name, samples in samples_by_group.items() for sample in samples[:2]]


def find_tree_sample(samples: list[dict[str, Any]], lengths: range) -> dict[str, Any] | None:
    """Return the first record of samples.jsonl that has a tree and a word count in `lengths`, or None."""
    return next((sample for sample in samples if sample["heads"] and len(sample["words"]) in lengths), None)


def _read_samples(results: Results) -> dict[str, list[dict[str, Any]]]:
    groups = group_by_setting(results.evaluated_runs)
    return {name: samples for name, runs in groups.items() if (samples := runs[0].read_jsonl("samples"))}


def _format_sample(sample: dict[str, Any]) -> str:
    return " ".join(sample["words"]) + ("" if sample["ended"] else " …")
