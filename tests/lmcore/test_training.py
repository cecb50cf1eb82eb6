"""The training loop: early stopping, stop signals and divergence."""

import json
import os
import signal

import numpy as np
import pytest

from lmcore.errors import PausedError
from lmcore.nn.optimisers import SGD
from lmcore.nn.parameters import Parameters
from lmcore.run_directory import RunSpecification
from lmcore.settings import Settings
from lmcore.training import Learner, Training
from tests.helpers import TINY_OPTIONS, read_checkpoint_step, run_module

BATCHES_PER_EPOCH = 2


class FakeLearner(Learner):
    """Counts the batches in its only weight, and returns a predefined development score for each epoch."""

    score_name = "score"

    def __init__(self, scores, interrupts_validation=False):
        self.parameters, self.scores, self.interrupts_validation = Parameters(1), scores, interrupts_validation
        self.parameters.add_bias("count", 1)
        self.batch_count, self.optimisers = self.parameters.get_arrays()["count"], {"sgd": SGD(self.parameters)}

    def build_batches(self, epoch):
        return [np.arange(1)] * BATCHES_PER_EPOCH

    def train_batch(self, batch, step):
        self.batch_count += 1
        return {"loss": 1.0, "tokens": 1}

    def evaluate_dev_set(self):
        while self.interrupts_validation:  # never ends unless the signal handler aborts it
            os.kill(os.getpid(), signal.SIGTERM)
        return {"score": self.scores[int(self.batch_count[0]) // BATCHES_PER_EPOCH - 1]}

    def compute_metrics(self, train, dev):
        return dev


def run_training(learner, run_directory, **settings):
    Training(learner, RunSpecification("toy", Settings(**settings), {}), run_directory).run_epochs()


def read_scores(run_directory):
    return [json.loads(line)["score"] for line in (run_directory / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture
def early_stopped_run(tmp_path):
    run_training(FakeLearner([5, 6, 4, 4, 7, 1]), tmp_path)
    return tmp_path


def test_training_stops_after_two_epochs_without_improvement(early_stopped_run):
    assert read_scores(early_stopped_run) == [5, 6, 4, 4, 7]


def test_training_saves_weights_of_first_best_epoch(early_stopped_run):
    assert np.load(early_stopped_run / "best.npz")["count"] == 3 * BATCHES_PER_EPOCH


def test_stop_signal_defers_validation_until_resume(tmp_path):
    with pytest.raises(PausedError, match="saved a checkpoint and stopped"):
        run_training(FakeLearner([5, 4], interrupts_validation=True), tmp_path, epochs=2)
    assert read_checkpoint_step(tmp_path) == BATCHES_PER_EPOCH
    run_training(FakeLearner([5, 4]), tmp_path, epochs=2)
    assert read_scores(tmp_path) == [5, 4]


@pytest.mark.parametrize("model", ["baseline", "tlm"])
def test_divergence_stops_training_with_finite_checkpoint(toy, tmp_path, model):
    path_options = "--train", toy / "train.conllu", "--dev", toy / "dev.conllu", "--outdir", tmp_path
    diverging_options = "--optimiser", "sgd", "--rate", 3e38, "--clip", 0, "--checkpoint-every", 0
    result = run_module(f"{model}.train", *path_options, *TINY_OPTIONS, *diverging_options, status=1)
    assert "not finite" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    with np.load(tmp_path / "checkpoint.npz") as checkpoint:
        assert all(np.isfinite(checkpoint[name]).all() for name in checkpoint if name != "notes.json")
