import gzip
import json

import pytest

from lmcore.data.pairs import read_pairs
from lmcore.errors import UserError
from lmcore.lm.pairs_command import PAIR_SCORE_COLUMNS


def format_pair(good="A b.", bad="B a.", **keys):
    return json.dumps({"sentence_good": good, "sentence_bad": bad, **keys}) + "\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"ok": "Yes, it is.", "not ok": "Yes, it are."}\n'),
        ("a.json", '[\n{"ok": "Yes, it is.",\n"not ok": "Yes, it are."}\n]'),
        ("a.csv", 'not ok,ok\n"Yes, it are.","Yes, it is."\n'),
        ("a.tsv", "ok\tnot ok\nYes, it is.\tYes, it are.\n"),
        ("a.txt", "ok;not ok\nYes, it is.;Yes, it are.\n"),
    ],
)
def test_read_pairs_reads_other_formats_and_keys(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=f"{name}:[12]: found no 'sentence_good' among .*'ok'.*--good-key"):
        read_pairs([tmp_path / name])
    (pair,) = read_pairs([tmp_path / name], "ok", "not ok")
    assert (pair.good, pair.bad, pair.paradigm) == ("Yes, it is.", "Yes, it are.", "a")


def test_read_pairs_names_paradigm_after_each_file_of_directory(tmp_path):
    for name in ("exp.1.jsonl", "exp.2.jsonl", "third.JSONL", "third.json", ".hidden.jsonl"):
        (tmp_path / name).write_text(format_pair())
    (tmp_path / "zipped.jsonl.GZ").write_bytes(gzip.compress(format_pair().encode()))
    (tmp_path / "table.tsv").write_text("sentence_good\tsentence_bad\na\tb\n")
    (tmp_path / "summary.json").write_text('{"accuracy": 50}')
    assert [pair.paradigm for pair in read_pairs([tmp_path])] == ["exp.1", "exp.2", "third", "zipped", "table"]


def test_read_pairs_distinguishes_files_of_same_name(tmp_path):
    paths = [tmp_path / directory / "test.jsonl" for directory in "ab"]
    for path in paths:
        path.parent.mkdir()
        path.write_text(format_pair())
    assert [pair.paradigm for pair in read_pairs(paths)] == list(map(str, paths))


def test_read_pairs_counts_s_selection_under_argument_structure(tmp_path):
    (tmp_path / "a.jsonl").write_text(format_pair(UID="animate", linguistics_term="s-selection", pairID=0))
    (pair,) = read_pairs([tmp_path])
    assert (pair.phenomenon, pair.paradigm, pair.item) == ("argument_structure", "animate", "0")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"sentence_good": "a"}', "found no 'sentence_bad'"),
        (format_pair(bad=" ").encode(), "sentence_bad is empty"),
        (format_pair(bad="a " * 2001).encode(), "a sentence of 2,001 words"),
        (format_pair(good="a," * 60_000).encode(), "a sentence of 120,000 characters"),
        (b'{"sentence_good": "\xe9"}', "not UTF-8"),
        (b"[1]", "found 1, expected a JSON object"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_read_pairs_reports_file_and_line(tmp_path, line, message):
    (tmp_path / "a.jsonl").write_bytes(format_pair().encode() + line)
    with pytest.raises(UserError, match=f"a.jsonl:2: {message}"):
        read_pairs([tmp_path])


def test_read_pairs_skips_repeated_file_and_pair_scores(tmp_path):
    (tmp_path / "a.csv").write_text("good,bad\nA b.,B a.\n")
    (tmp_path / "scores.csv").write_text(f"{','.join(PAIR_SCORE_COLUMNS)}\n" * 2)
    assert [pair.paradigm for pair in read_pairs([tmp_path, tmp_path / "a.csv"], "good", "bad")] == ["a"]
