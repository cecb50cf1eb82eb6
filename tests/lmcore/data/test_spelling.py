import math
from itertools import product

import pytest

from lmcore.data import spelling
from lmcore.data.spelling import ALPHABET_SIZE, SPELLING_FILE, SpellingModel
from lmcore.errors import UserError


@pytest.mark.parametrize("context", ["\n\n\n", "\nab", "zzb", "zzz"])
def test_character_probabilities_sum_to_one(context):
    model = SpellingModel.fit([], ["ab", "abba", "b"])
    unseen_mass = (ALPHABET_SIZE - 3) * model.compute_probability(context + "語")
    assert sum(model.compute_probability(context + character) for character in "ab\n") + unseen_mass == pytest.approx(1)


def test_word_probabilities_sum_to_one_outside_vocabulary(monkeypatch):
    monkeypatch.setattr(spelling, "ALPHABET_SIZE", 3)  # a, b and the boundary
    monkeypatch.setattr(spelling, "UNKNOWN_SPELLINGS", ())
    model = SpellingModel.fit(["a", "ab"], ["b", "ba", "bb", "aa"])
    words = {"".join(word) for length in range(1, 14) for word in product("ab", repeat=length)} - {"a", "ab"}
    assert math.fsum(2 ** -model.compute_bits(word) for word in words) == pytest.approx(1, abs=1e-4)


def test_spelling_cost_follows_rare_words():
    model = SpellingModel.fit(["xq", "qx", "walking", "talking"])
    assert 0 < model.compute_bits("balking") < model.compute_bits("xqxqxqx") == model.compute_bits("語" * 7) < math.inf
    assert model.compute_bits("<unk>") == 0


def test_load_prefers_stored_model_to_vocabulary(tmp_path):
    vocabulary_words = ["the", "cat"]
    fallback = SpellingModel.load(tmp_path, vocabulary_words)
    assert fallback.compute_probability("\ncat") == SpellingModel.fit([], ["cat"]).compute_probability("\ncat")
    stored = SpellingModel.fit(vocabulary_words, ["žluť"])
    (tmp_path / SPELLING_FILE).write_bytes(stored.serialise())
    assert SpellingModel.load(tmp_path, vocabulary_words).compute_bits("žlu") == stored.compute_bits("žlu")
    (tmp_path / SPELLING_FILE).write_text("[]")
    with pytest.raises(UserError, match=r"spelling\.json: corrupt"):
        SpellingModel.load(tmp_path, vocabulary_words)
