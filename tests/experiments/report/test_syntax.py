import pytest

from tests.experiments.report.helpers import build_report, write_run


@pytest.mark.parametrize(
    ("loss", "long_loss", "expected_verdict", "expected_comparison"),
    [
        (4, 3.5, "syntax helps", "does better on long"),
        (4.2, 4.2, "syntax hurts", "neither better nor worse"),
        (4, 4, "no measurable difference", "neither better nor worse"),
    ],
)
def test_conclusion_follows_perplexity_differences(tmp_path, loss, long_loss, expected_verdict, expected_comparison):
    for seed in 1, 2:
        write_run(tmp_path / f"tlm-mlp_seed={seed}", "tlm", loss, long_loss)
        write_run(tmp_path / f"no-parser_seed={seed}", "tlm", 4)
    report = build_report(tmp_path)
    assert expected_verdict in report
    assert expected_comparison in report


@pytest.mark.parametrize(("difference", "expected"), [("nothing", True), ("trees", True), ("sentences", False)])
def test_contrast_requires_same_sentences(mixed_corpus_reports, difference, expected):
    assert ("| tlm-mlp | baseline |" in mixed_corpus_reports[difference]) == expected


@pytest.mark.parametrize(("difference", "expected"), [("nothing", True), ("trees", False), ("sentences", False)])
def test_head_distance_row_requires_same_trees(mixed_corpus_reports, difference, expected):
    assert ("| tlm-mlp − baseline |" in mixed_corpus_reports[difference]) == expected
    assert "| tlm-mlp − baseline-as-released |" in mixed_corpus_reports[difference]


def test_contrast_requires_same_vocabulary(tmp_path):
    write_run(tmp_path / "tlm-mlp", "tlm", 2, unknown_count=1000)
    write_run(tmp_path / "baseline", "baseline", 4)
    section = build_report(tmp_path).partition("## Does syntax help?\n\n")[2].partition("\n\n## ")[0]
    assert section == (
        "**Not comparable:** tlm-mlp on 200 sentences (0 left out), with 50.0% of the tokens unknown, and baseline on "
        "200 sentences (0 left out), with 1.0% of the tokens unknown, have different vocabularies or test sentences."
    )
