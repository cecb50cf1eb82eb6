"""The section "Does syntax help?": paired perplexity differences between models, and the conclusion they support."""

import math
import statistics
from collections.abc import Iterator

import numpy as np

from experiments.comparison import build_coverage_cells
from experiments.markdown import escape_markdown
from experiments.report.bootstrap import RESAMPLE_COUNT, Estimate, estimate_perplexities
from experiments.report.document import Block
from experiments.report.plots import LinePlot
from experiments.report.results import Group, Results, get_first_run, group_by_setting, group_runs
from experiments.table import Number, Table

# What the difference between a model and a reference model measures, by (model, reference).
CONTRASTS = {
    ("tlm-mlp", "no-parser"): "the stack versus the last two words, without a parser",
    ("tlm", "control"): "the stack versus the last two words, without a parser",
    ("tlm-mlp", "side-parser"): "the stack versus the last two words, with parsing as an auxiliary task",
    ("side-parser", "no-parser"): "parsing as an auxiliary task",
    ("tlm-mlp", "chain-trees"): "real trees versus trees in which each word's head is the next word",
    ("tlm-mlp", "baseline"): "the thesis's comparison, with equal numbers of recurrent layers",
    ("tlm-mlp", "baseline-as-released"): "the thesis's comparison, as it was run",
    ("no-parser", "baseline-as-released"): "the thesis's comparison, with syntax removed",
    ("no-parser", "baseline"): "the generator network, without syntax",
    ("baseline-as-released", "baseline"): "one recurrent layer versus two",
    ("tlm-lstm", "tlm-mlp"): "an LSTM generator",
    ("tlm-lstm-as-released", "tlm-lstm"): "resetting the LSTM generator's state at each word",
}

type Differences = dict[tuple[str, str], dict[str, Estimate]]  # in percent, by (model, reference) and then by subset


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield the section, if both models of any contrast were evaluated. Only comparable ones get a difference."""
    groups = group_runs(results.evaluated_runs, "test")
    blocks = [block for group in groups for block in _build_group_blocks(_select_paired_runs(group))]
    by_setting = group_by_setting(results.evaluated_runs)
    incomparable = [
        " and ".join(
            f"{escape_markdown(name)} on {by_setting[name][0].read_coverage('test').describe()}," for name in pair
        )
        for pair in _select_contrasts(by_setting)
        if not any(pair in _select_contrasts(group) for group in groups)
    ]
    if blocks or incomparable:
        yield "## Does syntax help?"
    for pair_text in incomparable:
        yield f"**Not comparable:** {pair_text} have different vocabularies or test sentences."
    yield from blocks


def _select_contrasts(group: Group) -> list[tuple[str, str]]:
    return [(model, reference) for model, reference in CONTRASTS if model in group and reference in group]


def _build_group_blocks(group: Group) -> Iterator[Block]:
    if not (pairs := _select_contrasts(group)):
        return
    columns = get_first_run(group).read_sentence_scores()
    log_probs = [np.array([run.read_sentence_scores()["log_prob"] for run in runs]) for runs in group.values()]
    masks = {"all": columns["long"] >= 0, "long": columns["long"] == 1, "short": columns["long"] == 0}
    differences: Differences = {pair: {} for pair in pairs}
    for seed, (subset, mask) in enumerate(masks.items()):
        if mask.any():
            estimates = estimate_perplexities(columns["tokens"][mask], [scores[:, mask] for scores in log_probs], seed)
            by_model = dict(zip(group, estimates, strict=True))
            for model, reference in pairs:
                differences[model, reference][subset] = by_model[model].compute_percent_change(by_model[reference])
    records = [
        {"model": model, "reference": reference, "effect measured": CONTRASTS[model, reference]}
        | {"seeds": f"{len(group[model])}, {len(group[reference])}"}
        | {subset: estimate.to_percent_cell() for subset, estimate in differences[model, reference].items()}
        | build_coverage_cells({"": group[model][0].read_coverage("test")})
        for model, reference in pairs
    ]
    has_single_seed = min(map(len, group.values())) == 1
    if conclusion := " ".join(_describe_conclusion(differences, has_single_seed)):
        yield conclusion
    yield (
        "The table gives the relative difference in standard test perplexity. A negative value means that the model is "
        "better than the reference. The 95% confidence interval in parentheses is from a paired bootstrap with "
        f"{RESAMPLE_COUNT:,} resamples of the sentences and the training seeds."
        + " With one seed, the interval excludes the variance of training and is too narrow."
        * has_single_seed
    )
    yield Table.from_records("syntax", records)
    yield from _build_head_distance_blocks(group, [pair for pair in pairs if pair[0] in ("tlm-mlp", "tlm")])


def _select_paired_runs(group: Group) -> Group:
    """Select the models whose sentence scores have trees, and the same sentence lengths as the first such model's."""
    selected, expected_lengths = {}, None
    for name, runs in group.items():
        tables = [run.read_sentence_scores() for run in runs]
        if all("long" in table for table in tables):
            expected_lengths = tables[0]["tokens"] if expected_lengths is None else expected_lengths
            if all(np.array_equal(table["tokens"], expected_lengths) for table in tables):
                selected[name] = runs
    return selected


def _describe_conclusion(differences: Differences, has_single_seed: bool) -> Iterator[str]:
    """Yield the sentences of the conclusion, if the TLM was compared with its control without a parser."""
    control = differences.get(("tlm-mlp", "no-parser")) or differences.get(("tlm", "control"))
    if not control:
        return
    overall = {pair: by_subset["all"].to_percent_cell() for pair, by_subset in differences.items()}
    verdict = {-1: "helps", 0: "makes no measurable difference", 1: "hurts"}[control["all"].sign]
    yield f"**{'With one seed, which is not conclusive' if has_single_seed else 'In these runs'}, syntax {verdict}.**"
    yield "The control is the same network without a parser, and with the last two words in place of the stack."
    yield f"The TLM's perplexity differs from the control's by {control['all'].to_percent_cell()}."
    if (parsing := overall.get(("side-parser", "no-parser"))) and (stack := overall.get(("tlm-mlp", "side-parser"))):
        yield f"Learning to parse accounts for {parsing}, and generating from the stack for {stack}."
    if (long := control.get("long")) and (short := control.get("short")):
        comparison = {-1: "better", 0: "neither better nor worse", 1: "worse"}[(long - short).sign]
        yield f"Relative to the control, the TLM does {comparison} on long sentences than on short ones:"
        yield f"{long.to_percent_cell()} and {short.to_percent_cell()}."
    tlm_change, control_change = (overall.get((model, "baseline-as-released")) for model in ("tlm-mlp", "no-parser"))
    if tlm_change and control_change:
        yield f"Relative to `baseline-as-released`, the TLM differs by {tlm_change}, the control by {control_change}."


def _build_head_distance_blocks(group: Group, pairs: list[tuple[str, str]]) -> Iterator[Block]:
    def compute_surprisal(name: str, distance: str) -> float:
        bins = [run.read_metric("test", "by_head_distance", distance) for run in group[name]]
        return statistics.fmean(-totals["log_prob"] / totals["tokens"] / math.log(2) for totals in bins)

    def collect_word_counts(*names: str) -> set[tuple[int, ...]]:
        tables = [run.read_json("test")["by_head_distance"] for name in names for run in group[name]]
        return {tuple(totals["tokens"] for totals in table.values()) for table in tables}

    # Runs that were evaluated against different trees have different words at each distance.
    if not (pairs := [pair for pair in pairs if len(collect_word_counts(*pair)) == 1]):
        return
    bins = group[pairs[0][0]][0].read_json("test")["by_head_distance"]
    distances = [distance for distance, totals in bins.items() if totals["tokens"]]
    rows: list[list[object]] = [["words", *(Number(bins[distance]["tokens"], ",") for distance in distances)]]
    curves = {}
    for model, reference in pairs:
        curve = {d.replace(" ", "\n"): compute_surprisal(model, d) - compute_surprisal(reference, d) for d in distances}
        curves[f"{model} − {reference}"] = [curve]
        rows.append([f"{model} − {reference}", *(Number(bits, "+.3f") for bits in curve.values())])
    yield "### Surprisal by head distance"
    yield (
        "Surprisal is a word's negative log probability, in bits. The table gives the difference in mean surprisal, by "
        "the distance and direction from a word to its head. A negative value means that the TLM predicts better."
    )
    yield LinePlot(
        "head-distance",
        "Difference in surprisal by head distance",
        curves,
        "position of the word's head",
        "difference in surprisal (bits)",
        lambda axes: axes.axhline(0, color="black", linewidth=0.8),
    )
    yield Table("head-distance", ["head position", *distances], rows)
