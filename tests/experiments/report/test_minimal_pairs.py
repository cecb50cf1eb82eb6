import json

from experiments.report.minimal_pairs import count_pairs
from tests.experiments.report.helpers import RESULTS_DIRECTORY, build_report, find_tables, write_run


def write_pairs(run_directory, pair_count=4, unknown_percent=25):
    write_run(run_directory, "tlm", 3)
    scores = {"pairs": pair_count, "accuracy": 50, "ties": 1, "unknown_percent": unknown_percent}
    (run_directory / "pairs.json").write_text(json.dumps(scores | {"tie_credit": 0, "phenomena": {"binding": scores}}))


def test_count_pairs_converts_half_credit_output():
    counts = count_pairs(json.loads((RESULTS_DIRECTORY / "controls/baseline_seed=1/pairs.json").read_text()))
    assert counts.pop("overall") == {"pairs": 67000, "correct": 38773, "ties": 1064, "unknown": 33032}
    assert (len(counts), counts["argument_structure"]["pairs"]) == (12, 9000)


def test_table_keeps_strict_accuracy(tmp_path):
    write_pairs(tmp_path / "a")
    assert "| binding | 4 | 25 | 1 | 50.0 |" in build_report(tmp_path)


def test_table_gives_unknown_share_of_each_vocabulary(tmp_path):
    write_pairs(tmp_path / "a")
    write_pairs(tmp_path / "b", unknown_percent=75)
    assert "| binding | 4 | 25 | 75 | 1 | 50.0 | 50.0 |" in build_report(tmp_path)


def test_different_pair_sets_have_separate_tables(tmp_path):
    write_pairs(tmp_path / "a")
    write_pairs(tmp_path / "b", pair_count=8)
    assert len(find_tables(build_report(tmp_path), "binding")) == 2
