"""The rule on which perplexities may be compared, for sweeps, reports and the terminal summary.

A closed-vocabulary perplexity falls when more tokens are unknown or long sentences are left out. So two perplexities
are ranked together, averaged or subtracted only if they have the same vocabulary and the same sentences.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from experiments.table import Number

GROUP_EXPLANATION = (
    "Scores in different groups have different vocabularies, sentences or definitions, and are not comparable. "
    "The group with the fewest unknown and left-out tokens of a file is first."
)


@dataclass(frozen=True)
class Coverage:
    """The vocabulary and the sentences that a score was measured on.

    Attributes:
        metrics: The output of `evaluate`, or a split's entry in run.json.
        description: The contents of the scored run's run.json.
        score_name: What was measured. Scores of different names are not comparable.
    """

    metrics: Mapping[str, Any]
    description: Mapping[str, Any]
    score_name: str = "perplexity"

    @property
    def unknown_percent(self) -> float:
        """The percentage of the scored tokens that are outside the vocabulary."""
        return 100 * self.metrics["unknown"] / max(self.metrics["tokens"], 1)

    @property
    def left_out_count(self) -> int:
        """The number of the file's sentences that were not scored."""
        return self.metrics.get("too_long", 0)

    def is_comparable(self, other: Coverage) -> bool:
        """Return whether both scores measure the same quantity, with the same vocabulary, on the same sentences."""
        if self._get_signature() != other._get_signature():
            return False
        keys = "vocabulary_sha256", "data_sha256"
        if all(coverage.metrics.get(key) for coverage in (self, other) for key in keys):
            return all(self.metrics[key] == other.metrics[key] for key in keys)
        return bool(self._infer_vocabulary_keys() & other._infer_vocabulary_keys())

    def describe(self) -> str:
        """Format the counts, as in `200 sentences (3 left out), with 5.0% of the tokens unknown`."""
        sentences = f"{self.metrics['sentences']:,} sentences ({self.left_out_count:,} left out)"
        return f"{sentences}, with {self.unknown_percent:.1f}% of the tokens unknown"

    def _get_signature(self) -> tuple[object, ...]:
        is_given_tree = self.description["settings"].get("decoder") == "dependency"
        return self.score_name, is_given_tree, *(self.metrics[key] for key in ("sentences", "tokens", "unknown"))

    def _infer_vocabulary_keys(self) -> set[tuple[object, ...]]:
        """Return keys that each identify the vocabulary, for older results that lack `vocabulary_sha256`."""
        train, settings = self.description["data"]["train"], self.description["settings"]
        counts = train["sentences"], train["tokens"], train["unknown"]
        # Two parses of one text have different checksums. Equal unknown counts match them, unless those are all 0.
        checksum = None if train["unknown"] or self.metrics["unknown"] else train["sha256"]
        return {(train["sha256"], settings["vocab"], settings["min_count"]), (checksum, *counts)}


type Coverages = Mapping[str, Coverage]  # by the name of the evaluated subset, such as `dev`


def group_comparable[Item](items: Iterable[Item], get_coverages: Callable[[Item], Coverages]) -> list[list[Item]]:
    """Partition `items` into groups whose members are all comparable, on each subset that two of them share.

    Returns:
        The groups, with the fewest unknown and left-out tokens in their first subset first. Items keep their order.
    """
    groups: list[list[tuple[Item, Coverages]]] = []
    for item in items:
        coverages = get_coverages(item)
        for group in groups:
            if all(coverages[key].is_comparable(other[key]) for _, other in group for key in coverages.keys() & other):
                group.append((item, coverages))
                break
        else:
            groups.append([(item, coverages)])
    order = _sort_indices([next(iter(group[0][1].values())) for group in groups])
    return [[item for item, _ in groups[index]] for index in order]


def build_coverage_cells(coverages: Coverages) -> dict[str, Number]:
    """Return the cells that accompany a row's perplexities, by column name. A subset's name may be empty."""
    unknown = {f"% unknown {name}".strip(): Number(value.unknown_percent) for name, value in coverages.items()}
    left_out = {f"left out {name}".strip(): Number(value.left_out_count, ",") for name, value in coverages.items()}
    return unknown | left_out


def _sort_indices(coverages: list[Coverage]) -> list[int]:
    """Return the indices of `coverages` by ascending count of unknown and left-out tokens, keeping each file together.

    No result records the tokens that were left out, but within one file the known tokens give the same order. Files
    are ordered by the unknown share of their first entry.
    """
    known_counts = [coverage.metrics["tokens"] - coverage.metrics["unknown"] for coverage in coverages]
    by_file: dict[tuple[str, int], list[int]] = {}
    for index in sorted(range(len(coverages)), key=lambda index: -known_counts[index]):
        coverage = coverages[index]
        sentence_count = coverage.metrics["sentences"] + coverage.left_out_count
        by_file.setdefault((coverage.description["data"]["dev"]["sha256"], sentence_count), []).append(index)
    files = sorted(by_file.values(), key=lambda indices: coverages[indices[0]].unknown_percent)
    return [index for indices in files for index in indices]
