import pytest

import ctc_tree
from lmcore.data.reader import Sentence
from lmcore.errors import UserError
from tests.ctc_tree.helpers import TOO_LONG


def test_score_is_none_for_sentences_that_do_not_fit(ctc_runs):
    assert ctc_tree.load(ctc_runs["tree-vae"]).score([TOO_LONG, ""]) == [None, None]


def test_samples_are_diverse(ctc_runs):
    assert len(set(map(str, ctc_tree.load(ctc_runs["tree-vae"], seed=5).sample(40)))) > 30


def test_samples_depend_on_seed(ctc_runs):
    first, second = (ctc_tree.load(ctc_runs["tree-vae"], seed=seed).sample(3) for seed in (5, 6))
    assert first != second


@pytest.mark.parametrize(
    ("run_name", "method", "arguments", "message"),
    [
        ("flat-ae", "sample", [], "--objective ae has no prior"),
        ("flat-ae", "score", [["the"]], "no Gaussian posterior.* only --objective vae or aae"),
        ("flat-ae", "parse", [["the"]], "--decoder flat infers no trees; only --decoder tree"),
        ("dependency-aae", "sample", [], "cannot generate without --trees"),
        ("dependency-aae", "sample", [1, False, []], "--trees contains no trees"),
        ("dependency-aae", "reconstruct", [["the"]], "requires sentences with heads"),
        ("dependency-aae", "interpolate", ["the", "cat"], "cannot interpolate"),
        ("tree-vae", "sample", [1, False, [Sentence(["the"], [0])]], "takes no --trees"),
        ("tree-vae", "interpolate", ["the", TOO_LONG], "31 slots"),
    ],
)
def test_unsupported_call_raises_user_error(ctc_runs, run_name, method, arguments, message):
    model = ctc_tree.load(ctc_runs[run_name])
    with pytest.raises(UserError, match=message):
        getattr(model, method)(*arguments)
