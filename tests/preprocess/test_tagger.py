import pytest

from lmcore.data.reader import read_sentences
from lmcore.errors import UserError
from preprocess.tagger import Tagger, is_complete_model, train_tagger
from tests.helpers import write_treebank


def test_tagger_rejects_every_truncation(tmp_path):
    write_treebank(tmp_path / "train.conllu", 5, seed=0)
    train_tagger(list(read_sentences(tmp_path / "train.conllu")), tmp_path / "model")
    model = (tmp_path / "model").read_bytes()
    assert [size for size in range(len(model) + 1) if is_complete_model(model[:size])] == [len(model)]
    (tmp_path / "model").write_bytes(model[:-1])
    with pytest.raises(UserError, match="model: damaged"):
        Tagger(tmp_path / "model")
