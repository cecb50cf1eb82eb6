"""Perplexity and UAS (the thesis's Tables 5 and 6), by the standard metrics and by the thesis's metrics."""

from collections.abc import Iterator, Sequence

from experiments.comparison import GROUP_EXPLANATION, build_coverage_cells
from experiments.report.document import Block
from experiments.report.results import (
    SUBSET_KEYS,
    Group,
    Results,
    RunResults,
    average_metric,
    get_first_run,
    group_runs,
)
from experiments.report.thesis_values import LONG_SENTENCE_COUNT, SHORT_SENTENCE_COUNT
from experiments.table import Number, Table

SPLITS, LENGTH_SUBSETS = ("dev", "test"), ("long", "short")


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield the section with the score tables of both metrics, if any baseline or TLM has been evaluated."""
    if not (groups := group_runs(results.evaluated_runs, *SPLITS)):
        return
    spec = ".2f" if all(run.read_metric("test", "perplexity") < 20 for run in results.evaluated_runs) else ".1f"
    yield "## Perplexity and UAS" + " (Tables 5 and 6)" * results.is_wikitext
    if len(groups) > 1:
        yield GROUP_EXPLANATION
    for number, group in enumerate(groups, 1):
        yield f"**Group {number}.** " * (len(groups) > 1) + " ".join(_describe_test_set(results, get_first_run(group)))
    if any(len(runs) > 1 for group in groups for runs in group.values()):
        yield "A value with ± is the mean and the standard deviation over training seeds."
    yield "### Standard metrics"
    yield (
        "Use these to compare models. The baseline's perplexity is exact. A TLM's is a sum over derivations, "
        "estimated by a particle filter: each particle follows one sampled derivation. "
        "UAS uses the parser's highest-scoring actions, and excludes `<EOS>`."
    )
    yield from _build_score_tables("scores", groups, {"PP": ("perplexity", spec), "UAS": ("uas", ".1f")})
    yield "### The thesis's metrics"
    yield (
        "The baseline's perplexity is exact. A TLM's follows one sampled derivation, so it is an overestimate. UAS "
        "uses that derivation, and counts `<EOS>` as correct. These values are not comparable with the standard ones."
    )
    metrics = {"PP": ("perplexity_one_sample", spec), "UAS": ("uas_thesis", ".1f")}
    yield from _build_score_tables("scores-thesis-metrics", groups, metrics)


def build_summary(results: Results) -> list[str]:
    """Return a table of test scores for each comparable group, as lines for the terminal."""
    header: list[object] = ["test", "perplexity", "by one sample", "UAS", "% unknown", "left out"]
    truth = RunResults(results.path).read_json("truth")
    groups = group_runs(results.evaluated_runs, "test")
    rows: list[list[object]] = []
    for group in groups:
        rows += [[""], header] if rows else [header]
        for name, runs in group.items():
            keys, coverages = ("perplexity", "perplexity_one_sample", "uas"), runs[0].read_coverages("test")
            scores = [average_metric(runs, "test", key, spec=".2f") for key in keys]
            rows.append([name, *scores, *build_coverage_cells(coverages).values()])
        if truth and not get_first_run(group).read_metric("test", "unknown"):
            rows.append(["true perplexity", f"{truth['test']:.2f}"])
    width = max((len(str(row[0])) for row in rows), default=0)
    lines = [(f"{row[0]!s:<{width}}" + "".join(f"{cell!s:>15}" for cell in row[1:])).rstrip() for row in rows]
    return lines + ["", GROUP_EXPLANATION] * (len(groups) > 1)


def _build_score_tables(name: str, groups: list[Group], metrics: dict[str, tuple[str, str]]) -> Iterator[Block]:
    """Yield a table for each of `groups`. `metrics` gives each column label's key in the results and its format."""

    def build_table(table_name: str, group: Group, subsets: Sequence[str], coverage_subsets: Sequence[str]) -> Table:
        records = []
        for model, runs in group.items():
            record: dict[str, object] = {"model": model}
            if metrics["PP"][0] == "perplexity":
                record["particles"] = Number(runs[0].read_metric("test", "particles"), "d")
            for label, (key, spec) in metrics.items():
                record |= {f"{label} {s}": average_metric(runs, *SUBSET_KEYS[s], key, spec=spec) for s in subsets}
            records.append(record | build_coverage_cells(runs[0].read_coverages(*coverage_subsets)))
        return Table.from_records(table_name, records)

    for number, group in enumerate(groups, 1):
        if len(groups) > 1:
            yield f"Group {number}:"
        # Runs that were evaluated against different trees have different long sentences.
        runs = [run for seeds in group.values() for run in seeds if run.read_coverages(*LENGTH_SUBSETS)]
        if len(subset_groups := group_runs(runs, *LENGTH_SUBSETS)) < 2:
            yield build_table(name, group, list(SUBSET_KEYS), SPLITS)
            continue
        yield build_table(name, group, SPLITS, SPLITS)
        for subset_group in subset_groups:
            long_count = get_first_run(subset_group).read_metric("test", "long", "sentences")
            yield f"With the trees by which {long_count:,} sentences are long:"
            yield build_table(f"{name}-by-length", subset_group, LENGTH_SUBSETS, LENGTH_SUBSETS)


def _describe_test_set(results: Results, run: RunResults) -> Iterator[str]:
    test = run.read_json("test")
    yield f"The test set has {test['sentences']:,} sentences and {test['tokens']:,} tokens, including `<EOS>`."
    yield f"Of the tokens, {test['unknown_percent']:.1f}% are unknown (outside the vocabulary)."
    if truth := RunResults(results.path).read_json("truth"):
        yield (
            f"The true perplexity, under the grammar that generated the text, is {truth['dev']:.2f} on the development "
            f"set and {truth['test']:.2f} on the test set. The grammar's entropy gives {truth['perplexity']:.2f}."
            + " The grammar has no unknown words, so these values are not comparable with the models'."
            * bool(test["unknown"])
        )
    if "long" in test:
        thesis_counts = f" (in the thesis, {LONG_SENTENCE_COUNT:,} and {SHORT_SENTENCE_COUNT:,})" * run.is_wikitext
        yield (
            f"{test['long']['sentences']:,} sentences are **long**: they have a word 10 or more positions from its "
            f"head. The other {test['short']['sentences']:,} are **short**{thesis_counts}."
        )
        if results.corpus_statistics:
            yield "UAS is measured against the model-labelled trees."
