"""The `probe` recipe, on tiny runs and synthetic data."""

import json
import random

import pytest

from experiments import publish
from lmcore.errors import UserError
from tests.experiments.report.helpers import build_report
from tests.helpers import WORDS

MARKER_WORD = "xylophone"  # occurs only in the table of reading times


def write_data(directory):
    """Write each data set, and return the options that select them."""
    rng = random.Random(0)
    rows = [f"{rng.choice([*WORDS, MARKER_WORD])}\t{i % 3}\t{i}\t{rng.randrange(250, 400)}\n" for i in range(60)]
    conditions = [
        {"condition_name": name, "regions": [{"region_number": 1, "content": f"the {name}"}]}
        for name in ("cat", "dogs")
    ]
    suite = {
        "meta": {"name": "number_toy", "metric": "sum"},
        "region_meta": {"1": "subject"},
        "predictions": [{"type": "formula", "formula": "(1;%cat%) < (1;%dogs%) | (1;%cat%) > (1;%dogs%)"}],
        "items": [{"item_number": 1, "conditions": conditions}],
    }
    files = {
        ("--pairs", "pairs.jsonl"): json.dumps({"sentence_good": "the aaa", "sentence_bad": "the bbb"}),
        ("--suites", "number_toy.json"): json.dumps(suite),
        ("--reading-times", "reading times.tsv"): "word\titem\tzone\tmeanItemRT\n" + "".join(rows),
        ("--frequency-text", "text.txt"): "the cat sees the dogs of the cat",
    }
    for (_, name), text in files.items():
        (directory / name).write_text(text, encoding="utf-8")
    return [argument for option_and_name in files for argument in option_and_name]


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_probe_reports_on_runs_and_publishes_no_reading_times(harness, runs):
    sources = harness.directory / "runs"
    for model, path in runs.items():
        (sources / model).mkdir(parents=True)
        path.copy(sources / model / "my run")
    original_files, options = read_files(sources), write_data(harness.directory)
    arguments = ["runs/baseline/my run", "--particles", "3,2", "runs/tlm/my run/", *options]
    stdout = harness.run_in_process(*arguments, recipe="probe").stdout
    assert read_files(sources) == original_files
    assert "tlm-my run       1      0.0 (0.0 to 79.3)  100.0 (100.0 to 100.0)" in stdout  # the pair is a tie
    assert harness.plan_commands(*arguments, recipe="probe") == {}
    estimates = harness.read_json("tlm-my run/reading-times.json")["estimates"]
    assert [(estimate["particles"], len(estimate["predictors"])) for estimate in estimates] == [(2, 6), (3, 6)]
    assert MARKER_WORD in (harness.output_directory / "raw/tlm-my run/surprisal-3.tsv").read_text(encoding="utf-8")

    destination = harness.directory / "published"
    publish.main([str(harness.output_directory), "--to", str(destination)])
    published = read_files(destination)
    assert {"syntaxgym-particles.pdf", "predictor-gain.png", "tables/reading-times.tex"} <= published.keys()
    assert not any(MARKER_WORD.encode() in content or bytes(sources) in content for content in published.values())
    (destination / "report.md").unlink()
    assert build_report(destination).encode() == published["report.md"]


def test_probe_omits_evaluations_with_empty_path(harness, runs):
    commands = harness.plan_commands(runs["tlm"], "--pairs", "", "--reading-times=", recipe="probe")
    assert list(commands) == ["tlm/describe", *(f"tlm/syntaxgym-{count}" for count in (10, 100, 1000)), "report"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "at least one RUN_DIRECTORY"), (["a", "--particles", "0"], "--particles is '0'"), (["."], "not a run")],
)
def test_probe_rejects_arguments_before_any_work(harness, capfd, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        harness.run_in_process(*arguments, recipe="probe")
    assert message in capfd.readouterr().err
    assert not any(harness.directory.iterdir())


def test_probe_suggests_misspelled_option(harness):
    with pytest.raises(UserError, match=r"no option named '--particle'.*--particles"):
        harness.run_in_process("a", "--particle", "10", recipe="probe")
