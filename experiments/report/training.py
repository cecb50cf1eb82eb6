"""Learning curves, and each run's training state and cost."""

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from experiments.comparison import Coverage, group_comparable
from experiments.report.document import Block
from experiments.report.plots import LinePlot
from experiments.report.results import Results, RunResults, group_by_setting
from experiments.report.thesis_values import EARLY_STOPPING_EPOCHS, MAX_EPOCHS, is_full_size
from experiments.table import MISSING_CELL, Number, Table

UNFINISHED = "unfinished"


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield the training section, if any run has started."""
    if not results.runs:
        return
    rows = []
    for run in results.runs:
        epochs = run.read_jsonl("metrics")
        best_epoch = run.read_json("progress").get("best_epoch") or MISSING_CELL
        core_hours = Number(epochs[-1]["core_seconds"] / 3600 if epochs else None, ".2f")
        projectivised_count = run.description["data"]["train"].get("lifted", MISSING_CELL)
        environment = [", ".join(dict.fromkeys(values)) for values in zip(*list_environments(run), strict=True)]
        rows.append(
            [run.name, describe_state(run), len(epochs), best_epoch, core_hours, projectivised_count, *environment]
        )
    yield "## Training"
    yield from _build_curve_blocks(
        [run for run in results.runs if run.model != "ctc_tree" and run.read_jsonl("metrics")]
    )
    header = ["run", "state", "epochs", "best epoch", "core-hours", "trees projectivised", "processor", "code version"]
    yield Table("training", header, rows)
    if any(is_full_size(run.description) for run in results.runs):
        yield (
            f"The thesis trains for at most {MAX_EPOCHS} epochs, and its code stops after {EARLY_STOPPING_EPOCHS} "
            "epochs without improvement."
        )


def list_environments(run: RunResults) -> list[tuple[str, str]]:
    """Return the processor and the code version with which `run` started, and then those of each continuation."""
    records = [run.description, *run.description.get("continuations", [])]
    return [(record["processor"], record["code"]["commit"] or record["code"]["version"]) for record in records]


def describe_state(run: RunResults) -> str:
    """Return `finished`, `UNFINISHED` or the reason for an early stop.

    A full-size run that reached an epoch limit below the thesis's without stopping early is `UNFINISHED`.
    """
    progress, stopping_epochs = run.read_json("progress"), run.settings["patience"]
    if progress.get("state") != "finished":
        return UNFINISHED
    if 0 < stopping_epochs <= progress["epoch"] - progress["best_epoch"]:
        return f"stopped after {stopping_epochs} epoch{'s' * (stopping_epochs > 1)} without improvement"
    return UNFINISHED if is_full_size(run.description) and progress["epoch"] < MAX_EPOCHS else "finished"


def _build_curve_blocks(runs: list[RunResults]) -> Iterator[Block]:
    """Yield a plot of development perplexity for each comparable group of `runs`."""

    def read_coverage(run: RunResults) -> Coverage:
        return Coverage(run.read_json("dev") or run.description["data"]["dev"], run.description)

    def adjust_axes(axes: Axes) -> None:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    for group in group_comparable(runs, lambda run: {"dev": read_coverage(run)}):
        curves = {
            name: [{epoch["epoch"]: epoch["score"] for epoch in run.read_jsonl("metrics")} for run in seeds]
            for name, seeds in group_by_setting(group).items()
        }
        title = read_coverage(group[0]).describe()
        yield LinePlot(
            "learning-curves", "Learning curves", curves, "epoch", "development perplexity", adjust_axes, title
        )
    if any(run.model == "tlm" for run in runs):
        yield "A TLM's curve uses one sampled derivation, an overestimate: it selects an epoch but ranks no models."
