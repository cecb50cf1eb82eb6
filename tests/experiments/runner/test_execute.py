"""What happens to a trained run when its recipe changes."""

import shutil
from hashlib import sha256

import pytest

from lmcore.runtime.files import compute_sha256
from tests.helpers import run_module


def train_model(harness, recipe_header, options, status=0):
    """Train the run `lm` with the extra `options`, and return the content of its weights file."""
    harness.write_recipe(f'{recipe_header}\ntrain lm baseline "${{tiny[@]}}" {options}')
    harness.run_in_process(status=status)
    return (harness.output_directory / "lm" / "best.npz").read_bytes()


@pytest.fixture(scope="module")
def original_run(create_harness, recipe_header):
    harness = create_harness()
    train_model(harness, recipe_header, "")
    return harness


@pytest.fixture
def weights(harness, original_run):
    """The weights of a finished one-epoch run, which is copied to the output directory of `harness`."""
    shutil.copytree(original_run.output_directory, harness.output_directory)
    return (harness.output_directory / "lm" / "best.npz").read_bytes()


def test_higher_epoch_limit_extends_run(harness, recipe_header, weights):
    train_model(harness, recipe_header, "--epochs 2")
    assert harness.read_json("lm/progress.json")["epoch"] == 2
    assert not list(harness.output_directory.glob("superseded/*"))


def test_invalid_option_preserves_run(harness, recipe_header, weights):
    assert train_model(harness, recipe_header, "--dropuot 0.1", status=2) == weights
    assert not list(harness.output_directory.glob("superseded/*"))


def test_changed_setting_archives_run(harness, recipe_header, weights):
    notes = harness.write_file("lm/notes.txt", "mine")
    train_model(harness, recipe_header, "--dropuot 0.1", status=2)  # an intervening failure must not prevent it
    assert train_model(harness, recipe_header, "--dropout 0.1") != weights
    assert (harness.output_directory / "superseded" / "lm.1" / "best.npz").read_bytes() == weights
    assert notes.read_text() == "mine"


def test_changed_patience_continues_run(harness, recipe_header, weights):
    assert train_model(harness, recipe_header, "--patience 1") == weights
    assert not (harness.output_directory / "superseded").exists()


def test_record_has_checksum_of_every_run_file(original_run):
    files = {path for path in (original_run.output_directory / "lm").iterdir() if path.name != "lock"}
    expected = {f"lm/{path.name}": compute_sha256(path) for path in files}
    assert original_run.read_json(".stages/lm/train/record.json")["outputs"] == expected


def test_deleted_weights_are_trained_again(harness, recipe_header, weights):
    (harness.output_directory / "lm/best.npz").unlink()
    assert train_model(harness, recipe_header, "") == weights


@pytest.mark.parametrize(("content", "expected"), [("", []), ("edit", ["edit"])])
def test_modified_weights_are_trained_again(harness, recipe_header, weights, content, expected):
    harness.write_file("lm/best.npz", content)
    assert train_model(harness, recipe_header, "") == weights
    assert [path.read_text() for path in harness.output_directory.glob("superseded/lm/*")] == expected


def test_deleted_checkpoint_keeps_run(harness, recipe_header, weights):
    (harness.output_directory / "lm/checkpoint.npz").unlink()
    harness.write_recipe(f'{recipe_header}\ntrain lm baseline "${{tiny[@]}}"')
    assert harness.plan_commands() == {}


def test_run_continued_outside_recipe_is_kept(harness, recipe_header, treebank_directory, weights):
    data = [f"--{split}={treebank_directory}/demo-{split}.conllu" for split in ("train", "dev")]
    options = "--wemb 8 --hidden-gen 8 --layers 1 --epochs 2"
    run_module("baseline.train", *data, "--outdir", harness.output_directory / "lm", *options.split())
    train_model(harness, recipe_header, "--epochs 2")
    assert not (harness.output_directory / "superseded").exists()


def test_older_run_without_checkpoint_survives_equivalent_options(harness, recipe_header, weights):
    harness.remove_checksums()
    (harness.output_directory / "lm/checkpoint.npz").unlink()
    harness.write_recipe(f'{recipe_header}\ntrain lm baseline "${{tiny[@]}}" --no-tied')
    assert "skipped lm/train" in harness.run_in_process().stderr
    assert harness.read_json(".stages/lm/train/record.json")["outputs"]["lm/best.npz"] == sha256(weights).hexdigest()


def test_older_run_is_archived_if_settings_differ(harness, recipe_header, weights):
    harness.remove_checksums()
    assert train_model(harness, recipe_header, "--tied") != weights
    assert (harness.output_directory / "superseded/lm.1/best.npz").read_bytes() == weights


def test_status_shows_finished_run(original_run):
    row = original_run.get_status().splitlines()[1].split()
    assert row[:4] == ["lm", "finished", "1.00/1", f"{original_run.read_json('lm/progress.json')['best_score']:.2f}"]
