"""Grid expansion, and the table of a sweep's results."""

import csv
import json
import statistics
from unittest import mock

import pytest

from experiments.sweep import main
from lmcore.errors import UserError
from tests.experiments.report.helpers import update_json, write_run


@pytest.fixture(scope="module")
def sweep(create_harness, treebank_directory):
    """The harness, stdout and CSV rows of a sweep over two seeds and three rates, one of which is invalid."""
    harness = create_harness()
    data = ["--train", treebank_directory / "demo-train.conllu", "--dev", treebank_directory / "demo-dev.conllu"]
    grid = ["--wemb", 8, "--hidden-gen", 8, "--epochs", 1, "--rate", "invalid,0.001,0.03", "--seed", "1,2"]
    options = ["--out", harness.output_directory, "--jobs", 2]
    stdout = harness.run_script("sweep", "baseline", *data, *grid, *options, status=2).stdout
    return harness, stdout, list(csv.DictReader((harness.output_directory / "sweep.csv").read_text().splitlines()))


def test_sweep_prints_markdown_table(sweep):
    harness, stdout, _ = sweep
    assert stdout == (harness.output_directory / "sweep.md").read_text()


def test_sweep_table_is_sorted_by_score(sweep):
    _, _, rows = sweep
    assert [row["setting"] for row in rows] == [f"baseline_rate={rate}" for rate in ("0.03", "0.001", "invalid")]


def test_sweep_table_aggregates_seeds(sweep):
    harness, _, rows = sweep
    scores = [harness.read_json(f"baseline_rate=0.03_seed={seed}/dev.json")["perplexity"] for seed in (1, 2)]
    assert float(rows[0]["dev mean"]) == pytest.approx(statistics.mean(scores), abs=1e-3)
    assert float(rows[0]["dev sd"]) == pytest.approx(statistics.stdev(scores), abs=1e-3)


def test_sweep_table_counts_failed_runs(sweep):
    _, _, rows = sweep
    assert (rows[2]["score"], rows[2]["seeds"], rows[2]["failed"]) == ("failed", "0", "2")


def test_sweep_expands_switch_values(harness):
    result = harness.run_script("sweep", "tlm", "--train", "a,b", "--dev", "c", "--tied", "on,off", "--dry-run")
    commands = dict(line.split(": ", 1) for line in result.stdout.splitlines())
    assert commands["tlm_tied=on/train"].endswith(" --tied")
    assert "--tied" not in commands["tlm_tied=off/train"]
    assert "--train a,b" in commands["tlm_tied=off/train"]


def test_only_option_accepts_sweep_name(harness):
    stdout = harness.run_script("search", "--only", "stack", "--seeds", 7, "--dry-run").stdout
    run_names = [line.split("/")[0] for line in stdout.splitlines() if "tlm.train" in line]
    assert run_names == ["stack_seed=7_stack=1", "stack_seed=7_stack=3"]


def test_run_table_has_options_and_scores(sweep):
    harness, _, _ = sweep
    rows = {row["run"]: row for row in read_csv(harness.output_directory / "runs.csv")}
    row, failed_row = rows["baseline_rate=0.03_seed=2"], rows["baseline_rate=invalid_seed=1"]
    assert len(rows) == 6
    assert [row[key] for key in ("state", "model", "rate", "seed", "wemb")] == ["done", "baseline", "0.03", "2", "8"]
    assert float(row["dev_perplexity"]) == harness.read_json("baseline_rate=0.03_seed=2/dev.json")["perplexity"]
    assert [failed_row[key] for key in ("state", "rate", "seed", "dev_perplexity")] == ["failed", "invalid", "1", ""]


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def write_finished_run(output_directory, name, loss, **options):
    write_run(output_directory / name, "baseline", loss, **options)
    for stage in "train", "dev":
        (directory := output_directory / ".stages" / name / stage).mkdir(parents=True)
        (directory / "record.json").write_text(json.dumps({"state": "done"}))


def build_sweep_rows(output_directory, *names):
    with mock.patch("sys.argv", ["sweep", str(output_directory), *names]):
        main()
    return read_csv(output_directory / "sweep.csv")


def test_sweep_table_ranks_within_comparable_groups(tmp_path, capsys):
    write_finished_run(tmp_path, "vocab=50", 2, unknown_count=1000)
    write_finished_run(tmp_path, "depth=1", 1)
    update_json(tmp_path / "depth=1/dev.json", sentences=3, tokens=6, unknown=0, too_long=197)
    write_finished_run(tmp_path, "a", 5)
    write_finished_run(tmp_path, "b", 4)
    rows = build_sweep_rows(tmp_path, "vocab=50", "depth=1", "a", "b", "queued")
    assert [[row[key] for key in ("setting", "group", "% unknown", "left out")] for row in rows] == [
        ["b", "1", "1.0", "0"],
        ["a", "1", "1.0", "0"],
        ["vocab=50", "2", "50.0", "0"],
        ["depth=1", "3", "0.0", "197"],
        ["queued", "", "", ""],
    ]
    assert capsys.readouterr().out.count("| setting |") == 4


def test_sweep_table_averages_only_comparable_seeds(tmp_path):
    write_finished_run(tmp_path, "a_seed=1", 2, unknown_count=1000)
    write_finished_run(tmp_path, "a_seed=2", 4)
    rows = build_sweep_rows(tmp_path, "a_seed=1", "a_seed=2", "a_seed=3")
    assert [(row["seeds"], row["unfinished"], row["group"]) for row in rows] == [("1", "1", "1"), ("1", "0", "2")]


@pytest.mark.parametrize("name", ["sweep.csv", "runs.csv"])
def test_sweep_refuses_to_replace_user_file(tmp_path, name):
    (tmp_path / name).write_text("setting,score\nmine,1\n")
    with pytest.raises(UserError, match=f"{name}: exists"):
        build_sweep_rows(tmp_path, "a")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["setting,score\nmine,1\n"]


def test_sweep_replaces_older_table_without_manifest(tmp_path):
    (tmp_path / "sweep.csv").write_text("setting,score,dev mean,dev sd,dev min,dev max,seeds,failed,unfinished\n")
    assert build_sweep_rows(tmp_path, "a")[0]["score"] == "unfinished"
