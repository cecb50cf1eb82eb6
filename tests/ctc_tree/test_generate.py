import json

import pytest

import ctc_tree
from tests.ctc_tree.helpers import read_conllu_output
from tests.helpers import run_module


@pytest.fixture(scope="module")
def samples(ctc_runs):
    return ctc_tree.load(ctc_runs["tree-vae"], seed=5).sample(40)


@pytest.fixture
def command(ctc_runs):
    return "ctc_tree.generate", ctc_runs["tree-vae"], "--seed", 5


def test_generate_text_matches_python_samples(command, samples):
    assert run_module(*command).stdout.splitlines() == list(map(str, samples[:20]))


def test_generate_conllu_matches_python_samples(command, samples, tmp_path):
    trees = read_conllu_output(tmp_path, *command, "-n", 40, "--conllu")
    expected = [(sample.words, sample.heads) for sample in samples if sample.words]
    assert [(tree.words, tree.heads) for tree in trees] == expected


def test_generate_json_marks_truncated_samples(command, samples):
    records = map(json.loads, run_module(*command, "--json", "--max-length", 6).stdout.splitlines())
    expected = [(sample.words[:6], len(sample.words) <= 6) for sample in samples[:20]]
    assert [(record["words"], record["ended"]) for record in records] == expected


def test_generate_samples_new_words_for_given_trees(ctc_runs, toy, dev_sentences, tmp_path):
    options = "--trees", toy / "dev.conllu", "--conllu"
    trees = read_conllu_output(tmp_path, "ctc_tree.generate", ctc_runs["dependency-aae"], *options)
    assert [tree.heads for tree in trees] == [sentence.heads for sentence in dev_sentences]
    assert [tree.words for tree in trees] != [sentence.words for sentence in dev_sentences]
    assert not any("<EOS>" in tree.words for tree in trees)
