import json
import math

import pytest

import ctc_tree
from tests.ctc_tree.helpers import TOO_LONG
from tests.helpers import run_module


@pytest.fixture(scope="module")
def result(ctc_runs):
    return run_module("ctc_tree.evaluate", ctc_runs["tree-vae"], stdin=f"the cat\n{TOO_LONG}\nzebra run run\n")


@pytest.fixture
def metrics(result):
    return json.loads(result.stdout)


def test_evaluate_counts_one_end_token_per_scored_sentence(metrics):
    assert [metrics[name] for name in ("sentences", "tokens", "unknown")] == [2, 7, 1]


def test_evaluate_reports_sentences_that_do_not_fit(result, metrics):
    assert metrics["too_long"] == 1
    assert "1 of 3 sentences do not fit" in result.stderr


def test_evaluate_matches_python_scores(ctc_runs, metrics):
    first, _, _, last = ctc_tree.load(ctc_runs["tree-vae"]).score(["the cat", TOO_LONG, "", "zebra run run"])
    assert metrics["log_prob"] == pytest.approx(first + last, abs=1e-3)
    assert metrics["perplexity"] == pytest.approx(math.exp(-(first + last) / 7), rel=1e-4)


def test_elbo_is_reconstruction_minus_kl(metrics):
    assert metrics["log_prob_elbo"] == pytest.approx(-2 * (metrics["reconstruction"]["loss"] + metrics["kl"]))


def test_evaluate_omits_uas_without_heads(metrics):
    assert "uas" not in metrics
