import numpy as np
import pytest

from lmcore.data.spelling import SpellingModel
from lmcore.data.stimuli import Stimuli, StimulusColumns
from lmcore.data.text import Conventions, TextPipeline
from lmcore.data.text_rules import TreebankRules
from lmcore.data.vocabulary import Vocabulary
from lmcore.errors import UserError
from lmcore.lm.regions import measure_stimuli, measure_words


class PositionModel:
    """Every measure of a token is its one-based position, plus `noise` times its index in the corpus."""

    def __init__(self, noise=0.0):
        self.noise, self.vocabulary = noise, Vocabulary(["a", "b", ".", ",", "de", "le", "10 000"])
        conventions = Conventions(rules=TreebankRules({"du": ["de", "le"]}, {}))
        self.text_pipeline = TextPipeline(self.vocabulary.words, conventions)
        self.spelling_model = SpellingModel.fit(self.vocabulary.words)

    def measure_tokens(self, corpus, predictors=False, include_eos=True):
        self.sentence_count = len(corpus)
        values = corpus.positions + 1 + self.noise * np.arange(len(corpus.tokens))
        names = ["entropy", "action_count", "stack_depth", "reanalysis"] if predictors else []
        return dict.fromkeys(["surprisal", *names], values)


def measure_regions(*regions):
    stimuli = Stimuli.from_records([{"item": 1, "text": text} for text in regions], StimulusColumns("text", ["item"]))
    return measure_stimuli(PositionModel(), stimuli, predictors=True)


def test_measure_stimuli_aggregates_each_column():
    assert measure_regions("", "A b,", " ", "a. B", "", "a\nb.", "A") == {
        "surprisal": [0, 6, 0, 4 + 5 + 1, 0, 9, 1],
        "token_count": [0, 3, 0, 3, 0, 3, 1],
        "unknown_count": [0] * 7,
        "sentence_id": [1, 1, 1, 1, 2, 2, 3],
        "open_surprisal": [0, 6, 0, 10, 0, 9, 1],
        "entropy": [None, 1, None, 4, None, 2, 1],
        "action_count": [0, 6, 0, 10, 0, 9, 1],
        "stack_depth": [None, 3, None, 1, None, 4, 1],
        "reanalysis": [0, 6, 0, 10, 0, 9, 1],
    }


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        (["a", "du", "b"], [1, 2, 1]),
        (["a 10", "000 b"], [1, 2]),
        (["10", "000"], [0, 1]),
        (["e\u0301e\u0301e\u0301", "😀", "a", ",", "b"], [1] * 5),
    ],
)
def test_measure_stimuli_assigns_each_token_to_one_row(regions, expected):
    assert measure_regions(*regions)["token_count"] == expected


def test_open_surprisal_adds_spelling_of_unknown_words():
    columns, bits = measure_regions("a", "xq, xq", "<unk>"), PositionModel().spelling_model.compute_bits("xq")
    assert columns["unknown_count"] == [0, 2, 1]
    assert columns["open_surprisal"] == pytest.approx([1, 9 + 2 * bits, 5])


def test_measure_stimuli_rejects_long_sentence():
    with pytest.raises(UserError, match=r"table\[1\]: a sentence of 2,002 words"):
        measure_regions("A.", "B", *["a"] * 2001)


def test_measure_words_ties_equal_prefixes():
    model = PositionModel(noise=1e-6)
    sentences = [text.split() for text in ("a b b", "b b", "a b a", "a yak", "a b", "a elk")]
    bits = np.split(measure_words(model, sentences)["surprisal"], [3, 5, 8, 10, 12])
    assert model.sentence_count == 5
    assert bits[0][:2].tolist() == bits[2][:2].tolist() == bits[4].tolist()
    assert bits[3].tolist() == bits[5].tolist()
    assert bits[0][0] == bits[3][0] != bits[1][0]
    assert bits[0][2] != bits[2][2]
    assert np.concatenate(bits).round().tolist() == [1, 2, 3, 1, 2, 1, 2, 3, 1, 2, 1, 2, 1, 2]
