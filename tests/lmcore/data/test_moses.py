"""The truecasing step, which must preserve the tokenisation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmcore.data.moses import Truecaser, train_truecaser
from lmcore.errors import UserError


@pytest.fixture(scope="module")
def truecaser(tmp_path_factory):
    path = tmp_path_factory.mktemp("casing") / "model"
    train_truecaser([["We", "saw", "the", "Turkey", "turkey", "turkey", "in", "Paris", "a\u00a0b", "<b>"]], path)
    return Truecaser(path)


def test_truecaser_restores_known_casing(truecaser):
    assert truecaser(["The", "Turkey", "in", "paris"]) == ["the", "Turkey", "in", "Paris"]


@given(st.lists(st.sampled_from(["a<b", "<b>", "x|y", "10 000", "a\u2028b", "The"]) | st.text(min_size=1), max_size=6))
def test_truecaser_changes_only_case(truecaser, words):
    assert [word.lower() for word in truecaser(words)] == [word.lower() for word in words]


@pytest.mark.parametrize("marks", [["“"], ["—"], ["„"], ["«"], ["¿"], ["``"], ["*", "‘"], ["saw", ":", "“"]])
def test_truecaser_skips_opening_marks(tmp_path, marks):
    train_truecaser([["We", "saw", "the", "the", "The"]], tmp_path / "model")
    assert Truecaser(tmp_path / "model")([*marks, "The"]) == [*marks, "the"]
    assert Truecaser(tmp_path / "model", skips_opening_marks=False)([*marks, "The"]) == [*marks, "The"]


@pytest.mark.parametrize("content", [b"garbage", b"the (x/y)\n", b"\xff\xfe\x00"])
def test_truecaser_rejects_damaged_model(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(UserError, match="model: damaged"):
        Truecaser(tmp_path / "model")
