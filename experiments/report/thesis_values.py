"""The values that Rätsep (2019) reports."""

from typing import Any

from experiments.comparison import Coverage

# Table 3
CORPUS_SIZES = {
    "train": {"sentences": 81670, "tokens": 1976819},
    "dev": {"sentences": 8635, "tokens": 205930},
    "test": {"sentences": 9828, "tokens": 231703},
}
PARSER_TEST_UAS = 87.34
LONG_SENTENCE_COUNT, SHORT_SENTENCE_COUNT = 7392, 2436
EMBEDDING_SIZE, MAX_EPOCHS = 512, 10
EARLY_STOPPING_EPOCHS = 2  # from the thesis's code; its text has no early stopping

# The counts of Table 3's corpus under Table 4's vocabulary, measured here because the thesis gives no unknown counts.
_DESCRIPTION = {
    "settings": {"vocab": 33247, "min_count": 1},
    "data": {"train": {"sha256": None, "sentences": 81662, "tokens": 2058481, "unknown": 62696}},
}
COVERAGES = {
    "dev": Coverage({"sentences": 8632, "tokens": 214562, "unknown": 12465}, _DESCRIPTION),
    "test": Coverage({"sentences": 9827, "tokens": 241530, "unknown": 15923}, _DESCRIPTION),
}

# Tables 5 and 6
PERPLEXITY = {
    "baseline": {"dev": 169.1, "test": 159.8, "long": 161.4, "short": 147.2},
    "tlm-mlp": {"dev": 152.1, "test": 145.0, "long": 146.1, "short": 135.6},
    "tlm-lstm": {"dev": 161.2, "test": 152.2, "long": 153.6, "short": 142.0},
}
UAS = {
    "tlm-mlp": {"dev": 66.6, "test": 66.5, "long": 65.7, "short": 73.8},
    "tlm-lstm": {"dev": 67.2, "test": 67.0, "long": 66.2, "short": 74.6},
}

# Section 6.2, from 20 samples per model
TERMINATED_PERCENT = {"baseline": 50, "tlm-mlp": 95, "tlm-lstm": 100}
MEAN_LENGTH = {"baseline": 65.45, "tlm-lstm": 32.45}


def get_model_name(run_name: str) -> str:
    """Return the name of the thesis's model that the run `run_name` is compared with."""
    return {"tlm": "tlm-mlp"}.get(run_name, run_name.removesuffix("-as-released"))


def is_wikitext(test_word_count: int) -> bool:
    """Return whether a test set has the size of WikiText-2's. The thesis's values apply to no other corpus."""
    return test_word_count == CORPUS_SIZES["test"]["tokens"]


def is_full_size(description: dict[str, Any]) -> bool:
    """Return whether a run.json `description` has the thesis's embedding size, constant learning rate and corpus."""
    settings, train = description["settings"], description["data"]["train"]
    is_full_model = settings.get("wemb") == EMBEDDING_SIZE and not settings["decay"]
    return is_full_model and train["tokens"] - train["sentences"] == CORPUS_SIZES["train"]["tokens"]
