import json

import pytest

from experiments.benchmark.suites import BenchmarkContext, read_recipe_settings, require_decoding_corpus
from lmcore.errors import UserError
from tests.helpers import ROOT
from tlm.settings import TLMSettings


def test_recipe_settings_match_published_quick_run():
    published = json.loads((ROOT / "experiments/results/quick/tlm-lstm/run.json").read_text())["settings"]
    del published["min_count"]  # its default is resolved from the data
    assert read_recipe_settings("quick", "tlm-lstm", TLMSettings).items() >= published.items()


def test_decoding_rejects_corpus_that_leaves_round_empty(tmp_path):
    context = BenchmarkContext(tmp_path, "scratch", round_count=5)
    require_decoding_corpus(context, 6001)
    with pytest.raises(UserError, match="has 6,000 sentences, but the part `decoding` needs more than 6,000"):
        require_decoding_corpus(context, 6000)
