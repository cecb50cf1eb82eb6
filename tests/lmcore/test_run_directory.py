"""The run directory: round trips, format compatibility, and the rejection of mismatched or corrupt runs."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import baseline
import tlm
from lmcore.data.vocabulary import Vocabulary
from lmcore.errors import UserError
from lmcore.run_directory import RunDirectory, RunSpecification, collect_vocabulary_files
from lmcore.runtime.files import lock_directory
from tests.helpers import ROOT, TINY_OPTIONS, assert_usage_error, run_module
from tlm.settings import TLMSettings

FORMAT_1_OPTIONS = {
    "baseline": "--wemb 3 --hidden-gen 3",
    "tlm": "--wemb 3 --hidden-gen 3 --hidden-parse 3 --generator lstm",
    "ctc_tree": "--width 3 --depth 3 --encoder-layers 1 --blocks 1 --critic-layers 1 --objective aae --anneal 0",
}
tlm_settings = st.builds(
    TLMSettings, seed=st.integers(0, 2**70), dropout=st.floats(0.01, 0.9), generator=st.sampled_from(["mlp", "lstm"])
)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def create_or_verify(directory, **settings):
    RunDirectory(directory).create_or_verify(RunSpecification("tlm", TLMSettings(**settings), {}))


@pytest.fixture
def run_path(runs, tmp_path):
    """A copy of a finished TLM run."""
    return shutil.copytree(runs["tlm"], tmp_path / "a run é")


@pytest.fixture
def resume_options(toy, run_path):
    """The options with which the run at `run_path` was trained."""
    data_options = "--train", toy / "train.conllu", "--dev", toy / "dev.conllu"
    return *data_options, "--outdir", run_path, *TINY_OPTIONS, "--epochs", 2


@pytest.fixture
def format_1_directory(tmp_path):
    return shutil.copytree(ROOT / "tests" / "format-1", tmp_path / "copy")


@given(st.lists(st.text(min_size=1), unique=True, max_size=6), arrays(np.int32, array_shapes(min_dims=0)), tlm_settings)
def test_run_directory_round_trips_after_move(tmp_path_factory, words, array, settings):
    run = RunDirectory(tmp_path_factory.mktemp("run"))
    run.create_or_verify(RunSpecification("tlm", settings, {}, collect_vocabulary_files(Vocabulary(words))))
    run.save_arrays("best.npz", {"a/b.c": array}, {"epoch": 3})
    moved_run, loaded_array = RunDirectory(run.path.rename(f"{run.path} moved")), np.empty_like(array)
    assert moved_run.load_arrays("best.npz", {"a/b.c": loaded_array}) == {"epoch": 3}
    assert loaded_array.tobytes() == array.tobytes() == np.load(moved_run.path / "best.npz")["a/b.c"].tobytes()
    assert moved_run.read_vocabulary().words == words
    assert moved_run.read_settings("tlm", TLMSettings) == settings


@pytest.mark.parametrize("model", FORMAT_1_OPTIONS)
def test_format_1_run_reproduces_recorded_perplexity(format_1_directory, model):
    data_path, run_path = format_1_directory / "sentences.conllu", format_1_directory / model
    summary = json.loads(run_module(f"{model}.evaluate", run_path, data_path, "--seed", 1).stdout)
    expected_perplexity = json.loads((run_path / "dev.json").read_text())["perplexity"]
    assert summary["perplexity"] == pytest.approx(expected_perplexity, rel=1e-4)


@pytest.mark.parametrize("model", FORMAT_1_OPTIONS)
def test_format_1_run_resumes(format_1_directory, model):
    data_path, run_path = format_1_directory / "sentences.conllu", format_1_directory / model
    options = *FORMAT_1_OPTIONS[model].split(), "--rate", 0.05, "--epochs", 3
    run_module(f"{model}.train", "--train", data_path, "--dev", data_path, "--outdir", run_path, *options)
    assert len((run_path / "metrics.jsonl").read_text().splitlines()) == 3


def test_resume_rejects_change_of_recorded_initialisation(tmp_path):
    create_or_verify(tmp_path)
    with pytest.raises(UserError, match=r"--unit-embeddings is True, but run\.json records False"):
        create_or_verify(tmp_path, unit_embeddings=True)


@pytest.mark.parametrize("requested", [False, True])
def test_resume_assumes_unit_embeddings_if_initialisation_is_unrecorded(tmp_path, requested):
    create_or_verify(tmp_path)
    description = RunDirectory(tmp_path).read_description("tlm")
    del description["settings"]["unit_embeddings"]
    (tmp_path / "run.json").write_text(json.dumps(description))
    create_or_verify(tmp_path, unit_embeddings=requested)
    assert RunDirectory(tmp_path).read_settings("tlm", TLMSettings).unit_embeddings


def test_resume_of_finished_run_modifies_no_file(run_path, resume_options):
    original_files = read_files(run_path)
    run_module("tlm.train", *resume_options, "--threads", 2, "--checkpoint-every", 1, "--dynet-mem", 64)
    assert read_files(run_path) == original_files


def test_resume_reports_every_mismatch_without_modifying_run(run_path, resume_options, toy):
    original_files = read_files(run_path)
    message = assert_usage_error(
        "tlm.train", *resume_options, "--wemb", 9, "--epochs", 1, "--train", toy / "dev.conllu"
    )
    assert "--wemb is 9, but run.json records 8" in message
    assert "--epochs is 1, but run.json records 2" in message
    assert "--train has SHA-256" in message
    assert read_files(run_path) == original_files


def test_resume_rejects_other_model_without_modifying_run(run_path, resume_options):
    original_files = read_files(run_path)
    assert "the model is tlm, expected baseline" in assert_usage_error("baseline.train", *resume_options)
    assert read_files(run_path) == original_files


def test_resume_rejects_more_epochs_under_schedule(tmp_path):
    create_or_verify(tmp_path, decay=0.5, epochs=2)
    with pytest.raises(UserError, match=r"--epochs is 3, but run\.json records 2; the schedule depends on --epochs"):
        create_or_verify(tmp_path, decay=0.5, epochs=3)


def test_resume_rejects_locked_run_directory(run_path, resume_options):
    with lock_directory(run_path):
        assert "in use by another process" in assert_usage_error("tlm.train", *resume_options)


@pytest.mark.parametrize("corruption", ["truncated", "missing"])
def test_resume_rejects_corrupt_checkpoint_without_modifying_run(run_path, resume_options, corruption):
    checkpoint_path = run_path / "checkpoint.npz"
    if corruption == "truncated":
        checkpoint_path.write_bytes(checkpoint_path.read_bytes()[:5000])
    else:
        checkpoint_path.unlink()
    original_files = read_files(run_path)
    assert "checkpoint.npz" in assert_usage_error("tlm.train", *resume_options, "--epochs", 3)
    assert read_files(run_path) == original_files


@pytest.mark.parametrize("name", ["run.json", "vocabulary.json", "best.npz"])
@pytest.mark.parametrize("retained_fraction", [0, 0.5, 0.97, None])
def test_load_rejects_truncated_or_missing_file(run_path, name, retained_fraction):
    data = (run_path / name).read_bytes()
    (run_path / name).unlink()
    if retained_fraction is not None:
        (run_path / name).write_bytes(data[: int(retained_fraction * len(data))])
    with pytest.raises(UserError, match=name):
        tlm.load(run_path)


def test_load_detects_flipped_bit_in_weights(run_path):
    data = bytearray((run_path / "best.npz").read_bytes())
    data[len(data) // 2] ^= 1
    (run_path / "best.npz").write_bytes(data)
    with pytest.raises(UserError, match=r"best\.npz: corrupt"):
        tlm.load(run_path)


def test_load_rejects_other_model(run_path):
    with pytest.raises(UserError, match="the model is tlm, expected baseline"):
        baseline.load(run_path)


def test_load_rejects_newer_format(run_path):
    (run_path / "run.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="format 2 is newer than the supported format 1"):
        tlm.load(run_path)


def test_full_disk_leaves_last_checkpoint_intact(run_path, resume_options, tmp_path):
    """The disk is a small tmpfs, mounted in a private mount namespace."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True, check=False).returncode:
        pytest.skip("mounting a tmpfs requires user namespaces")
    original_files, mount_point = read_files(run_path), tmp_path / "tmpfs"
    mount_point.mkdir()
    capacity = sum(len(data) + 4096 for data in original_files.values()) + len(original_files["checkpoint.npz"]) // 2
    script = 'mount -t tmpfs -o "size=$0" none "$1" && cp "$2"/* "$1" && "${@:3}"; s=$?; cp -a "$1"/. "$2"; exit $s'
    launcher = ["unshare", "-rm", "bash", "-c", script, str(capacity), mount_point, run_path]
    options = *resume_options, "--outdir", mount_point, "--epochs", 3, "--checkpoint-every", 0
    result = run_module("tlm.train", *options, launcher=launcher, status=1)
    assert "No space left on device" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert read_files(run_path).keys() == original_files.keys()
    assert read_files(run_path)["checkpoint.npz"] == original_files["checkpoint.npz"]
    run_module("tlm.train", *resume_options, "--epochs", 3)


def edit_json(path, edit):
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("vocabulary.json", list.reverse, r"vocabulary\.json: corrupt or edited"),
        (
            "run.json",
            lambda run: run["settings"].update(wemb=8.0),
            r"run\.json: .*--wemb must be of type int, not 8\.0",
        ),
        ("run.json", lambda run: run["settings"].update(tied="no"), "--tied must be of type bool"),
        ("run.json", lambda run: run["settings"].update(residual=True), "it has residual False, but run.json has True"),
        ("run.json", lambda run: run.update(checksums=[]), r"run\.json: corrupt"),
    ],
)
def test_load_rejects_files_that_contradict_each_other(run_path, name, edit, message):
    edit_json(run_path / name, edit)
    with pytest.raises(UserError, match=message):
        tlm.load(run_path)


@pytest.mark.parametrize("name", ["vocabulary.json", "progress.json", "metrics.jsonl", "run.json"])
def test_create_preserves_file_of_user(tmp_path, name):
    (tmp_path / name).write_text('["mine"]')
    specification = RunSpecification("tlm", TLMSettings(), {}, collect_vocabulary_files(Vocabulary(["a"])))
    with pytest.raises(UserError):
        RunDirectory(tmp_path).create_or_verify(specification)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: '["mine"]'}


def test_continuation_records_each_change_of_processor(tmp_path, monkeypatch):
    run, specification = RunDirectory(tmp_path), RunSpecification("tlm", TLMSettings(), {})
    run.create_or_verify(specification)
    for processor, will_train in ("Zen 4", True), ("Zen 4", True), ("Xeon", False), ("Zen 5", True):
        monkeypatch.setattr("lmcore.run_directory.read_processor_name", lambda name=processor: name)
        run.record_continuation(specification, will_train)
    assert [entry["processor"] for entry in run.read_description()["continuations"]] == ["Zen 4", "Zen 5"]


def test_create_or_verify_rejects_truecaser_of_another_corpus(tmp_path):
    (tmp_path / "truecase.model").write_text("The (1/1)\n")
    with pytest.raises(UserError, match=r"truecase\.model: exists.*--outdir"):
        create_or_verify(tmp_path)
