import re
import shutil

import pytest

from lmcore.errors import UserError
from tests.experiments.report.helpers import RESULTS_DIRECTORY, build_report, write_run
from tests.helpers import run_module


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """A report built by the command itself, with rendered plots, on a run whose name is markup and invalid TeX."""
    directory = tmp_path_factory.mktemp("report")
    write_run(directory / "_a|$\\frac$<i>", "tlm", 3)
    run_module("experiments.report", directory)
    return directory


def test_report_escapes_run_names(output_directory):
    report = (output_directory / "report.md").read_text()
    assert r"| \_a\|\$\\frac\$&lt;i&gt; |" in report
    assert "<i>" not in report


def test_report_renders_plots_as_png_and_pdf(output_directory):
    assert (output_directory / "learning-curves.png").read_bytes().startswith(b"\x89PNG")
    assert (output_directory / "learning-curves.pdf").read_bytes().startswith(b"%PDF")


def test_report_exports_every_table(output_directory):
    table_count = (output_directory / "report.md").read_text().count("\n|---|")
    assert [len(list(output_directory.glob(f"tables/*.{suffix}"))) for suffix in ("csv", "tex")] == [table_count] * 2
    assert "\n_a|$\\frac$<i>,unfinished," in (output_directory / "tables/training.csv").read_text()


@pytest.mark.parametrize("recipe", sorted(path.parent.name for path in RESULTS_DIRECTORY.glob("*/report.json")))
def test_published_report_rebuilds_identically(tmp_path, recipe):
    def read_text_files(directory):
        return {path.name: path.read_bytes() for path in [directory / "report.md", *directory.glob("tables/*")]}

    copy = (RESULTS_DIRECTORY / recipe).copy(tmp_path / "renamed")
    (copy / "report.md").unlink()
    shutil.rmtree(copy / "tables")
    build_report(copy)
    assert read_text_files(copy) == read_text_files(RESULTS_DIRECTORY / recipe)


@pytest.mark.parametrize("name", ["report.md", "learning-curves.png", "learning-curves.pdf", "tables/scores.csv"])
def test_report_refuses_to_replace_user_file(tmp_path, name):
    write_run(tmp_path / "tlm", "tlm", 3)
    (tmp_path / "tables").mkdir()
    (tmp_path / name).write_text("# Results: my notes\n\nKeep this.\n")
    paths = set(tmp_path.rglob("*"))
    with pytest.raises(UserError, match=f"{name}: exists and is not this command's own output"):
        build_report(tmp_path)
    assert (tmp_path / name).read_text() == "# Results: my notes\n\nKeep this.\n"
    assert set(tmp_path.rglob("*")) == paths


def test_report_replaces_older_report_without_manifest(tmp_path):
    write_run(tmp_path / "tlm", "tlm", 3)
    older_report = "# Results: a\n\n![Curves](learning-curves.png)\n\n|  | epochs | best epoch | core-hours |\n"
    (tmp_path / "report.md").write_text(older_report)
    (tmp_path / "learning-curves.png").write_text("older plot")
    assert "| tlm |" in build_report(tmp_path)


def test_report_on_own_corpus_has_no_thesis_numbers_in_headings(tmp_path):
    write_run(tmp_path / "tlm-mlp", "tlm", 3)
    report = build_report(tmp_path)
    assert "## Perplexity and UAS\n" in report
    assert not re.search(r"Table|section", report)


def test_report_reuses_stored_options(tmp_path):
    for name in "a", "b", "excluded":
        write_run(tmp_path / name, "tlm", 3)
    expected = build_report(tmp_path, "--title", "Custom", "--runs", "b", "missing", "a")
    assert build_report(tmp_path) == expected


@pytest.mark.parametrize(("options", "expected_names"), [(["--runs", "b"], ["b"]), (["--runs"], ["a", "b"])])
def test_runs_option_overrides_stored_runs(tmp_path, options, expected_names):
    for name in "a", "b":
        write_run(tmp_path / name, "tlm", 3)
    build_report(tmp_path, "--runs", "a")
    report = build_report(tmp_path, *options)
    assert [name for name in "ab" if f"### {name}\n" in report] == expected_names


def test_report_without_run_list_finds_new_runs(tmp_path):
    build_report(tmp_path)
    write_run(tmp_path / "new", "tlm", 3)
    assert "| new |" in build_report(tmp_path)


@pytest.mark.parametrize("content", ["[]", '{"accuracy": 1}', '{"title": "a", "runs": [1]}'])
def test_report_rejects_unrelated_options_file(tmp_path, content):
    (tmp_path / "report.json").write_text(content)
    with pytest.raises(UserError, match=r"report\.json: not report options"):
        build_report(tmp_path)
    assert (tmp_path / "report.json").read_text() == content
