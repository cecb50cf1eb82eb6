import functools
import json
import math
import random

import conllu
import pytest

from experiments import grammar
from lmcore.errors import UserError


def compute_probability(words):
    """Return the probability of `words`, summed over all derivations by the inside algorithm."""

    @functools.cache
    def compute_inside(symbols, start, end):
        first, *rest = symbols
        if rest:
            return sum(
                compute_inside((first,), start, k) * compute_inside(tuple(rest), k, end) for k in range(start + 1, end)
            )
        if first in grammar.WORDS:
            return grammar.WORDS[first].get(words[start], 0) if end == start + 1 else 0
        return sum(
            p * compute_inside(tuple(part.split(":")[0] for part in expansion.split()), start, end)
            for expansion, p in grammar.RULES[first].items()
        )

    return compute_inside(("S",), 0, len(words))


def test_rule_probabilities_sum_to_one():
    assert all(sum(choices.values()) == pytest.approx(1) for choices in grammar.RULES.values())


def test_sentence_probability_equals_derivation_probability():
    for sentence in grammar.sample_sentences(100, random.Random(0)):
        assert math.log(compute_probability(sentence.format_text().split())) == pytest.approx(sentence.log_prob)


def test_verbs_agree_with_distant_subjects():
    sentence = "the dog near these old cats that a bird sees {} ."
    assert compute_probability(sentence.format("sleeps").split()) > 0
    assert compute_probability(sentence.format("sleep").split()) == 0


def test_sample_perplexity_converges_to_true_perplexity():
    sentences = grammar.sample_sentences(20_000, random.Random(0))
    assert grammar.compute_perplexity(sentences) == pytest.approx(grammar.compute_true_perplexity(), rel=0.005)


def test_write_dataset_records_perplexity_of_text(tmp_path):
    grammar.write_dataset(tmp_path, 200, seed=3)
    sentences = [f"{text} .".split() for text in (tmp_path / "raw/dev.txt").read_text().split(".")[:-1]]
    log_prob = sum(math.log(compute_probability(words)) for words in sentences)
    perplexities = json.loads((tmp_path / "truth.json").read_text())
    assert perplexities["dev"] == pytest.approx(math.exp(-log_prob / sum(len(words) + 1 for words in sentences)))


def test_write_dataset_attaches_arguments_to_verbs(tmp_path):
    grammar.write_dataset(tmp_path, 200, seed=3)
    for tree in conllu.parse((tmp_path / "raw/treebank/demo-train.conllu").read_text()):
        assert [word["upos"] for word in tree if word["head"] == 0] == ["VERB"]
        assert all(tree[word["head"] - 1]["upos"] == "VERB" for word in tree if word["deprel"] in ("nsubj", "obj"))


def test_write_dataset_replaces_only_its_own_files(tmp_path):
    grammar.write_dataset(tmp_path, 40, seed=1)
    grammar.write_dataset(tmp_path, 80, seed=2)
    assert (tmp_path / "raw/train.txt").read_text().count(".") == 80
    (tmp_path / "raw/train.txt").write_text("mine")
    with pytest.raises(UserError, match=r"raw/train\.txt: exists"):
        grammar.write_dataset(tmp_path, 40, seed=1)
    assert (tmp_path / "raw/train.txt").read_text() == "mine"
