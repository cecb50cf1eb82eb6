import pytest

from tests.experiments.report.helpers import build_report, find_tables, update_json, write_run


def test_score_tables_separate_standard_from_thesis_metrics(tmp_path):
    for seed in 1, 2:
        metrics = write_run(tmp_path / f"tlm-mlp_seed={seed}", "tlm", 4)
    standard_section, thesis_section = build_report(tmp_path).split("### The thesis's metrics")
    assert f"{metrics['perplexity']:.1f} ± 0.0" in standard_section
    assert f"{metrics['perplexity_one_sample']:.1f} ± 0.0" in thesis_section


@pytest.mark.parametrize("names", [("small", "large"), ("tlm_seed=1", "tlm_seed=2")])
def test_score_tables_separate_vocabularies(tmp_path, names):
    small = write_run(tmp_path / names[0], "tlm", 2, unknown_count=1000)
    large = write_run(tmp_path / names[1], "tlm", 4)
    build_report(tmp_path, "--runs", *names)
    for file_name, metrics, unknown_percent in ("scores.csv", large, 1.0), ("scores-2.csv", small, 50.0):
        _, row = (tmp_path / "tables" / file_name).read_text().splitlines()
        assert f",{metrics['perplexity']:.1f}," in row
        assert row.endswith(f",{unknown_percent},{unknown_percent},0,0")


def test_score_tables_separate_different_long_sentences(tmp_path):
    write_run(tmp_path / "a", "tlm", 4)
    metrics = write_run(tmp_path / "b", "tlm", 4)
    update_json(tmp_path / "b/test.json", long=metrics["long"] | {"sentences": 101})
    tables = find_tables(build_report(tmp_path), "a")
    assert {"\n| b |" in table for table in tables if "PP test" in table} == {True}
    assert {"\n| b |" in table for table in tables if "PP long" in table} == {False}


def test_summary_separates_vocabularies(tmp_path, capsys):
    write_run(tmp_path / "a", "baseline", 2, unknown_count=1000)
    write_run(tmp_path / "b", "baseline", 4)
    build_report(tmp_path)
    first, second, explanation, *_ = capsys.readouterr().out.strip().split("\n\n")
    assert first.split()[-6:] == ["b", "54.35", "54.35", "–", "1.0", "0"]
    assert second.split()[-6:] == ["a", "7.36", "7.36", "–", "50.0", "0"]
    assert "not comparable" in explanation
