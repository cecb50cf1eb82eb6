"""The fit to reading times, and each predictor's convergence in the particle count."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from experiments.download import read_digests
from experiments.markdown import escape_markdown
from experiments.report.bootstrap import Estimate, estimate_rate
from experiments.report.document import Block
from experiments.report.plots import Curve, IntervalPlot, LinePlot, set_particle_axis
from experiments.report.results import ProbedRun, Results, group_by_setting
from experiments.table import Number, Table

STEM = "reading-times"
GAIN_LABEL = "gain in log likelihood, nats per 1,000 words"
CLOSED_SURPRISAL = "surprisal"  # only a check on the treatment of unknown words, so it is not plotted

METHOD = """\
A linear regression predicts each word's mean reading time in milliseconds. Each of the {story_count} stories is \
predicted by a regression on the others. A **gain** is the increase in the log likelihood of those predictions, in \
nats per 1,000 words, when a predictor's values for the word and for the previous word are added. Higher is \
better, and a predictor of no use has a gain just below zero.

- The **controls** are the word's position in its story, and the length and the log frequency of the word and of \
the previous word. Frequencies are counted in {frequency_text}, so the controls are the same for every model.
- **open\\_surprisal** is the word's negative log probability in bits, given the earlier words of its sentence. \
For an unknown word, it includes the cost of the spelling. So every model is fitted to the same {word_count:,} \
words: all that have a reading time and a previous word. **surprisal** charges only for `<UNK>`, and is shown as a \
check.
- **entropy** is that of the next-word distribution before the word. **action\\_count** is the expected number of \
arcs that the parser makes before it, **stack\\_depth** the expected size of the stack, and **reanalysis** the \
divergence between the distributions over derivations after and before it.

A word includes its punctuation, where the parser completes many arcs. The **gain after punctuation** also \
controls for whether the word and the previous word end in a punctuation mark; a gain that disappears there is no \
evidence for the parser. The 95% intervals resample stories and seeds. With few stories they are too narrow, and \
they are not corrected for the number of predictors. The coefficients, in milliseconds per unit, are from a \
regression on all stories."""


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield a section for each data set that `probe` fitted."""
    by_data: dict[tuple[str, str], list[ProbedRun]] = {}
    for run in results.probed_runs:
        if summary := run.read_json(STEM):
            by_data.setdefault((summary["data_sha256"], summary["frequency_text_sha256"]), []).append(run)
    for (data_checksum, text_checksum), runs in by_data.items():
        word_counts = runs[0].read_json(STEM)["word_counts"]
        is_wikitext = text_checksum == read_digests("wikitext-2-raw")["wikitext-2-raw/wiki.train.raw"]
        frequency_text = "the raw training set of WikiText-2" if is_wikitext else "the file of `--frequency-text`"
        yield "## Reading times"
        if data_checksum in read_digests("natural-stories").values():
            yield "The self-paced reading times are from the Natural Stories corpus (Futrell et al. 2021)."
        yield METHOD.format(story_count=len(word_counts), word_count=sum(word_counts), frequency_text=frequency_text)
        groups = group_by_setting(runs)
        yield from _build_gain_blocks(groups)
        yield from _build_known_word_blocks(runs)
        for name, group in groups.items():
            yield from _build_convergence_blocks(name, group)


def estimate_gains(runs: Sequence[ProbedRun], key: str = "gains") -> dict[str, Estimate]:
    """Return each predictor's gain of the kind `key` with the most particles, averaged over the seeds `runs`."""
    word_counts = np.array(runs[0].read_json(STEM)["word_counts"], dtype=float)
    return {
        predictor: estimate_rate(word_counts, _collect_statistic(runs, predictor, key), 1000)
        for predictor in runs[0].read_json(STEM)["estimates"][-1]["predictors"]
    }


def _collect_statistic(runs: Sequence[ProbedRun], predictor: str, key: str) -> Any:
    """Return the statistic `key` of `predictor` with the most particles, as an array whose first axis is `runs`."""
    return np.array([run.read_json(STEM)["estimates"][-1]["predictors"][predictor][key] for run in runs])


def _build_gain_blocks(groups: Mapping[str, Sequence[ProbedRun]]) -> Iterator[Block]:
    records, plotted = [], {}
    for name, runs in groups.items():
        gains, punctuation_gains = estimate_gains(runs), estimate_gains(runs, "gains_after_punctuation")
        for label, estimates in (name, gains), (f"{name}, after punctuation", punctuation_gains):
            plotted[label] = {predictor: gain for predictor, gain in estimates.items() if predictor != CLOSED_SURPRISAL}
        for predictor, gain in gains.items():
            story_gains = _collect_statistic(runs, predictor, "gains").mean(0)
            coefficients = _collect_statistic(runs, predictor, "coefficients").T.tolist()
            records.append(
                {
                    "model": name,
                    "predictor": predictor,
                    "added to": "controls" if predictor.endswith("surprisal") else "controls and open_surprisal",
                    "gain": gain.to_cell("+.2f"),
                    "stories with a gain": int((story_gains > 0).sum()),
                    "gain after punctuation": punctuation_gains[predictor].to_cell("+.2f"),
                    "coefficient, word": Number.from_samples(coefficients[0], "+.2f"),
                    "coefficient, previous word": Number.from_samples(coefficients[1], "+.2f"),
                }
            )
    yield IntervalPlot(STEM, "The gain in log likelihood from each predictor", plotted, GAIN_LABEL)
    yield Table.from_records(STEM, records)


def _build_known_word_blocks(runs: Sequence[ProbedRun]) -> Iterator[Block]:
    records = []
    for run in runs:
        record: dict[str, object] = {"run": run.name, "% unknown": Number(run.read_metric(STEM, "unknown_percent"))}
        if known := run.read_metric(STEM, "known_words"):
            gain = estimate_rate(np.array(known["word_counts"], dtype=float), np.array([known["gains"]]), 1000)
            record |= {"words fitted": Number(sum(known["word_counts"]), ","), "gain": gain.to_cell("+.2f")}
        records.append(record)
    yield (
        "The cost of a spelling does not depend on the context. As a check that it is not the only source of the gain, "
        "this table fits surprisal only to known words that follow a known word. Those depend on each run's vocabulary."
    )
    yield Table.from_records("reading-times-known-words", records)


def _build_convergence_blocks(name: str, runs: Sequence[ProbedRun]) -> Iterator[Block]:
    """Yield the plots and the table of the seeds `runs` of one model, if they have several particle counts."""
    statistics = list(map(_read_convergence, runs))
    if len(counts := list(statistics[0]["gain"]["open_surprisal"])) < 2:
        return
    yield f"### Predictors by number of particles: {escape_markdown(name)}"
    yield (
        f"The gains above use {counts[-1]:,} particles. The correlation is Pearson's, over words, with the values at "
        "that count, so it ends at 1 by definition."
    )
    labels = {
        "correlation": f"correlation with {counts[-1]:,} particles",
        "relative-mean": f"mean, % of that with {counts[-1]:,} particles",
        "gain": GAIN_LABEL,
    }
    predictors = list(statistics[0]["gain"])
    for key, label in labels.items():
        curves = {predictor: [curves[key][predictor] for curves in statistics] for predictor in predictors}
        description = f"Each predictor's {key.replace('-', ' ')} against the number of particles"
        yield LinePlot(f"predictor-{key}", description, curves, "particles", label, set_particle_axis, name)

    def average(key: str, predictor: str, count: int) -> Number:
        curves = [curves[key][predictor] for curves in statistics]
        return Number.from_samples([c[count] for c in curves if count in c], "+.2f" if key == "gain" else ".3f")

    keys = "mean", "correlation", "gain"
    rows = [[p, count, *(average(key, p, count) for key in keys)] for p in predictors for count in counts]
    yield Table("predictor-particles", ["predictor", "particles", *keys], rows)


def _read_convergence(run: ProbedRun) -> dict[str, dict[str, Curve]]:
    """Return curves over the particle count, by statistic and then by predictor. Undefined values are omitted."""
    summary = run.read_json(STEM)
    curves: dict[str, dict[str, Any]] = {}
    for estimate in summary["estimates"]:
        for predictor, values in estimate["predictors"].items():
            final_mean = summary["estimates"][-1]["predictors"][predictor]["mean"]
            statistics = {
                "mean": values["mean"],
                "relative-mean": 100 * values["mean"] / final_mean if final_mean else None,
                "correlation": values["correlation"],
                "gain": 1000 * sum(values["gains"]) / sum(summary["word_counts"]),
            }
            for key, value in statistics.items() if predictor != CLOSED_SURPRISAL else ():
                curve = curves.setdefault(key, {}).setdefault(predictor, {})
                curve |= {} if value is None else {estimate["particles"]: value}
    return curves
