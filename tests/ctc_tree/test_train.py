import json
import signal
from types import SimpleNamespace

import numpy as np
import pytest

import ctc_tree
from ctc_tree.metrics import evaluate_model
from tests.ctc_tree.helpers import TINY_OPTIONS, TOO_LONG, build_train_arguments
from tests.helpers import assert_usage_error, read_checkpoint_step, run_module, start_command, wait_until

AE_OPTIONS = "--objective", "ae", "--width", 16, "--depth", 2, "--rate", 0.02
SENTENCES = ["a b c", "c b a a", "d"]
SHORT_SPANS = ["b c d", "f", "g h"]


def build_text_arguments(directory, train_lines, dev_lines):
    """Write the two splits as plain text, and return the command that trains a tiny model in `directory / "run"`."""
    (directory / "train.txt").write_text("\n".join(train_lines))
    (directory / "dev.txt").write_text("\n".join(dev_lines))
    files = "--train", directory / "train.txt", "--dev", directory / "dev.txt"
    return "ctc_tree.train", *files, "--outdir", directory / "run", *TINY_OPTIONS


@pytest.fixture(scope="module")
def autoencoder(tmp_path_factory):
    """An AE that has memorised SENTENCES. It has no schedule, so its run is extended from 2 to 6 epochs."""
    directory, lines = tmp_path_factory.mktemp("ae"), [*SENTENCES * 30, TOO_LONG]
    command = *build_text_arguments(directory, lines, lines), *AE_OPTIONS, "--batch", 8
    log = run_module(*command, "--epochs", 2).stderr
    run_module(*command, "--epochs", 6)
    return SimpleNamespace(run_directory=directory / "run", log=log)


def test_train_logs_count_of_sentences_that_do_not_fit(autoencoder):
    assert "1 too_long" in autoencoder.log


def test_autoencoder_reconstructs_sentences_that_fit(autoencoder):
    result = run_module("ctc_tree.reconstruct", autoencoder.run_directory, stdin="\n".join([TOO_LONG, *SENTENCES]))
    assert result.stdout.splitlines() == ["", *SENTENCES]


def test_autoencoder_interpolation_includes_both_sentences(autoencoder):
    result = run_module("ctc_tree.interpolate", autoencoder.run_directory, *SENTENCES[:2], "--steps", 40)
    lines = result.stdout.splitlines()
    assert (len(lines), lines[0], lines[-1]) == (40, *SENTENCES[:2])


def test_autoencoder_has_full_word_accuracy(autoencoder):
    metrics = evaluate_model(ctc_tree.load(autoencoder.run_directory), SENTENCES)
    assert metrics["reconstruction"]["up_to_10_words"]["words_percent"] == 100


@pytest.fixture(scope="module")
def span_run(tmp_path_factory):
    """The run directory of an AE that was trained on spans of a sentence that does not fit its decoder."""
    directory = tmp_path_factory.mktemp("spans")
    command = build_text_arguments(directory, ["a b c d e f g h"] * 400, [*SHORT_SPANS, "a b c d"])
    run_module(*command, *AE_OPTIONS, "--batch", 16, "--epochs", 10, "--decay", 0.5, "--spans", "--max-words", 3)
    return directory / "run"


def test_span_training_learns_short_sentences(span_run):
    assert run_module("ctc_tree.reconstruct", span_run, stdin="\n".join(SHORT_SPANS)).stdout.splitlines() == SHORT_SPANS


def test_span_training_excludes_only_long_dev_sentences(span_run):
    data = json.loads((span_run / "run.json").read_text())["data"]
    assert (data["train"]["too_long"], data["dev"]["too_long"]) == (0, 1)


@pytest.fixture(scope="module")
def annealed_vae(toy, tmp_path_factory):
    """A VAE whose KL weight is annealed to 50 over all of its 6 epochs."""
    run_directory = tmp_path_factory.mktemp("annealed")
    options = "--epochs", 6, "--anneal", 1, "--patience", 1, "--rate", 0.05, "--last-weight", 50, "--batch", 8
    command = build_train_arguments(toy, run_directory, *options)
    return SimpleNamespace(run_directory=run_directory, command=command, log=run_module(*command).stderr)


def test_annealing_disables_early_stopping(annealed_vae):
    # The KL weight is still small in epoch 1, so `--patience 1` would otherwise stop the run immediately.
    assert json.loads((annealed_vae.run_directory / "progress.json").read_text())["best_epoch"] == 6


def test_train_log_shows_posterior_collapse(annealed_vae):
    assert "dev_kl 0.00, active_units 0.00" in annealed_vae.log.splitlines()[-2]


def test_annealed_run_cannot_be_extended(annealed_vae):
    assert "schedule" in assert_usage_error(*annealed_vae.command, "--epochs", 7)


@pytest.mark.parametrize(
    ("line", "options", "environment", "message"),
    [
        ("the cat", [], {"PMI_SIZE": "2"}, "2 ranks"),
        (TOO_LONG, [], {}, "no sentence fits the decoder's 31 slots"),
        (TOO_LONG, ["--decoder", "dependency"], {}, "plain text has no trees"),
    ],
    ids=["mpi", "too-long", "no-trees"],
)
def test_train_rejects_invalid_input_before_creating_run_directory(tmp_path, line, options, environment, message):
    assert message in assert_usage_error(*build_text_arguments(tmp_path, [line], [line]), *options, env=environment)
    assert not (tmp_path / "run").exists()


def read_untimed_metrics(run_directory):
    records = map(json.loads, (run_directory / "metrics.jsonl").read_text().splitlines())
    return [{name: metric for name, metric in record.items() if "seconds" not in name} for record in records]


def test_interrupted_run_is_bitwise_identical_to_uninterrupted_run(toy, tmp_path):
    options = "--objective", "aae", "--emission", "factored", "--direct-words", 4, "--classes", 2, "--decay", 0.5
    options += "--epochs", 6, "--patience", 0, "--batch", 4, "--rate", 0.01
    reference, interrupted = tmp_path / "reference", tmp_path / "interrupted"
    run_module(*build_train_arguments(toy, reference, *options))

    for signal_number in signal.SIGKILL, signal.SIGUSR1, signal.SIGKILL, signal.SIGTERM, signal.SIGINT:
        target_step = read_checkpoint_step(interrupted) + 9
        process = start_command(*build_train_arguments(toy, interrupted, *options, "--checkpoint-every", 0))
        wait_until(lambda target_step=target_step: read_checkpoint_step(interrupted) >= target_step, process)
        process.send_signal(signal_number)
        process.communicate()
        assert process.returncode == (-signal_number if signal_number == signal.SIGKILL else 128 + signal_number)
    moved = interrupted.move(tmp_path / "moved")
    assert "continuing" in run_module(*build_train_arguments(toy, moved, *options, "--threads", 2)).stderr

    assert (moved / "best.npz").read_bytes() == (reference / "best.npz").read_bytes()
    assert read_untimed_metrics(moved) == read_untimed_metrics(reference)
    with np.load(reference / "checkpoint.npz") as expected, np.load(moved / "checkpoint.npz") as actual:
        names = set(expected) - {"notes.json"}
        assert {"critic_optimiser/second.critic.0.matrix", "weights/critic.0.u", "weights/block.0.norm.mean"} <= names
        assert all(expected[name].tobytes() == actual[name].tobytes() for name in names)
