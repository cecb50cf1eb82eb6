import pytest

from experiments.probe.frequencies import compute_log_frequencies
from lmcore.errors import UserError


@pytest.mark.parametrize(
    ("cell", "count"),
    [
        ("'The", 3),
        ("dog's,", 1),
        ("Don\u2019t", 1),
        ("well-known.", 1),
        ("1,000", 1),
        ("dog", 0),
        ("--", 0),
        ("the dog's", 1),
    ],
)
def test_log_frequency_ignores_case_punctuation_and_wikitext_splits(tmp_path, cell, count):
    (tmp_path / "text").write_text(" The dog 's well @-@ known . \n the 1 @,@ 000 don 't , THE\n")
    assert 2 ** compute_log_frequencies([cell], tmp_path / "text")[0] == pytest.approx(1 + count)


def test_log_frequency_rejects_text_without_words(tmp_path):
    (tmp_path / "text").write_text(". .\n")
    with pytest.raises(UserError, match="text: has no words"):
        compute_log_frequencies(["a"], tmp_path / "text")
