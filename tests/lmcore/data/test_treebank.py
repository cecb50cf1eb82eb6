import json

import pytest

from lmcore.data.reader import read_sentences
from lmcore.data.text_language import infer_language
from lmcore.data.treebank import SPLITS, find_parts, prepare_splits
from lmcore.errors import UserError
from tests.helpers import format_conllu, run_module


def test_find_parts_matches_whole_words_in_file_names(tmp_path):
    """Every "devanagari" file contains "dev" as a substring."""
    names = "sa_devanagari-ud-train.conllu", "sa_devanagari-ud-dev.conllu.gz", "Test.conll", "sa-ud-train.txt"
    for name in names:
        (tmp_path / name).touch()
    assert list(find_parts(tmp_path).values()) == [[tmp_path / name] for name in names[:3]]


def write_treebank_files(directory, words_by_stem):
    """Write a one-word sentence for each character, without a final blank line."""
    for stem, words in words_by_stem.items():
        (directory / f"{stem}.conllu").write_text("".join(format_conllu([word], [0]) for word in words).rstrip())


def read_split_words(paths):
    return ["".join(sentence.words[0] for sentence in read_sentences(path)) for path in paths.values()]


@pytest.mark.parametrize(
    ("words_by_stem", "expected"),
    [
        ({"x-train-b": "cd", "x-train-a": "ab", "x-dev": "e", "x-test": "f"}, ["abcd", "e", "f"]),
        ({"train10": "c", "train2": "ab", "valid": "e", "test-a-1": "f", "test-a-2": "g"}, ["abc", "e", "fg"]),
        ({"train": "abc", "test": "f"}, ["ab", "c", "f"]),
        ({"test_lang-train": "abcdefghijklmnopqrst"}, ["abcdefghijklmnop", "qr", "st"]),
    ],
)
def test_prepare_splits_joins_parts_and_holds_out_missing_splits(tmp_path, words_by_stem, expected):
    write_treebank_files(tmp_path, words_by_stem)
    assert read_split_words(prepare_splits(tmp_path, tmp_path / "out")) == expected


def test_prepare_splits_writes_nothing_for_complete_treebank(tmp_path):
    write_treebank_files(tmp_path, {"train": "a", "dev": "b", "test": "c"})
    assert prepare_splits(tmp_path, tmp_path / "out") == {split: tmp_path / f"{split}.conllu" for split in SPLITS}
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("words_by_stem", "message"),
    [
        ({"train": "a", "test": "b"}, "too few to hold out a dev split"),
        ({"test": "ab"}, "`train` in its name, found test.conllu"),
        ({"train": "ab", "dev": "c", "test": "__"}, "test.conllu:1: the file has no words"),
    ],
)
def test_prepare_splits_rejects_unusable_treebank(tmp_path, words_by_stem, message):
    write_treebank_files(tmp_path, words_by_stem)
    with pytest.raises(UserError, match=message):
        prepare_splits(tmp_path, tmp_path / "out")


@pytest.mark.parametrize("stems", [("en-train", "fr-train"), ("train", "train-a"), ("train-old", "train-new")])
def test_find_parts_rejects_files_that_are_not_parts(tmp_path, stems):
    write_treebank_files(tmp_path, dict.fromkeys(stems, "a"))
    with pytest.raises(UserError, match="keep one, or name parts"):
        find_parts(tmp_path)


def test_prepare_splits_replaces_only_its_own_output(tmp_path):
    write_treebank_files(tmp_path, {"train": "abc"})
    prepare_splits(tmp_path, tmp_path / "out")
    write_treebank_files(tmp_path, {"train": "xyz"})
    paths = prepare_splits(tmp_path, tmp_path / "out")
    write_treebank_files(tmp_path / "out", {"dev": "q"})
    with pytest.raises(UserError, match=r"dev\.conllu: exists and is not this command's own output"):
        prepare_splits(tmp_path, tmp_path / "out")
    assert read_split_words(paths) == ["x", "q", "z"]


def test_treebank_command_prints_paths_and_reports_held_out_split(tmp_path):
    write_treebank_files(tmp_path, {"train": "abc", "test": "d"})
    result = run_module("preprocess.treebank", tmp_path, "--outdir", tmp_path / "out")
    assert read_split_words(json.loads(result.stdout)) == ["ab", "c", "d"]
    assert "no dev file, so 1 of the 3 train sentences are held out" in result.stderr


def test_prepare_splits_keeps_language_of_file_name(tmp_path):
    write_treebank_files(tmp_path, {"fr_x-ud-train": "abc", "fr_x-ud-test": "d"})
    assert infer_language(prepare_splits(tmp_path, tmp_path / "out")["train"]) == "fr"
    assert infer_language(tmp_path / "out" / "other.conllu") is None
