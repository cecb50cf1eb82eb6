"""Synthetic result files, and a fast way to build their report."""

import json
from unittest import mock

import numpy as np
from matplotlib.figure import Figure

from experiments.report.__main__ import main
from tests.helpers import ROOT

RESULTS_DIRECTORY = ROOT / "experiments" / "results"


def write_run(run_directory, model, loss, long_loss=None, words=("a",), unknown_count=20):
    """Write a run scored on 200 sentences of 10 tokens, half of them long, and return the contents of its test.json.

    `loss` is the approximate loss in nats per token, and `long_loss` overrides it for the long sentences.
    `words` is the run's only sample. `unknown_count` is per split, and so determines the vocabulary.
    """
    run_directory.mkdir(parents=True)
    is_long = np.arange(200) % 2
    log_probs = -10 * np.where(is_long, long_loss or loss, loss) + np.random.default_rng(0).normal(0, 3, 200)

    def compute_metrics(mask):
        perplexity = float(np.exp(-log_probs[mask].mean() / 10))
        extra = {"perplexity_one_sample": 1.1 * perplexity, "uas": 70.0, "uas_thesis": 60.0} if model == "tlm" else {}
        count = int(mask.sum())
        counts = {"sentences": count, "tokens": 10 * count, "unknown": unknown_count * count // 200}
        return counts | {"unknown_percent": unknown_count / 20, "perplexity": perplexity, **extra}

    metrics = compute_metrics(is_long >= 0)
    metrics |= {"long": compute_metrics(is_long == 1), "short": compute_metrics(is_long == 0)}
    metrics["by_head_distance"] = {"1 left": {"tokens": 10, "log_prob": -10 * loss}}
    settings = {"wemb": 8, "epochs": 1, "patience": 2, "vocab": 100 - unknown_count, "min_count": 1}
    split = {"sha256": "a" * 64, "sentences": 200, "tokens": 2000, "unknown": unknown_count}
    description = {"model": model, "settings": settings, "data": {"train": split, "dev": split}}
    files = {
        "run.json": description | {"processor": "cpu", "code": {"commit": "abc"}},
        "dev.json": metrics,
        "test.json": metrics,
        "metrics.jsonl": {"epoch": 1, "score": 5, "core_seconds": 1},
        "samples.jsonl": {"words": words, "ended": True, "heads": [*range(2, len(words) + 1), 0]},
    }
    for name, content in files.items():
        (run_directory / name).write_text(json.dumps(content))
    rows = "".join(f"10\t{log_prob}\t{flag}\n" for log_prob, flag in zip(log_probs, is_long, strict=True))
    (run_directory / "test.sentences.tsv").write_text("tokens\tlog_prob\tlong\n" + rows)
    return metrics


def write_probed_run(directory, results, model="tlm"):
    """Write what `probe` makes for a run. `results` are the contents of the result files, by stem."""
    directory.mkdir(parents=True)
    description = {"model": model, "data": {"train": {"tokens": 2_000_000}}}
    probe = {"run": description, "epoch": 2, "weights_sha256": "a" * 64, "pair_particles": 100, "results": [*results]}
    for stem, content in (results | {"probe": probe}).items():
        (directory / f"{stem}.json").write_text(json.dumps(content))


def update_json(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def find_tables(report, row_label):
    """Return the Markdown tables of `report` that have a row starting with `row_label`."""
    return [block for block in report.split("\n\n") if f"\n| {row_label} |" in block]


def set_epochs(run_directory, *, last, best, dev, test):
    """Set a run's last and best epochs, and the epochs that its dev and test scores are from."""
    update_json(run_directory / "progress.json", epoch=last, best_epoch=best)
    update_json(run_directory / "dev.json", epoch=dev)
    update_json(run_directory / "test.json", epoch=test)


def build_report(output_directory, *options):
    """Run `experiments.report` in this process, without rendering the plots, and return the text of report.md."""
    with mock.patch("sys.argv", ["report", str(output_directory), *options]), mock.patch.object(Figure, "savefig"):
        main()
    return (output_directory / "report.md").read_text()
