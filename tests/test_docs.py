"""Check the manual: its examples run, its links resolve and its figures match the result files.

Code blocks marked `bash` or `python` are executed. Blocks marked `sh` need data, a cluster or an installation, so only
their recipe commands are checked, with --dry-run.
"""

import csv
import fcntl
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT

PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
# The README's examples run in the demo_directory fixture. The development page's example has its own test.
EXAMPLE_PAGES = [page for page in PAGES if page not in {"README.md", "docs/development.md"}]
RESULTS_DIRECTORY = ROOT / "experiments" / "results"
RESULTS_PAGE = "docs/results.md"

# Test perplexity and UAS from Tables 5 and 6 of the thesis, by the name of the corresponding run.
THESIS_SCORES = {"baseline-as-released": (159.8, None), "tlm-mlp": (145.0, 66.5), "tlm-lstm-as-released": (152.2, 67.0)}
README_RUNS = {"baseline": "baseline-as-released", "TLM-MLP": "tlm-mlp", "TLM-LSTM": "tlm-lstm-as-released"}


def read_code_blocks(page, *languages):
    """Return (language, source) for each of the page's code blocks in one of `languages`."""
    pattern = rf"^```({'|'.join(languages)})\n(.*?)^```"
    return re.findall(pattern, (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run_example(language, source, directory):
    """Run a code block in `directory`, assert that it succeeds, and return its stdout."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment["PYTHONPATH"] = str(ROOT)
    # Without a selection, the README's `test` command would run these examples recursively.
    environment["PYTEST_ADDOPTS"] = "-n0 tests/test_docs.py::test_readme_links_every_page"
    command = [sys.executable, "-c", source] if language == "python" else ["bash", "-eo", "pipefail", "-c", source]
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, source + result.stderr + result.stdout
    return result.stdout


def parse_tables(markdown):
    """Return each table as a list of rows of cells, header first, without backticks."""
    tables = []
    for table in re.findall(r"(?:^\|.*\|\n)+", markdown, re.MULTILINE):
        header, _separator, *rows = table.replace("`", "").splitlines()
        tables.append([[cell.strip() for cell in line.split("|")[1:-1]] for line in (header, *rows)])
    return tables


def find_table(page, row_name, column_name):
    """Return the page's first table that has the given row and column, as {row name: {column name: cell}}."""
    for header, *rows in parse_tables((ROOT / page).read_text()):
        table = {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}
        if column_name in table.get(row_name, {}):
            return table
    pytest.fail(f"{page} has no table with row {row_name!r} and column {column_name!r}")


def read_result(name):
    return json.loads((RESULTS_DIRECTORY / f"{name}.json").read_text())


def read_report_table(recipe_name, table_name):
    """Return the rows of a published report's table, as {column name: cell}."""
    return list(csv.DictReader((RESULTS_DIRECTORY / recipe_name / f"tables/{table_name}.csv").read_text().splitlines()))


def read_epoch_metrics(run_name):
    return [json.loads(line) for line in (RESULTS_DIRECTORY / run_name / "metrics.jsonl").read_text().splitlines()]


def read_perplexities(run_name):
    """Return a run's test perplexities by column name. A baseline's exact perplexity fills both columns."""
    scores = read_result(f"{run_name}/test")
    one_sample = scores.get("perplexity_one_sample", scores["perplexity"])
    return {"perplexity": scores["perplexity"], "one-sample perplexity": one_sample}


def format_cells(values):
    return {column_name: "" if value is None else f"{value:.1f}" for column_name, value in values.items()}


def format_interval(row, column_name, format_spec):
    """Format a column of a `read_report_table` row with its bounds, as `value (low to high)`."""
    value, low, high = (format(float(row[column_name + suffix]), format_spec) for suffix in ("", " low", " high"))
    return f"{value} ({low} to {high})"


@pytest.fixture(scope="session")
def demo_directory(tmp_path_factory):
    """The directory in which the README's commands ran, with their stdout in stdout.txt. All workers share it."""
    base_directory = tmp_path_factory.getbasetemp()
    directory = (base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory) / "readme"
    directory.mkdir(exist_ok=True)
    with (directory / "lock").open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        if not (directory / "run_experiments.sh").exists():
            (directory / "run_experiments.sh").symlink_to(ROOT / "run_experiments.sh")
            outputs = [run_example(*block, directory) for block in read_code_blocks("README.md", "bash")]
            (directory / "stdout.txt").write_text("".join(outputs))
    assert (directory / "stdout.txt").exists(), "the README's commands failed in another worker"
    return directory


@pytest.fixture
def example_directory(demo_directory, tmp_path):
    """A new working directory that links to the script, the demo's output and a treebank."""
    (tmp_path / "runs").mkdir()
    for name in ("run_experiments.sh", "runs/demo"):
        (tmp_path / name).symlink_to(demo_directory / name)
    (tmp_path / "UD_Estonian-EDT").symlink_to(demo_directory / "runs/demo/raw/treebank")
    return tmp_path


def test_readme_demo_command_writes_report(demo_directory):
    assert (demo_directory / "runs/demo/report.md").read_text()
    assert "report.md" in (demo_directory / "stdout.txt").read_text()


def test_readme_test_command_runs_pytest(demo_directory):
    assert "1 passed" in (demo_directory / "stdout.txt").read_text()


def test_readme_example_prefers_grammatical_sentence(example_directory):
    (block,) = read_code_blocks("README.md", "python")
    grammatical_score, ungrammatical_score = json.loads(run_example(*block, example_directory))
    assert ungrammatical_score < grammatical_score < 0


def test_demo_prints_true_perplexity(demo_directory):
    true_perplexity = json.loads((demo_directory / "runs/demo/truth.json").read_text())["test"]
    assert f"{true_perplexity:.2f}" in (demo_directory / "stdout.txt").read_text()


@pytest.mark.parametrize("run_name", ["baseline", "tlm-mlp", "tlm-lstm"])
def test_demo_reaches_true_perplexity(demo_directory, run_name):
    true_perplexity = json.loads((demo_directory / "runs/demo/truth.json").read_text())["test"]
    perplexity = json.loads((demo_directory / "runs/demo" / run_name / "test.json").read_text())["perplexity"]
    assert 0.99 * true_perplexity < perplexity < 1.05 * true_perplexity


@pytest.mark.parametrize("page", [page for page in EXAMPLE_PAGES if read_code_blocks(page, "bash", "python")])
def test_page_examples_run(page, example_directory):
    outputs = [run_example(*block, example_directory) for block in read_code_blocks(page, "bash", "python")]
    assert any(outputs)


def find_recipe_commands():
    """Return the commands of `sh` blocks that run a recipe, without their comments."""
    recipe_names = "|".join(path.stem for path in (ROOT / "experiments" / "recipes").glob("*.sh"))
    source = "".join(source for page in PAGES for _, source in read_code_blocks(page, "sh")).replace("\\\n", "")
    commands = re.findall(rf"^\./run_experiments\.sh (?:{recipe_names})\b[^#\n]*", source, re.MULTILINE)
    return sorted({" ".join(command.split()) for command in commands})


@pytest.mark.parametrize("command", [command for command in find_recipe_commands() if " probe " not in command])
def test_recipe_command_plans_training(command, example_directory):
    assert "train" in run_example("bash", f"{command} --dry-run", example_directory)


@pytest.mark.parametrize("command", [command for command in find_recipe_commands() if " probe " in command])
def test_probe_command_plans_evaluations(command, example_directory):
    (example_directory / "runs/quick").symlink_to("demo")  # `probe` requires trained runs, even with --dry-run
    plan = run_example("bash", f"{command} --dry-run", example_directory)
    assert {"tlm.pairs", "tlm.syntaxgym", "tlm.surprisal"} <= set(plan.split())


@pytest.mark.parametrize("page", PAGES)
def test_markdown_links_resolve(page):
    page_path = ROOT / page
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page_path.read_text()):
        path = page_path.parent / target if target else page_path
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_readme_links_every_page():
    assert set(PAGES[1:]) <= set(re.findall(r"\]\(([^)#]*)", (ROOT / "README.md").read_text()))


def test_performance_tables_match_timings():
    from experiments.benchmark.__main__ import format_benchmark_report

    def extract_values(markdown):
        return [[row[1:] for row in rows] for _header, *rows in parse_tables(markdown)]

    expected_tables = extract_values(format_benchmark_report(read_result("benchmark/timings")))
    documented_tables = extract_values((ROOT / "docs/performance.md").read_text())
    assert expected_tables
    for table in expected_tables:
        assert table in documented_tables


def test_parser_table_matches_statistics():
    scores = read_result("quick/corpus/statistics")["treebank"]["test"]
    table = find_table(RESULTS_PAGE, "with gold tags", "UAS")
    for tag_source in ("gold", "predicted"):
        assert table[f"with {tag_source} tags"]["UAS"] == f"{scores[f'{tag_source}_tags']['uas']:.2f}"


@pytest.mark.parametrize("run_name", [*THESIS_SCORES, "baseline"])
def test_thesis_table_matches_runs(run_name):
    scores = read_result(f"thesis/{run_name}/test")
    thesis_perplexity, thesis_uas = THESIS_SCORES.get(run_name, (None, None))
    expected = read_perplexities(f"thesis/{run_name}") | {"in the thesis": thesis_perplexity}
    expected |= {"UAS": scores.get("uas"), "one-sample UAS": scores.get("uas_thesis"), "UAS in the thesis": thesis_uas}
    row = find_table(RESULTS_PAGE, run_name, "epoch")[run_name]
    assert row == format_cells(expected) | {"epoch": str(scores["epoch"])}


@pytest.mark.parametrize("run_name", [*THESIS_SCORES, "baseline"])
def test_thesis_table_uses_best_epoch_of_finished_run(run_name):
    progress = read_result(f"thesis/{run_name}/progress")
    assert progress["state"] == "finished"
    assert progress["best_epoch"] == read_result(f"thesis/{run_name}/test")["epoch"]


@pytest.mark.parametrize(("model_name", "run_name"), README_RUNS.items())
def test_readme_table_matches_thesis_table(model_name, run_name):
    readme_row = find_table("README.md", model_name, "perplexity")[model_name]
    assert readme_row.items() <= find_table(RESULTS_PAGE, run_name, "epoch")[run_name].items()


def test_comparison_table_matches_runs():
    tables = parse_tables((ROOT / RESULTS_PAGE).read_text())
    ((header, *rows),) = (table for table in tables if table[0][0] == "compared with")
    reference = read_perplexities("thesis/tlm-mlp") | {"in the thesis": THESIS_SCORES["tlm-mlp"][0]}
    for run_name, *cells in rows:
        values = read_perplexities(f"thesis/{run_name}") | {"in the thesis": THESIS_SCORES.get(run_name, [None])[0]}
        assert cells == [f"{1 - reference[name] / values[name]:.0%}" if values[name] else "" for name in header[1:]]


def test_initialisation_table_matches_learning_curves():
    for run_name, row in find_table(RESULTS_PAGE, "unit-embeddings/tlm-mlp", "epoch 1").items():
        scores = {f"epoch {metrics['epoch']}": metrics["score"] for metrics in read_epoch_metrics(run_name)}
        assert row == format_cells({column_name: scores.get(column_name) for column_name in row}), run_name


def test_small_model_table_matches_runs():
    for run_name, row in find_table(RESULTS_PAGE, "best/tlm", "core-hours").items():
        core_hours = read_epoch_metrics(run_name)[-1]["core_seconds"] / 3600
        assert row == format_cells(read_perplexities(run_name)) | {"core-hours": f"{core_hours:.2f}"}, run_name


def test_controls_table_matches_runs():
    for run_name, row in find_table(RESULTS_PAGE, "no-parser", "perplexity").items():
        values = [read_result(f"controls/{run_name}_seed={seed}/test")["perplexity"] for seed in (1, 2, 3)]
        assert row["perplexity"] == f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}", run_name


def test_blimp_table_matches_report():
    (overall,) = (row for row in read_report_table("controls", "minimal-pairs") if row["phenomenon"] == "overall")
    for run_name, row in find_table(RESULTS_PAGE, "no-parser", "BLiMP accuracy, %").items():
        assert row["BLiMP accuracy, %"] == overall[f"{run_name}_seed=1"], run_name


def test_probe_overview_matches_tables():
    for row in read_report_table("probe", "overview"):
        syntaxgym_row = find_table(RESULTS_PAGE, row["model"], "SyntaxGym score, %")[row["model"]]
        assert syntaxgym_row["SyntaxGym score, %"] == format_interval(row, "SyntaxGym", ".1f")
        blimp_row = find_table(RESULTS_PAGE, row["model"], "BLiMP accuracy, %")[row["model"]]
        assert blimp_row["BLiMP accuracy, %"] == row["BLiMP"]


def test_reading_time_table_matches_report():
    report_rows = {(row["model"], row["predictor"]): row for row in read_report_table("probe", "reading-times")}
    ((header, *rows),) = (table for table in parse_tables((ROOT / RESULTS_PAGE).read_text()) if "gain" in table[0])
    for run_name, predictor, *cells in rows:
        assert cells == [format_interval(report_rows[run_name, predictor], name, "+.2f") for name in header[2:]]


def test_ctc_likelihood_table_matches_runs():
    table = find_table(RESULTS_PAGE, "Kneser-Ney bigram", "perplexity")
    assert table["tree-vae, upper bound"]["perplexity"] == f"{read_result('ctc/tree-vae/dev')['perplexity']:.1f}"
    assert table["Kneser-Ney bigram"]["perplexity"] == f"{read_result('ctc/real/train')['reverse_perplexity']:.1f}"


def test_ctc_judge_table_matches_runs():
    for run_name, row in find_table(RESULTS_PAGE, "tree-vae", "best words").items():
        best_words, true_samples = read_result(f"ctc/{run_name}/best"), read_result(f"ctc/{run_name}/sampled")
        assert row["best words"] == f"{best_words['perplexity']:.2f}", run_name
        assert row["% unknown"] == f"{best_words['unknown_percent']:.1f}", run_name
        assert row["% distinct"] == f"{best_words['distinct_percent']:.1f}", run_name
        assert row["true samples"] == f"{true_samples['perplexity']:.2f}", run_name
