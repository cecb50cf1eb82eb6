import json
import re

import numpy as np
import pytest

from tests.experiments.report.helpers import RESULTS_DIRECTORY, build_report, update_json, write_run


def compute_ratio_interval(sums, token_counts):
    """Return the per-token mean of `sums`, then the bounds of its 95% interval by the normal approximation."""
    mean = sums.sum() / token_counts.sum()
    return mean + np.array([0, -1.96, 1.96]) * np.linalg.norm(sums - mean * token_counts) / token_counts.sum()


def test_thesis_difference_interval_matches_normal_approximation(wikitext_run):
    scores_path = RESULTS_DIRECTORY / "quick/tlm-mlp/test.sentences.tsv.xz"
    for split in "dev", "test":
        scores_path.copy(wikitext_run / f"{split}.sentences.tsv.xz")
    test = json.loads((wikitext_run / "test.json").read_text())
    update_json(wikitext_run / "dev.json", **{key: test[key] for key in ("perplexity_one_sample", "uas_thesis")})
    report, table = build_report(wikitext_run.parent), np.genfromtxt(scores_path, names=True)
    for subset, rows, perplexity, uas in ("dev", table, 152.1, 66.6), ("long", table[table["long"] == 1], 146.1, 65.7):
        (line,) = re.findall(rf"^\| tlm-mlp \| {subset} \|.*", report, re.MULTILINE)
        actual = [float(number) for number in re.findall(r"[+-]\d+\.\d", line)]
        percent = 100 * (np.exp(compute_ratio_interval(-rows["log_prob_one_sample"], rows["tokens"])) / perplexity - 1)
        points = 100 * compute_ratio_interval(rows["attached_thesis"] + 1, rows["tokens"]) - uas
        assert actual == pytest.approx([*percent, *points], abs=0.2)


def test_thesis_values_are_omitted_for_other_corpora(tmp_path):
    write_run(tmp_path / "tlm-mlp", "tlm", 4)
    report = build_report(tmp_path)
    assert "145.0" not in report
    assert "| thesis " not in report


def test_thesis_perplexity_is_omitted_for_another_vocabulary(wikitext_run):
    update_json(wikitext_run / "test.json", unknown=48306)
    report = build_report(wikitext_run.parent)
    assert "| tlm-mlp | test | 151.0 | – | – | 67.1 | 66.5 | +0.6 | 20.0 | 0 |" in report
    assert "| 152.1 |" in report  # the development set is unchanged
