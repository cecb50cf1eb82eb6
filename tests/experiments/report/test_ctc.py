import json

import numpy as np
import pytest

import baseline
from experiments.report import ctc
from experiments.report.results import Results
from tests.ctc_tree.conftest import ctc_runs  # noqa: F401
from tests.experiments.report.helpers import RESULTS_DIRECTORY, build_report, find_tables, update_json
from tests.helpers import run_module

SAMPLES = ["<b> | the", "", "the cat"]


@pytest.fixture(scope="module")
def output_directory(ctc_runs, runs, toy, tmp_path_factory):  # noqa: F811
    """An evaluated unsupervised run, with `SAMPLES` scored by a judge, and an evaluated supervised run."""
    directory = tmp_path_factory.mktemp("ctc-report")
    for name in "tree-vae", "dependency-aae":
        run = ctc_runs[name].copy(directory / name)
        (run / "dev.json").write_text(run_module("ctc_tree.evaluate", run, toy / "dev.conllu", "--samples", 2).stdout)
    run = directory / "tree-vae"
    (run / "best.txt").write_text("\n".join(SAMPLES) + "\n")
    arguments = runs["baseline"], run / "best.txt", "--real", toy / "dev.conllu", "--examples", 1
    (run / "best.json").write_text(run_module("experiments.judge", *arguments).stdout)
    return directory


@pytest.fixture(scope="module")
def report(output_directory):
    return build_report(output_directory)


@pytest.fixture(scope="module")
def dev_metrics(output_directory):
    return json.loads((output_directory / "tree-vae/dev.json").read_text())


def test_ctc_section_is_empty_without_runs(tmp_path):
    assert list(ctc.build_blocks(Results(tmp_path))) == list(ctc.build_summary(Results(tmp_path))) == []


def test_judge_table_matches_baseline_perplexity(report, runs):
    expected = np.exp(-sum(baseline.load(runs["baseline"]).score(SAMPLES)) / 8)
    assert f"| tree-vae | 3 | {expected:.2f} | – | 100.0 |" in report


def test_likelihood_table_matches_dev_metrics(report, dev_metrics):
    assert f"| tree-vae | {dev_metrics['perplexity']:.1f} | – | {dev_metrics['perplexity_elbo']:.1f} |" in report


def test_attachment_table_matches_dev_metrics(report, dev_metrics):
    assert f"| tree-vae | dev | {dev_metrics['uas']:.1f} | {dev_metrics['uas_next_word']:.1f} |" in report


def test_example_table_escapes_markup(report):
    assert r"&lt;b&gt; \| the" in report


def test_supervised_model_has_separate_likelihood_table(report):
    (table,) = (block for block in report.partition("## Training")[0].split("\n\n") if "| dependency-aae |" in block)
    assert "tree-vae" not in table


def test_likelihood_tables_separate_vocabularies(tmp_path):
    for name in "tree-vae", "flat-vae", "judge", "real":
        (RESULTS_DIRECTORY / "ctc" / name).copy_into(tmp_path)
    update_json(tmp_path / "flat-vae/dev.json", unknown=28554)
    report = build_report(tmp_path)
    (table,) = find_tables(report, "judge (exact)")
    assert "| tree-vae | 276.0 |" in table
    assert "flat-vae" not in table
    assert "2,954 sentences (416 left out), with 50.0% of the tokens unknown" in report
