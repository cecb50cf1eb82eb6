import json

import pytest

from tests.experiments.report.helpers import build_report, set_epochs, update_json, write_run


@pytest.mark.parametrize(
    ("embedding_size", "last_epoch", "best_epoch", "expected_state"),
    [
        (512, 2, 2, "unfinished"),
        (512, 3, 2, "stopped after 1 epoch without improvement"),
        (512, 10, 10, "finished"),
        (128, 2, 2, "finished"),
    ],
)
def test_full_size_run_is_unfinished_while_improving(
    wikitext_run, embedding_size, last_epoch, best_epoch, expected_state
):
    settings = json.loads((wikitext_run / "run.json").read_text())["settings"]
    settings |= {"wemb": embedding_size, "decay": 0, "patience": 1, "epochs": last_epoch}
    update_json(wikitext_run / "run.json", settings=settings)
    set_epochs(wikitext_run, last=last_epoch, best=best_epoch, dev=best_epoch, test=best_epoch)
    report = build_report(wikitext_run.parent)
    assert f"| tlm-mlp | {expected_state} |" in report
    assert ("tlm-mlp (scored after epoch 2)" in report.partition("\n## ")[0]) == (expected_state == "unfinished")


def test_learning_curves_separate_vocabularies(tmp_path):
    for name, unknown_count in ("a", 20), ("b", 20), ("c", 1000):
        write_run(tmp_path / name, "tlm", 4, unknown_count=unknown_count)
    build_report(tmp_path)
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == ["learning-curves", "learning-curves-2"]


def test_report_lists_continuations(tmp_path):
    write_run(tmp_path / "tlm", "tlm", 4)
    continuations = [{"processor": "other", "code": {"commit": commit, "version": "2.0"}} for commit in ("abc", None)]
    update_json(tmp_path / "tlm/run.json", continuations=continuations)
    report = build_report(tmp_path)
    assert "may differ:** tlm (abc on cpu, then abc on other, then 2.0 on other)." in report
    assert "| cpu, other | abc, 2.0 |" in report
