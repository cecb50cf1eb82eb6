import numpy as np
import pytest

import ctc_tree
from ctc_tree.metrics import evaluate_model
from tests.ctc_tree.helpers import TOO_LONG, read_conllu_output
from tests.helpers import format_conllu, is_tree, run_module


@pytest.fixture(scope="module")
def parsed_dev(ctc_runs, toy, tmp_path_factory):
    command = "ctc_tree.parse", ctc_runs["tree-vae"], toy / "dev.conllu"
    return read_conllu_output(tmp_path_factory.mktemp("parse"), *command)


@pytest.fixture(scope="module")
def input_path(tmp_path_factory):
    """A CoNLL-U file with a sentence of out-of-vocabulary words, and one that does not fit the decoder."""
    path = tmp_path_factory.mktemp("parse") / "input.conllu"
    path.write_text(format_conllu(["10 000", "<b>"]) + format_conllu(TOO_LONG.split()), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def parsed_input(ctc_runs, input_path):
    command = "ctc_tree.parse", ctc_runs["tree-vae"], input_path
    return read_conllu_output(input_path.parent, *command, head_policy="ignore")


def test_parse_preserves_other_columns(parsed_dev, dev_sentences):
    for parsed, gold in zip(parsed_dev, dev_sentences, strict=True):
        assert (parsed.words, parsed.get_column("upos")) == (gold.words, gold.get_column("upos"))


def test_parse_prints_trees_that_evaluate_scores(ctc_runs, parsed_dev, dev_sentences):
    matches = [np.equal(parsed.heads, gold.heads) for parsed, gold in zip(parsed_dev, dev_sentences, strict=True)]
    metrics = evaluate_model(ctc_tree.load(ctc_runs["tree-vae"]), dev_sentences, 1)
    assert metrics["uas"] == pytest.approx(100 * np.concatenate(matches).mean())


def test_parse_builds_tree_over_original_unknown_words(parsed_input):
    sentence, _ = parsed_input
    assert sentence.words == ["10 000", "<b>"]
    assert is_tree([int(head) for head in sentence.get_column("head")])


def test_parse_marks_sentence_that_does_not_fit(parsed_input):
    _, sentence = parsed_input
    assert sentence.get_column("head") == ["0"] + ["1"] * (len(sentence.words) - 1)  # a valid placeholder tree
    assert "# too_long = yes" in sentence.lines


def test_parse_draw_prints_block_for_every_sentence(ctc_runs, input_path):
    output = run_module("ctc_tree.parse", ctc_runs["tree-vae"], input_path, "--draw").stdout
    assert output.startswith("# 10\N{NO-BREAK SPACE}000")
    assert "─ 10 000\n" in output
    assert "# too long" in output
