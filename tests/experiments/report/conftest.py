import pytest

from tests.experiments.report.helpers import RESULTS_DIRECTORY, build_report, update_json, write_run


@pytest.fixture
def wikitext_run(tmp_path):
    """A copy of a published TLM run on WikiText-2, without its per-sentence scores, whose bootstrap is slow."""
    run_directory = (RESULTS_DIRECTORY / "quick" / "tlm-mlp").copy_into(tmp_path)
    (run_directory / "test.sentences.tsv.xz").unlink()
    return run_directory


@pytest.fixture(scope="session")
def mixed_corpus_reports(tmp_path_factory):
    """Reports on three runs, by what differs in the corpus of `baseline`: `nothing`, `trees` or `sentences`."""
    reports, models = {}, {"tlm-mlp": "tlm", "baseline-as-released": "baseline", "baseline": "baseline"}
    for difference in "nothing", "trees", "sentences":
        directory = tmp_path_factory.mktemp(difference)
        for name, model in models.items():
            write_run(directory / name, model, 4)
        if difference != "nothing":
            path = directory / "baseline/run.json"
            path.write_text(path.read_text().replace("a" * 64, "b" * 64))
            update_json(directory / "baseline/test.json", by_head_distance={"1 left": {"tokens": 9, "log_prob": -1}})
        if difference == "sentences":
            (directory / "baseline/test.sentences.tsv").write_text("tokens\tlog_prob\tlong\n10\t-40\t1\n")
        reports[difference] = build_report(directory, "--runs", *models)
    return reports
