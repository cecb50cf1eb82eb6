from tests.experiments.report.helpers import build_report, write_probed_run


def build_summary(gains, data_checksum="a"):
    """Return a summary of two stories of 1,000 words, whose `gains` are halved with 10 particles."""
    estimates = [
        {
            "particles": particles,
            "predictors": {
                "open_surprisal": {
                    "gains": [scale * gain for gain in gains],
                    "gains_after_punctuation": [1, 1],
                    "coefficients": [1, 2],
                    "mean": 8,
                    "correlation": scale,
                },
                "reanalysis": {
                    "gains": [0, 0],
                    "gains_after_punctuation": [0, 0],
                    "coefficients": [0, 0],
                    "mean": 0,
                    "correlation": None,
                },
            },
        }
        for particles, scale in ((10, 0.5), (100, 1))
    ]
    checksums = {"data_sha256": data_checksum, "frequency_text_sha256": "b"}
    known = {"known_words": {"word_counts": [500, 500], "gains": [1, 3]}}
    return {
        "reading-times": checksums | known | {"word_counts": [1000, 1000], "unknown_percent": 5, "estimates": estimates}
    }


def test_report_averages_gains_over_stories_and_seeds(tmp_path):
    write_probed_run(tmp_path / "tlm_seed=1", build_summary([-2, 10]))
    write_probed_run(tmp_path / "tlm_seed=2", build_summary([-2, 18]))
    report = build_report(tmp_path)
    assert "| controls | +6.00 (-2.00 to +18.00) | 1 | +1.00 (+1.00 to +1.00) | +1.00 ± 0.00 | +2.00 ± 0.00 |" in report
    assert "| open\\_surprisal | 10 | 8.000 ± 0.000 | 0.500 ± 0.000 | +3.00 ± 1.41 |" in report
    assert "| tlm\\_seed=2 | 5.0 | 1,000 | +4.00 (+2.00 to +6.00) |" in report
    assert "| reanalysis | 10 | 0.000 ± 0.000 | – |" in report
    assert not any(text in report for text in ("Natural Stories", "WikiText"))


def test_different_data_sets_have_separate_sections(tmp_path):
    write_probed_run(tmp_path / "a", build_summary([1, 1]))
    write_probed_run(tmp_path / "b", build_summary([1, 1], data_checksum="c"))
    assert build_report(tmp_path).count("## Reading times") == 2
