"""Print a sweep's table in Markdown, and write OUT/sweep.csv (a row per setting) and OUT/runs.csv (a row per run).

Settings are sorted by development score, within groups of the same vocabulary and sentences.
"""

import itertools
import re
import statistics
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from experiments.comparison import GROUP_EXPLANATION, Coverage, build_coverage_cells, group_comparable
from experiments.outputs import write_outputs
from experiments.report.results import RunResults, group_by_setting, strip_seed
from experiments.runner.stage import read_record
from experiments.table import Table
from lmcore.cli.command import CommandParser, run_command
from lmcore.errors import UserError
from lmcore.runtime.ownership import is_replaceable

SCORE_COLUMNS = ["setting", "score", "dev mean", "dev sd", "dev min", "dev max", "seeds", "failed", "unfinished"]
HEADER = [*SCORE_COLUMNS, "group", "sentences", "% unknown", "left out"]


class SweepRun(RunResults):
    """The result files and the stage records of one run."""

    def __init__(self, output_directory: Path, name: str) -> None:
        super().__init__(output_directory / name)
        self.name = name
        # The states come from the stage records, because a failed run may still have the files of an earlier attempt.
        stages = "train", "dev", "test"
        self.stage_states = {stage: read_record(output_directory, f"{name}/{stage}").get("state") for stage in stages}

    @property
    def state(self) -> str:
        """`done` if the run has a development score, or else `failed` or `unfinished`."""
        states = {self.stage_states["train"], self.stage_states["dev"]}
        return "done" if states == {"done"} else "failed" if states & {"failed", "running"} else "unfinished"

    @cached_property
    def score(self) -> tuple[str, float]:
        """The name and the value of the development score."""
        if (perplexity := self.read_json("dev")["perplexity"]) is not None:
            return "perplexity", perplexity
        progress = self.read_json("progress")  # an autoencoder has a loss, but no perplexity
        return progress["score_name"], progress["best_score"]

    def is_scored(self, split: str) -> bool:
        """Return whether SPLIT.json is from the finished run."""
        return self.state == self.stage_states[split] == "done"

    def read_score_coverage(self, split: str) -> Coverage:
        """Return what the run's score on `split` was measured on."""
        return Coverage(self.read_json(split), self.description, self.score[0])


def group_runs(runs: list[SweepRun], split: str) -> list[list[SweepRun]]:
    """Partition those `runs` that have a score on `split` into comparable groups."""
    scored = [run for run in runs if run.is_scored(split)]
    return group_comparable(scored, lambda run: {split: run.read_score_coverage(split)})


def build_setting_rows(runs: list[SweepRun]) -> list[list[object]]:
    """Return rows of HEADER's columns: by group, then by ascending mean score. Settings without a score come last.

    A setting whose seeds are in several groups has a row in each, and the first counts its runs without a score.
    """
    unscored = group_by_setting(run for run in runs if run.state != "done")

    def pop_state_counts(setting: str) -> list[int]:
        states = [run.state for run in unscored.pop(setting, [])]
        return [states.count("failed"), states.count("unfinished")]

    rows: list[list[object]] = []
    for number, group in enumerate(group_runs(runs, "dev"), 1):
        scores_by_setting = {name: [run.score[1] for run in seeds] for name, seeds in group_by_setting(group).items()}
        for setting, scores in sorted(scores_by_setting.items(), key=lambda item: (statistics.fmean(item[1]), item[0])):
            coverage = next(run for run in group if strip_seed(run.name) == setting).read_score_coverage("dev")
            deviation = f"{statistics.stdev(scores):.3f}" if len(scores) > 1 else ""
            summary = f"{statistics.fmean(scores):.3f}", deviation, f"{min(scores):.3f}", f"{max(scores):.3f}"
            counts = len(scores), *pop_state_counts(setting), number, coverage.metrics["sentences"]
            rows.append(
                [setting, coverage.score_name, *summary, *counts, *build_coverage_cells({"": coverage}).values()]
            )
    for setting in sorted(unscored):
        failed_count, unfinished_count = pop_state_counts(setting)
        state = "failed" if failed_count else "unfinished"
        rows.append([setting, state, "", "", "", "", 0, failed_count, unfinished_count, "", "", "", ""])
    return rows


def format_setting_tables(rows: list[list[object]]) -> str:
    """Format `rows` as Markdown: one table, or one for each group if there are several."""
    index = HEADER.index("group")
    if len({row[index] for row in rows} - {""}) < 2:
        return Table("sweep", HEADER, rows).format_markdown()
    tables = [Table("sweep", HEADER, list(group)) for _, group in itertools.groupby(rows, lambda row: row[index])]
    return "\n\n".join([GROUP_EXPLANATION, *(table.format_markdown() for table in tables)])


def build_run_table(runs: list[SweepRun]) -> Table:
    """Return a row for each of `runs`, with its options, and every number that `evaluate` printed for each split."""
    records = {run.name: {"run": run.name, "setting": strip_seed(run.name), "state": run.state} for run in runs}
    for run in runs:
        records[run.name] |= _read_options(run)
    scores: dict[str, dict[str, Any]] = {run.name: {} for run in runs}
    for split in "dev", "test":
        for number, group in enumerate(group_runs(runs, split), 1):
            for run in group:
                if split == "dev":
                    scores[run.name] |= {"score_name": run.score[0], "score": run.score[1]}
                left_out_count = run.read_score_coverage(split).left_out_count
                metrics = {"group": number, "left_out": left_out_count} | run.read_json(split)
                scores[run.name] |= dict(_flatten_metrics(split, metrics))
    options = Table.from_records("runs", list(records.values()))
    metrics_table = Table.from_records("runs", list(scores.values()))
    rows = [[*left, *right] for left, right in zip(options.rows, metrics_table.rows, strict=True)]
    return Table("runs", [*options.header, *metrics_table.header], rows)


def _read_options(run: SweepRun) -> dict[str, Any]:
    """Return the model and the settings of a trained run. For any other, return the options that its name gives."""
    if run.stage_states["train"] == "done":
        return {"model": run.model} | run.settings
    options = re.findall(r"_([a-z][a-z-]*)=([^_]*)", run.name)
    return {name.replace("-", "_"): {"on": True, "off": False}.get(value, value) for name, value in options}


def _flatten_metrics(prefix: str, metrics: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in metrics.items():
        if not isinstance(value, Mapping):
            yield f"{prefix}_{key}", value
        elif key != "by_head_distance":
            yield from _flatten_metrics(f"{prefix}_{key}", value)


def main() -> None:
    """Run the command."""
    parser = CommandParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="the recipe's output directory")
    parser.add_argument("runs", nargs="+", metavar="RUN", help="run names; those differing only in _seed=N share a row")
    options = parser.parse_args()
    if not options.out.is_dir():
        raise UserError(f"{options.out}: not a directory, expected a recipe's output directory")
    runs = [SweepRun(options.out, name) for name in dict.fromkeys(options.runs)]
    rows = build_setting_rows(runs)
    tables = Table("sweep", HEADER, rows), build_run_table(runs)
    files = {f"{table.name}.csv": table.format_csv().encode() for table in tables}
    path = options.out / "sweep.csv"
    is_unrecorded_table = path.is_file() and is_replaceable(path, header=f"{','.join(SCORE_COLUMNS)}\n".encode())
    write_outputs(options.out / "sweep.files.json", files, [path.name] if is_unrecorded_table else [])
    print(format_setting_tables(rows))


if __name__ == "__main__":
    run_command(main)
