import pytest

import ctc_tree
from ctc_tree.metrics import count_recovered_words, evaluate_model
from lmcore.data.reader import Sentence
from lmcore.errors import UserError
from tests.ctc_tree.helpers import TOO_LONG


def test_plain_autoencoder_has_no_perplexity(ctc_runs, dev_sentences):
    metrics = evaluate_model(ctc_tree.load(ctc_runs["flat-ae"]), dev_sentences, 2)
    assert metrics["perplexity"] is metrics["log_prob"] is None
    assert "perplexity_given_tree" not in metrics


def test_dependency_decoder_has_only_conditional_perplexity(ctc_runs, dev_sentences):
    metrics = evaluate_model(ctc_tree.load(ctc_runs["dependency-aae"]), dev_sentences, 2)
    assert metrics["perplexity"] is metrics["log_prob"] is None
    assert metrics["perplexity_given_tree"] > 1


def test_chain_baselines_attach_to_adjacent_word(ctc_runs):
    sentence = Sentence(["the", "cat", "run", "."], [2, 3, 0, 3])
    metrics = evaluate_model(ctc_tree.load(ctc_runs["tree-vae"]), [sentence], 1)
    assert (metrics["uas_next_word"], metrics["uas_previous_word"]) == (50, 25)


def test_evaluate_model_requires_sentence_that_fits(ctc_runs):
    with pytest.raises(UserError, match="no sentence fits"):
        evaluate_model(ctc_tree.load(ctc_runs["tree-vae"]), [TOO_LONG])


@pytest.mark.parametrize(
    ("reconstruction", "expected"), [("abcd", 4), ("bcd", 3), ("abxcd", 3), ("axcd", 3), ("", 0), ("x" * 9, 0)]
)
def test_count_recovered_words_subtracts_every_edit(reconstruction, expected):
    assert count_recovered_words("abcd", reconstruction) == expected
