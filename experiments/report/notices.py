"""Notices that precede all scores: missing, unfinished, stale or continued runs, and different training files."""

from collections.abc import Iterator

from experiments.markdown import escape_markdown
from experiments.report.results import Results, RunResults
from experiments.report.training import UNFINISHED, describe_state, list_environments


def build_blocks(results: Results) -> Iterator[str]:
    """Yield one paragraph for each notice that applies."""
    evaluated = [run for run in results.runs if run.is_evaluated]
    unfinished = [run for run in evaluated if describe_state(run) == UNFINISHED]
    finished = [run for run in evaluated if run not in unfinished]
    stale = [run for run in finished if _read_scored_epochs(run) - {run.read_json("progress")["best_epoch"]}]
    notices = {
        "Unfinished, so the scores may still improve": [_format_scored_epochs(run) for run in unfinished],
        "Scored before the best epoch, so evaluate again": [run.name for run in stale],
        "Continued on another processor or code version, so an uninterrupted run may differ": [
            _format_environments(run) for run in results.runs if run.description.get("continuations")
        ],
        "Started, but not yet evaluated": [run.name for run in results.runs if run not in evaluated],
        "Not run": [*results.missing_runs, *_list_missing_probe_results(results)],
    }
    yield from (f"**{title}:** {escape_markdown(', '.join(names))}." for title, names in notices.items() if names)
    by_checksum: dict[str, list[str]] = {}
    for run in results.evaluated_runs:
        by_checksum.setdefault(run.description["data"]["train"]["sha256"], []).append(run.name)
    if len(by_checksum) > 1:
        files = "; ".join(f"{', '.join(names)} (SHA-256 {checksum[:8]})" for checksum, names in by_checksum.items())
        yield (
            f"**Trained on different files:** {escape_markdown(files)}. Each run's attachment scores and its long and "
            "short subsets use the trees of its own corpus. The counts below are from one of the corpora."
        )


def _list_missing_probe_results(results: Results) -> list[str]:
    expected = [(run, stem) for run in results.probed_runs for stem in run.probe["results"]]
    return [f"{run.name}/{stem}" for run, stem in expected if not run.read_json(stem)]


def _format_environments(run: RunResults) -> str:
    environments = ", then ".join(f"{version} on {processor}" for processor, version in list_environments(run))
    return f"{run.name} ({environments})"


def _format_scored_epochs(run: RunResults) -> str:
    epochs = " and ".join(f"epoch {epoch}" for epoch in sorted(_read_scored_epochs(run)))
    return f"{run.name} (scored after {epochs})" if epochs else run.name


def _read_scored_epochs(run: RunResults) -> set[int]:
    """Return the epochs that dev.json and test.json record. Files from older versions record none."""
    return {run.read_metric(split, "epoch") for split in ("dev", "test")} - {None}
