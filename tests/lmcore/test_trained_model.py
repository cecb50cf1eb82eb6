"""The Python interface of trained models, called as users call it."""

import math
import warnings

import pytest

import baseline
import ctc_tree
import tlm
from tests.helpers import ROOT


@pytest.fixture(params=[baseline, tlm], ids=["baseline", "tlm"])
def model(request, runs):
    return request.param.load(runs[request.param.__name__])


def test_score_takes_prepared_sentence_as_one_sentence(model):
    assert model.score(model.prepare("the dogs run.")) == model.score(["the dogs run ."])


def test_score_warns_of_unknown_words(model):
    with pytest.warns(UserWarning, match=r"1 of 3 words are unknown.*'run\.'.*`prepare`"):
        model.score(["the dogs run."])


def test_score_accepts_explicit_unknown_word_silently(model):
    with warnings.catch_warnings(action="error"):
        assert model.score(["the <unk> run"])[0] < 0


def test_truecase_splits_string_into_words(model):
    assert model.truecase("the dogs") == ["the", "dogs"]


def test_evaluate_strips_newlines_of_open_file(model, tmp_path):
    (tmp_path / "test.txt").write_text("the dogs run\nthe cat\n")
    with (tmp_path / "test.txt").open() as lines:
        assert model.evaluate(lines).summary() == model.evaluate(["the dogs run", "the cat"]).summary()


@pytest.mark.parametrize("package", [baseline, tlm, ctc_tree])
def test_successive_sample_calls_continue_one_sequence(package):
    first, second = (package.load(ROOT / "tests/format-1" / package.__name__) for _ in range(2))
    samples = first.sample(6)
    assert second.sample(2) + second.sample(4) == samples
    assert samples[:2] != samples[2:4]


def test_conditional_scores_follow_chain_rule(model):
    (prefix,), (whole,) = model.score(["the dogs"], include_eos=False), model.score(["the dogs run ."])
    assert model.score(["run ."], prefix="the dogs") == pytest.approx([whole - prefix], abs=1e-5)


def test_predict_agrees_with_conditional_score(model):
    predictions = dict(model.predict("the dogs", top_k=0))
    assert sum(predictions.values()) == pytest.approx(1, abs=1e-5)
    assert list(predictions.values()) == sorted(predictions.values(), reverse=True)
    (log_prob,) = model.score(["run"], prefix="the dogs", include_eos=False)
    assert predictions["run"] == pytest.approx(math.exp(log_prob), rel=1e-4)


def test_checksums_ignore_vocabulary_order(model):
    def describe(sentence):
        return model.describe_scored_data(model.encode_sentences([sentence]))

    expected = describe("the dogs run")
    model.vocabulary = type(model.vocabulary)(model.vocabulary.words[::-1])
    assert describe("the dogs run") == expected
    assert describe("the cat run")["data_sha256"] != expected["data_sha256"]


def test_score_takes_derived_tokens_as_one_sentence(model):
    words, (sample,) = model.prepare("the dogs run."), model.sample(prefix="the dogs", max_length=2)
    for tokens in (words[:2], words[:1] + ["dogs"], words[:2].copy(), sample.words):  # noqa: RUF005
        assert model.score(tokens) == model.score(["the dogs"])
