from tests.experiments.report.helpers import build_report, update_json, write_probed_run


def build_pairs(accuracy):
    scores = {"pairs": 100, "accuracy": accuracy, "ties": 0, "unknown_percent": 0}
    return {"pairs": scores | {"tie_credit": 0, "phenomena": {"binding": scores}}}


def test_report_averages_minimal_pairs_over_seeds(tmp_path):
    write_probed_run(tmp_path / "tlm_seed=1", build_pairs(60))
    write_probed_run(tmp_path / "tlm_seed=2", build_pairs(70))
    report = build_report(tmp_path)
    assert "| tlm | 2 | 65.0 ± 7.1 (55.3 to 73.6) |" in report
    assert "| binding | 100 | 0 | 0 | 65.0 ± 7.1 |" in report


def test_report_names_missing_results_and_ignores_outdated_ones(tmp_path):
    write_probed_run(tmp_path / "tlm", build_pairs(60))
    update_json(tmp_path / "tlm/probe.json", results=["syntaxgym-10"])
    report = build_report(tmp_path, "--runs", "tlm", "absent")
    assert "**Not run:** absent, tlm/syntaxgym-10." in report
    assert "60.0" not in report
