"""The `train` command at the limits of its options and of memory."""

import json
import resource

import pytest

from lmcore.data.text import LANGUAGE_FILE, Conventions
from tests.helpers import TINY_OPTIONS, assert_usage_error, run_module


@pytest.fixture
def path_options(toy, tmp_path):
    return "--train", toy / "train.conllu", "--dev", toy / "dev.conllu", "--outdir", tmp_path / "run"


@pytest.mark.parametrize(
    "options",
    [
        ["--dynet-mem", 8000],
        ["--wemb", 512000, "--hidden-gen", 512000],
        ["--wemb", 512, "--hidden-gen", 8, "--batch", 2000, "--stack", 400],  # fails in the first batch
    ],
    ids=str,
)
def test_train_reports_lack_of_memory_in_one_line(path_options, options):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    stderr = run_module("tlm.train", *path_options, *options, status=1, preexec_fn=limit_memory).stderr
    (line,) = [line for line in stderr.splitlines() if not line.startswith(("train: ", "dev: "))]
    assert line.startswith("error: out of memory")


def test_baseline_rejects_one_layer_as_released(path_options):
    assert "--layers" in assert_usage_error("baseline.train", *path_options, "--as-released", "--layers", 1)


def test_larger_patience_continues_stopped_run(path_options, tmp_path):
    options = *path_options, *TINY_OPTIONS, "--rate", 1e-30, "--epochs", 5  # no epoch improves on the first
    for patience in (1, 2):
        run_module("baseline.train", *options, "--patience", patience)
        assert json.loads((tmp_path / "run/progress.json").read_text())["epoch"] == 1 + patience
    assert json.loads((tmp_path / "run/run.json").read_text())["settings"]["patience"] == 2


def test_train_accepts_corpus_directory_as_outdir(toy, tmp_path):
    corpus_path = (toy / "dev.conllu").copy_into(tmp_path)
    (tmp_path / LANGUAGE_FILE).write_bytes(Conventions("fr").serialise())
    run_module(
        "baseline.train",
        "--train",
        corpus_path,
        "--dev",
        corpus_path,
        "--outdir",
        tmp_path,
        *TINY_OPTIONS,
        "--epochs",
        1,
    )
    assert Conventions.read(tmp_path / "tokeniser.json").language == "fr"
