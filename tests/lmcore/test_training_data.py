import json

import pytest

from lmcore.lm.settings import WordSettings
from lmcore.run_directory import RunDirectory
from lmcore.training_data import read_training_data


@pytest.mark.parametrize(
    ("text", "options", "expected_min_count", "expected_words", "expected_unknown_count"),
    [
        ("a a b b c d", {}, 2, ["a", "b"], 2),
        ("a a b b c d <unk>", {}, 2, ["a", "b"], 3),  # one stray <unk> does not train it
        ("a a c <unk> <unk>", {}, 1, ["a", "c"], 2),  # a closed vocabulary, like the Penn Treebank's
        ("a a b b c d", {"vocab": 3}, 1, ["a", "b"], 2),  # --vocab already excludes the rare words
        ("a a b b c d", {"min_count": 1}, 1, ["a", "b", "c", "d"], 0),
        ("a b", {}, 1, ["a", "b"], 0),  # no word would remain
    ],
)
def test_default_min_count_trains_unk(
    tmp_path, text, options, expected_min_count, expected_words, expected_unknown_count
):
    (tmp_path / "text.txt").write_text(text)
    paths = dict.fromkeys(("train", "dev"), tmp_path / "text.txt")
    data = read_training_data(WordSettings(**options), paths, dict.fromkeys(paths, "ignore"))
    assert (data.min_count, data.vocabulary.words) == (expected_min_count, expected_words)
    assert data.corpora["train"].tokens.tolist() == data.corpora["dev"].tokens.tolist()
    assert data.corpora["train"].unknown_count == expected_unknown_count


def test_new_run_stores_spelling_model_of_unknown_words(tmp_path):
    (path := tmp_path / "train.txt").write_text("the the the cat cat yak\n")
    paths, settings = {"train": path, "dev": path}, WordSettings(min_count=2)
    data = read_training_data(settings, paths, dict.fromkeys(paths, "ignore"))
    files = data.build_specification("baseline", settings, RunDirectory(tmp_path / "run")).files
    assert json.loads(files["spelling.json"])["counts"]["\n"] == {"y": 1, "c": 1}
