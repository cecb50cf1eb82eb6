"""Interruptions, the thread count and the number of MPI ranks do not change the result of training."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import TINY_OPTIONS, read_checkpoint_step, run_module, start_command, wait_until

# These options make training depend on every RNG and on the step, with many steps and no early stopping.
STOCHASTIC_OPTIONS = "--dropout 0.2 --sampled-softmax 5 --similar-lengths --warmup 5 --batch 3 --patience 0"
VARIANTS = {
    "baseline": "baseline.train --tied --unigram-bias",
    "tlm": "tlm.train --generator lstm --hidden-parse 8 --decay 0.5",
    "autobatched": "tlm.train --dynet-autobatch 1 --hidden-parse 8 --optimiser adagrad",
}
SGD_OPTIONS = "--optimiser", "sgd", "--checkpoint-every", 0


@pytest.fixture
def build_command(toy):
    """A function that returns the module and arguments that train a variant for three epochs."""

    def build(variant, run_directory, *extra_options):
        path_options = "--train", toy / "train.conllu", "--dev", toy / "dev.conllu", "--outdir", run_directory
        options = *TINY_OPTIONS, *STOCHASTIC_OPTIONS.split(), "--epochs", 3, *extra_options
        return *VARIANTS[variant].split(), *path_options, *options

    return build


@pytest.fixture
def network_namespace():
    """A launcher that runs a command in a private network namespace, because MPI listens on every address."""
    pytest.importorskip("mpi4py", reason="the MPI tests require `pip install mpi4py mpich`")
    script = 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"'
    launcher = ["unshare", "-rn", "sh", "-c", script, "sh"]
    if subprocess.run([*launcher, "true"], capture_output=True, check=False).returncode:
        pytest.skip("the MPI tests require `ip` and user namespaces")
    return launcher


@pytest.fixture
def two_ranks(network_namespace):
    """A launcher that runs a command as two MPI ranks."""
    mpiexec = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if not mpiexec:
        pytest.skip("the MPI tests require mpiexec")
    return [*network_namespace, mpiexec, "-n", "2"]


def read_metrics(run_directory):
    """Return the entries of metrics.jsonl without their timings."""
    entries = map(json.loads, (run_directory / "metrics.jsonl").read_text().splitlines())
    return [{name: value for name, value in entry.items() if "seconds" not in name} for entry in entries]


def read_results(run_directory):
    """Return the checkpoint's arrays, the metrics and the best weights, for exact comparison."""
    with np.load(run_directory / "checkpoint.npz") as checkpoint:
        arrays = {name: checkpoint[name].tobytes() for name in checkpoint if name != "notes.json"}
    return arrays, read_metrics(run_directory), (run_directory / "best.npz").read_bytes()


def assert_runs_close(actual_directory, expected_directory):
    with np.load(actual_directory / "best.npz") as actual, np.load(expected_directory / "best.npz") as expected:
        for name in actual.keys() - {"notes.json"}:
            np.testing.assert_allclose(actual[name], expected[name], atol=2e-4, err_msg=name)
    expected_metrics = [pytest.approx(entry, rel=1e-3) for entry in read_metrics(expected_directory)]
    assert read_metrics(actual_directory) == expected_metrics


def find_leaf_processes(pid):
    children = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return [leaf for child in children for leaf in find_leaf_processes(child)] or [pid]


def signal_second_rank(command, launcher, run_directory, signal_number):
    """Start training, signal the second rank once the checkpoint has advanced, and return the status and stderr."""
    initial_step = max(2, read_checkpoint_step(run_directory))
    process = start_command(*command, launcher=launcher)
    wait_until(lambda: read_checkpoint_step(run_directory) > initial_step, process)
    os.kill(find_leaf_processes(process.pid)[1], signal_number)
    _, stderr = process.communicate()
    return process.returncode, stderr


@pytest.mark.parametrize("variant", VARIANTS)
def test_interrupted_run_is_bitwise_identical_to_uninterrupted_run(build_command, tmp_path, variant):
    run_module(*build_command(variant, tmp_path / "uninterrupted"))
    run_directory, rng, step = tmp_path / "interrupted", random.Random(1), 0
    for signal_name in ("SIGKILL", "SIGUSR1", "SIGKILL", "SIGTERM", "SIGINT", "SIGKILL"):
        signal_number, options = signal.Signals[signal_name], ("--checkpoint-every", 0, "--threads", rng.randint(1, 2))
        process = start_command(*build_command(variant, run_directory, *options))
        wait_until(lambda step=step: read_checkpoint_step(run_directory) > step + 7, process)
        time.sleep(rng.random() / 200)
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == (-signal_number if signal_name == "SIGKILL" else 128 + signal_number)
        step = read_checkpoint_step(run_directory)
    run_module(*build_command(variant, run_directory))
    assert read_results(run_directory) == read_results(tmp_path / "uninterrupted")


def test_extended_run_is_bitwise_identical_to_uninterrupted_run(build_command, tmp_path):
    run_module(*build_command("baseline", tmp_path / "uninterrupted"))
    run_module(*build_command("baseline", tmp_path / "extended", "--epochs", 1))
    run_module(*build_command("baseline", tmp_path / "extended"))
    assert read_results(tmp_path / "extended") == read_results(tmp_path / "uninterrupted")


@pytest.mark.parametrize(
    ("variant", "options"), [("baseline", ["--sampled-softmax", 0, "--batch", 119]), ("tlm", ["--batch", 30])], ids=str
)
def test_mpi_run_matches_single_process_run(build_command, tmp_path, two_ranks, variant, options):
    """With 120 sentences, a batch size of 119 gives one rank an empty shard."""
    run_module(*build_command(variant, tmp_path / "single", *options))
    run_module(*build_command(variant, tmp_path / "mpi", *options), launcher=two_ranks)
    assert_runs_close(tmp_path / "mpi", tmp_path / "single")


def test_stop_signal_to_one_rank_pauses_all_ranks(build_command, tmp_path, two_ranks):
    command = build_command("baseline", tmp_path, *SGD_OPTIONS)
    exit_status, stderr = signal_second_rank(command, two_ranks, tmp_path, signal.SIGUSR1)
    assert "saved a checkpoint and stopped" in stderr
    assert exit_status == 128 + signal.SIGUSR1


def test_interrupted_mpi_run_resumes_as_single_process(build_command, tmp_path, two_ranks):
    command = build_command("baseline", tmp_path / "mpi", *SGD_OPTIONS)
    for signal_number in (signal.SIGUSR1, signal.SIGKILL):
        exit_status, _ = signal_second_rank(command, two_ranks, tmp_path / "mpi", signal_number)
        assert exit_status != 0
    run_module(*command)
    run_module(*build_command("baseline", tmp_path / "single", *SGD_OPTIONS))
    assert_runs_close(tmp_path / "mpi", tmp_path / "single")


def test_usage_error_on_root_rank_aborts_all_ranks(build_command, runs, tmp_path, two_ranks):
    """Only the root rank compares the settings with run.json."""
    run_directory = shutil.copytree(runs["baseline"], tmp_path / "run")
    process = start_command(*build_command("baseline", run_directory, *SGD_OPTIONS), launcher=two_ranks)
    assert "--optimiser is sgd, but run.json records adam" in process.communicate()[1]
    assert process.returncode != 0


def test_train_rejects_tasks_without_shared_communicator(build_command, tmp_path, network_namespace):
    command = build_command("baseline", tmp_path / "run")
    result = run_module(*command, launcher=network_namespace, env={"SLURM_STEP_NUM_TASKS": "2"}, status=2)
    assert "srun --mpi=pmi2" in result.stderr
    assert not (tmp_path / "run").exists()
