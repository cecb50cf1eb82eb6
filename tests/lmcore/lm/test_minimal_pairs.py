import csv
import json
import sys

import pytest

import baseline
from baseline.interface import BaselineModel
from lmcore.cli.options import build_model_parser
from lmcore.data.pairs import Pair
from lmcore.data.vocabulary import Vocabulary
from lmcore.errors import UserError
from lmcore.lm.minimal_pairs import compute_wilson_interval, evaluate_pairs, score_pairs
from lmcore.lm.pairs_command import run_pairs
from tests.helpers import ROOT, run_module

RUNS = ROOT / "tests" / "format-1"


class LengthModel:
    """Gives each token a log probability of -1."""

    vocabulary = Vocabulary(["a", "b", "ありがとう"])

    def prepare(self, text, language):
        return text.split()

    def score_ids(self, sentences):
        return [-float(len(ids)) for ids in sentences]


def test_evaluate_pairs_counts_tie_as_wrong():
    pairs = [Pair("a", "a b", "x", "x1"), Pair("a", "b b", "x", "x2"), Pair("a b", "a", "y"), Pair("yak", "elk", "y")]
    summary = evaluate_pairs(LengthModel(), pairs)
    assert (summary["accuracy"], summary["ties"], summary["tie_credit"], summary["unknown_percent"]) == (50, 1, 0, 25)
    assert summary["accuracy_without_unknown"] == pytest.approx(200 / 3)
    assert summary["accuracy_interval"] == pytest.approx([15.0039, 84.9961], abs=1e-4)
    assert {name: group["accuracy"] for name, group in summary["phenomena"].items()} == {"x": 100, "y": 0}
    assert {name: group["ties"] for name, group in summary["paradigms"].items()} == {"all": 1, "x1": 0, "x2": 0}


@pytest.mark.parametrize(("counts", "expected"), [((81, 263), [25.53, 36.62]), ((0, 20), [0, 16.11])])
def test_compute_wilson_interval_matches_newcombe_1998(counts, expected):
    assert compute_wilson_interval(*counts) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("text", ["私は本を読んだ。", "我吃饭", "ฉันกินข้าว", "Tom は昨日その本を読んだ。"])
def test_score_pairs_rejects_unsegmented_text(text):
    with pytest.raises(UserError, match=r"pair 2: .* is not segmented"):
        score_pairs(LengthModel(), [("a", "b"), ("a", text)])


@pytest.mark.parametrize(
    "text", ["私 は 本 を 読ん だ 。", "ありがとう。", "中华人民共和国 成立", "ฉัน กิน ข้าว", "안녕하세요"]
)
def test_score_pairs_accepts_segmented_text(text):
    assert score_pairs(LengthModel(), [(text, "a")])[0].good_token_count == len(text.split())


@pytest.mark.parametrize("pairs", [("ab", "ba"), [("a", "b", "c")], [{"good": "a", "bad": "b"}]])
def test_score_pairs_rejects_other_types(pairs):
    with pytest.raises(TypeError, match="expected a Pair"):
        score_pairs(LengthModel(), pairs)


@pytest.fixture
def run_baseline_pairs(tmp_path, monkeypatch):
    """A function that runs `baseline.pairs` in process, in a directory that has pairs.csv."""
    (tmp_path / "pairs.csv").write_text('item,good,bad\n7,of Paris,"Paris Paris of of of of"\n8,yak.,elk.\n')
    monkeypatch.chdir(tmp_path)

    def run_with_arguments(*arguments):
        keys = "--good-key", "good", "--bad-key", "bad"
        monkeypatch.setattr(sys, "argv", ["pairs", str(RUNS / "baseline"), *arguments, *keys])
        run_pairs(BaselineModel, build_model_parser(None))

    return run_with_arguments


@pytest.mark.parametrize(("name", "delimiter"), [("scores.tsv", "\t"), ("scores.csv", ",")])
def test_pairs_writes_row_for_each_pair(run_baseline_pairs, tmp_path, name, delimiter):
    for _ in range(2):  # the second run replaces the first's output
        run_baseline_pairs("pairs.csv", "--pair-scores", name)
    rows = list(csv.DictReader((tmp_path / name).read_text().splitlines(), delimiter=delimiter))
    keys = "item", "location", "bad", "correct", "tie", "bad_token_count"
    assert [[row[key] for key in keys] for row in rows] == [
        ["7", "pairs.csv:2", "Paris Paris of of of of", "1", "0", "6"],
        ["8", "pairs.csv:3", "elk.", "0", "1", "2"],
    ]
    good, bad = baseline.load(RUNS / "baseline").score(["of Paris", "Paris Paris of of of of"])
    log_probs = [float(rows[0][key]) for key in ("good_log_prob", "bad_log_prob", "difference")]
    assert log_probs == pytest.approx([good, bad, good - bad], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pairs.csv", "is an input of this command"),
        ("notes.txt", "is not this command's own output"),
        ("no/a", "not a file in"),
    ],
)
def test_pairs_rejects_destination(run_baseline_pairs, tmp_path, name, message):
    (tmp_path / "notes.txt").write_text("mine")
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match=message):
        run_baseline_pairs("pairs.csv", "--pair-scores", name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents


def test_tlm_pairs_reads_stdin():
    stdin = "sentence_good\tsentence_bad\nthe cat.\tthe the the the the.\nyak.\telk.\n"
    summary = json.loads(run_module("tlm.pairs", RUNS / "tlm", "-", stdin=stdin).stdout)
    assert (summary["pairs"], summary["accuracy"], summary["ties"]) == (2, 50, 1)
