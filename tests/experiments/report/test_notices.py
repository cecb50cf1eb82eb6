import pytest

from tests.experiments.report.helpers import build_report, set_epochs, update_json, write_run


def test_notice_lists_missing_runs(tmp_path):
    write_run(tmp_path / "tlm-mlp", "tlm", 3)
    assert "**Not run:** tlm-lstm." in build_report(tmp_path, "--runs", "tlm-mlp", "tlm-lstm")


@pytest.mark.parametrize(("difference", "expected"), [("nothing", False), ("trees", True), ("sentences", True)])
def test_notice_groups_runs_by_training_file(mixed_corpus_reports, difference, expected):
    report = mixed_corpus_reports[difference]
    notice = "files:** tlm-mlp, baseline-as-released (SHA-256 aaaaaaaa); baseline (SHA-256 bbbbbbbb)."
    assert (notice in report) == ("different files" in report) == expected


@pytest.mark.parametrize(("dev_epoch", "test_epoch"), [(3, 3), (2, 2), (3, 2), (2, 3)])
def test_notice_flags_scores_older_than_best_epoch(wikitext_run, dev_epoch, test_epoch):
    set_epochs(wikitext_run, last=4, best=3, dev=dev_epoch, test=test_epoch)
    notices = build_report(wikitext_run.parent).partition("\n## ")[0]
    assert ("evaluate again:** tlm-mlp" in notices) == (2 in (dev_epoch, test_epoch))


def test_unfinished_notice_lists_every_scored_epoch(wikitext_run):
    update_json(wikitext_run / "progress.json", state="running")
    set_epochs(wikitext_run, last=2, best=2, dev=1, test=2)
    assert "tlm-mlp (scored after epoch 1 and epoch 2)" in build_report(wikitext_run.parent)
