"""Access to the result files in a recipe's output directory or in its published copy."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from experiments.comparison import Coverage, group_comparable
from experiments.report import thesis_values
from experiments.table import Number
from lmcore.data.reader import read_lines
from lmcore.errors import UserError
from lmcore.runtime.files import read_json

# For each evaluated subset: the stem of its JSON file, then its key in that file.
SUBSET_KEYS = {"dev": ("dev",), "test": ("test",), "long": ("test", "long"), "short": ("test", "short")}
PROBE_FILE = "probe.json"
JUDGE_RUN_NAME = "judge"  # a baseline that is reported with the CTC models


class RunResults:
    """The result files in the directory `path`. A missing file reads as empty, except for run.json."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        self._sentence_scores: dict[str, dict[str, Any]] = {}

    @cached_property
    def description(self) -> dict[str, Any]:
        """The contents of run.json."""
        return read_json(self.path / "run.json")

    @property
    def model(self) -> str:
        """The model's package name: `baseline`, `tlm` or `ctc_tree`."""
        return self.description["model"]

    @property
    def settings(self) -> dict[str, Any]:
        """The training settings."""
        return self.description["settings"]

    @property
    def is_evaluated(self) -> bool:
        """Whether the run has both development and test scores."""
        return bool(self.read_json("dev") and self.read_json("test"))

    @property
    def is_wikitext(self) -> bool:
        """Whether the run was evaluated on WikiText-2's test set."""
        test = self.read_json("test")
        return bool(test) and thesis_values.is_wikitext(test["tokens"] - test["sentences"])

    def read_coverage(self, stem: str) -> Coverage:
        """Return what the perplexities in STEM.json were measured on."""
        return Coverage(self.read_json(stem), self.description)

    def read_coverages(self, *subsets: str) -> dict[str, Coverage]:
        """Return the coverage of each of `subsets`, which are keys of `SUBSET_KEYS`, that the run was evaluated on."""
        coverages = {}
        for subset in subsets:
            stem, *keys = SUBSET_KEYS[subset]
            metrics = self.read_json(stem)
            if subset_metrics := metrics.get(keys[0]) if keys else metrics:
                coverages[subset] = Coverage(metrics | subset_metrics, self.description)
        return coverages

    def read_json(self, stem: str) -> dict[str, Any]:
        """Return the contents of STEM.json."""
        path = self.path / f"{stem}.json"
        return read_json(path) if path.exists() else {}

    def read_jsonl(self, stem: str) -> list[dict[str, Any]]:
        """Return the records of STEM.jsonl or STEM.jsonl.xz."""
        return list(map(json.loads, self._read_lines(f"{stem}.jsonl")))

    def read_metric(self, stem: str, *keys: str) -> Any:
        """Return the value at the nested `keys` of STEM.json, or None.

        For a baseline, every perplexity key gives its exact perplexity: only the TLM has several estimates.
        """
        metrics = self.read_json(stem)
        for key in keys[:-1]:
            metrics = metrics.get(key, {})
        return metrics.get("perplexity" if self.model == "baseline" and "perplexity" in keys[-1] else keys[-1])

    def read_sentence_scores(self, split: str = "test") -> dict[str, Any]:
        """Return the columns of SPLIT.sentences.tsv or SPLIT.sentences.tsv.xz by name, each of shape [sentences].

        For a baseline, `log_prob_one_sample` is its exact `log_prob`.
        """
        if split not in self._sentence_scores and (lines := self._read_lines(f"{split}.sentences.tsv")):
            table = np.genfromtxt(lines, names=True, delimiter="\t", ndmin=1)
            columns = {name: table[name] for name in table.dtype.names or ()}
            self._sentence_scores[split] = {"log_prob_one_sample": columns["log_prob"]} | columns
        return self._sentence_scores.get(split, {})

    def _read_lines(self, file_name: str) -> list[str]:
        """Read the lines of `file_name`, or else of the compressed copy that `publish` writes."""
        if (path := self.path / file_name).exists():
            return [line for _, line in read_lines(path)]
        if not (path := self.path / f"{file_name}.xz").exists():
            return []
        import lzma  # optional in Python builds, and only a published copy needs it

        try:
            return [line.decode() for line in lzma.decompress(path.read_bytes()).splitlines()]
        except (lzma.LZMAError, UnicodeDecodeError) as error:
            raise UserError(f"{path}: damaged, expected xz-compressed UTF-8 text: {error}") from None


class ProbedRun(RunResults):
    """The results of `probe` on a run in another directory. Files that probe.json does not list are outdated."""

    @cached_property
    def probe(self) -> dict[str, Any]:
        """The contents of probe.json."""
        return read_json(self.path / PROBE_FILE)

    @cached_property
    def description(self) -> dict[str, Any]:
        """The contents of the run's run.json."""
        return self.probe["run"]

    def read_json(self, stem: str) -> dict[str, Any]:
        """Return the contents of STEM.json, if probe.json lists it."""
        return super().read_json(stem) if stem in self.probe["results"] else {}


class Results:
    """The runs of one recipe.

    Args:
        path: The recipe's output directory, or its published copy.
        expected_runs: Run names in report order. If empty, all run directories in `path`, sorted by name.

    Attributes:
        runs: The expected runs that have started.
        probed_runs: The expected runs that `probe` evaluated, which are not among `runs`.
        missing_runs: The names of the others.
        language_model_runs: The baseline and TLM runs, without the CTC models' judge.
        evaluated_runs: The `language_model_runs` that have development and test scores.
        corpus_statistics: The contents of corpus/statistics.json; empty if the recipe preprocessed no corpus.
    """

    def __init__(self, path: Path, expected_runs: Sequence[str] = ()) -> None:
        self.path = path
        names = expected_runs or sorted(
            {file.parent.name for file in [*path.glob("*/run.json"), *path.glob(f"*/{PROBE_FILE}")]}
        )
        self.runs = [RunResults(path / name) for name in names if (path / name / "run.json").exists()]
        other_names = [name for name in names if not (path / name / "run.json").exists()]
        self.probed_runs = [ProbedRun(path / name) for name in other_names if (path / name / PROBE_FILE).exists()]
        self.missing_runs = [name for name in other_names if not (path / name / PROBE_FILE).exists()]
        self.language_model_runs = [
            run for run in self.runs if run.model in ("baseline", "tlm") and run.name != JUDGE_RUN_NAME
        ]
        self.evaluated_runs = [run for run in self.language_model_runs if run.is_evaluated]
        self.corpus_statistics = RunResults(path / "corpus").read_json("statistics")

    @property
    def is_wikitext(self) -> bool:
        """Whether there are `evaluated_runs`, and all were evaluated on WikiText-2."""
        return {run.is_wikitext for run in self.evaluated_runs} == {True}


type Group = dict[str, list[RunResults]]  # comparable runs, by their name without the seed


def group_runs(runs: Iterable[RunResults], *subsets: str) -> list[Group]:
    """Partition `runs` into groups whose perplexities on `subsets` are comparable, in `group_comparable`'s order."""
    return list(map(group_by_setting, group_comparable(runs, lambda run: run.read_coverages(*subsets))))


def group_by_setting[Run: RunResults](runs: Iterable[Run]) -> dict[str, list[Run]]:
    """Return `runs` by their name without the seed."""
    by_setting: dict[str, list[Run]] = {}
    for run in runs:
        by_setting.setdefault(strip_seed(run.name), []).append(run)
    return by_setting


def get_first_run(group: Group) -> RunResults:
    """Return the first run of `group`, whose vocabulary and sentences are those of all its runs."""
    return next(iter(group.values()))[0]


def strip_seed(name: str) -> str:
    """Remove `_seed=N` from a run name."""
    return re.sub(r"_seed=[^_]*", "", name)


def average_metric(runs: Sequence[RunResults], stem: str, *keys: str, spec: str = ".1f") -> Number:
    """Return the mean and the deviation of `read_metric(stem, *keys)` over the `runs` that have it."""
    return Number.from_samples([value for run in runs if (value := run.read_metric(stem, *keys)) is not None], spec)
