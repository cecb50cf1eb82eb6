"""Accuracy on minimal pairs, by phenomenon."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from experiments.report.document import Block
from experiments.report.results import Results, strip_seed
from experiments.table import Number, Table

BLIMP_PAIR_COUNT = 67000

type PairCounts = dict[str, Counter[str]]  # `pairs`, `correct`, `ties` and `unknown`, by phenomenon


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield the section, with a table for each set of pairs, if any run has a pairs.json."""
    by_pair_set: dict[tuple[tuple[str, int], ...], dict[str, PairCounts]] = {}
    for run in [*results.runs, *results.probed_runs]:
        if evaluation := run.read_json("pairs"):
            counts = count_pairs(evaluation)
            by_pair_set.setdefault(tuple((name, row["pairs"]) for name, row in counts.items()), {})[run.name] = counts
    if not by_pair_set:
        return
    yield "## Minimal pairs"
    yield (
        "A minimal pair is an acceptable sentence and a similar unacceptable one. The table gives the percentage of "
        "pairs in which the acceptable sentence has the higher probability. Chance is 50. A tie counts as wrong; "
        "sentences tie if they differ only in unknown words."
    )
    for pair_set, by_run in by_pair_set.items():
        if pair_set[-1][1] == BLIMP_PAIR_COUNT:
            yield (
                "The pairs are from the Benchmark of Linguistic Minimal Pairs (BLiMP). With far more training text, "
                "its paper's 5-gram model scores 61.2 and its LSTM 69.8."
            )
        yield _build_table(dict(pair_set), by_run)


def count_pairs(evaluation: dict[str, Any]) -> PairCounts:
    """Recover the counts of each phenomenon, and lastly the overall ones, from the output of `pairs`.

    Output without `tie_credit` is from a version that gave a tie half credit, and listed BLiMP's `s-selection` apart.
    """
    tie_credit = evaluation.get("tie_credit", 0.5)
    aliases = {} if "tie_credit" in evaluation else {"s-selection": "argument_structure"}
    counts: PairCounts = defaultdict(Counter)
    for phenomenon, scores in evaluation["phenomena"].items():
        counts[aliases.get(phenomenon, phenomenon)].update(
            pairs=scores["pairs"],
            correct=round(scores["accuracy"] * scores["pairs"] / 100 - tie_credit * scores["ties"]),
            ties=scores["ties"],
            unknown=round(scores["unknown_percent"] * scores["pairs"] / 100),
        )
    return dict(sorted(counts.items())) | {"overall": sum(counts.values(), Counter())}


def _build_table(pair_counts: dict[str, int], by_run: dict[str, PairCounts]) -> Table:
    by_setting: dict[str, list[str]] = {}
    for name in by_run:
        by_setting.setdefault(strip_seed(name), []).append(name)
    # A column of one run keeps the seed in its name, because the report's other tables may average more seeds.
    groups = {setting if len(names) > 1 else names[0]: names for setting, names in by_setting.items()}

    def average_percentages(names: list[str], key: str, spec: str) -> list[Number]:
        return [
            Number.from_samples([100 * by_run[name][phenomenon][key] / count for name in names], spec)
            for phenomenon, count in pair_counts.items()
        ]

    unknown = {name: average_percentages([name], "unknown", ".0f") for name in by_run}
    ties = {name: [Number(row["ties"], ",") for row in counts.values()] for name, counts in by_run.items()}
    columns = [("pairs", [Number(count, ",") for count in pair_counts.values()])]
    for label, by_name in ("% with an unknown word", unknown), ("ties", ties):
        first, *others = by_name.values()
        is_shared = all(cells == first for cells in others)
        columns += [(label, first)] if is_shared else [(f"{label}, {name}", cells) for name, cells in by_name.items()]
    columns += [(label, average_percentages(names, "correct", ".1f")) for label, names in groups.items()]
    rows = list(zip(pair_counts, *(cells for _, cells in columns), strict=True))
    return Table("minimal-pairs", ["phenomenon", *(label for label, _ in columns)], rows)
