"""The training loop of every model: epochs, early stopping, checkpoints and exact resumption."""

import json
import logging
import math
import time
from abc import ABC, abstractmethod
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lmcore.arrays import Ints
from lmcore.errors import DivergedError, PausedError, UserError
from lmcore.nn.distributed import ProcessGroup
from lmcore.nn.optimisers import Optimiser
from lmcore.nn.parameters import Parameters
from lmcore.run_directory import (
    BEST_WEIGHTS_FILE,
    CHECKPOINT_FILE,
    METRICS_FILE,
    PROGRESS_FILE,
    Arrays,
    RunDirectory,
    RunSpecification,
)
from lmcore.runtime.files import lock_directory, write_json, write_text
from lmcore.runtime.logs import logger
from lmcore.runtime.progress import Progress
from lmcore.runtime.signals import StopRequest

CHECKPOINT_INTERVAL = 300.0  # seconds
PROGRESS_FILE_INTERVAL = 15  # seconds

type Sums = dict[str, float]  # named statistics that can be added across batches and MPI ranks


class Learner(ABC):
    """A model and its data, as `Training` sees them.

    For exact resumption, its random numbers must depend only on the seed and the epoch or step: see randomness.py.

    Attributes:
        parameters: The model's weights.
        optimisers: The optimisers to checkpoint, by name.
        score_name: The metric that selects the best epoch.
        higher_is_better: Whether that metric is maximised.
    """

    parameters: Parameters
    optimisers: dict[str, Optimiser]
    score_name: str
    higher_is_better = False

    @abstractmethod
    def build_batches(self, epoch: int) -> list[Ints]:
        """Return the batches of sentence indices for the zero-based `epoch`."""

    @abstractmethod
    def train_batch(self, batch: Ints, step: int) -> Sums:
        """Update the weights once, and return sums over this rank's shard of `batch`, including `loss` and `tokens`."""

    @abstractmethod
    def evaluate_dev_set(self) -> Sums:
        """Return sums over this rank's shard of the development set. Must have no side effects."""

    @abstractmethod
    def compute_metrics(self, train: Sums, dev: Sums) -> dict[str, float]:
        """Compute an epoch's metrics, including `score_name`, from its training and development sums."""

    def is_annealing_finished(self, step: int) -> bool:
        """Return whether the objective is constant from `step` on. Until it is, the latest epoch counts as the best."""
        return True


@dataclass
class TrainingState:
    """The contents of a checkpoint other than its arrays. The field names are part of the file format."""

    epoch: int = 0  # completed epochs
    batch: int = 0  # completed batches of the current epoch
    step: int = 0
    sums: Sums = field(default_factory=dict)  # over the completed batches of the current epoch
    history: list[dict[str, Any]] = field(default_factory=list)  # the lines of metrics.jsonl
    best_epoch: int | None = None  # one-based
    best_settled: bool = False  # whether annealing had finished by `best_epoch`
    tokens: float = 0
    seconds: float = 0
    core_seconds: float = 0


class Training:
    """Trains a `Learner` in a run directory. Under MPI, only the root rank writes files and logs.

    Args:
        learner: The model and its data.
        specification: The settings and data to record in a new run, or to verify against an existing one.
        run_directory: Created if it does not exist.
        checkpoint_interval: Seconds between checkpoints within an epoch.
        thread_count: Threads per rank; used only to report `core_seconds`.
        process_group: The MPI ranks; by default, this process alone.
    """

    def __init__(
        self,
        learner: Learner,
        specification: RunSpecification,
        run_directory: Path,
        checkpoint_interval: float = CHECKPOINT_INTERVAL,
        thread_count: int = 1,
        process_group: ProcessGroup | None = None,
    ) -> None:
        self.learner, self.specification, self.run = learner, specification, RunDirectory(run_directory)
        self.process_group = process_group or ProcessGroup()
        self.checkpoint_interval, self.core_count = checkpoint_interval, thread_count * self.process_group.size
        self.state, self.stop_request = TrainingState(), StopRequest()
        self._is_root_rank, self._batches_per_epoch = self.process_group.is_root_rank, 1
        self._timer_update_time = self._checkpoint_time = self._progress_write_time = time.monotonic()

    def run_epochs(self) -> None:
        """Train until the epoch limit or early stopping, resuming from the checkpoint if there is one.

        Raises:
            UserError: The run directory is locked, corrupt or inconsistent with the specification.
            PausedError: A stop signal arrived; a checkpoint has been saved.
            DivergedError: The loss, the gradient, a weight or the development score is not finite.
        """
        lock = lock_directory(self.run.path) if self._is_root_rank else nullcontext()
        with lock, self.stop_request.install_handlers():
            self._start_or_resume()
            try:
                while not self._is_finished():
                    self._train_epoch()
                    self._validate_epoch()
            except BaseException as error:
                with suppress(OSError):  # the disk may be full
                    self._write_progress("paused" if isinstance(error, PausedError) else "failed")
                raise
            self._write_progress("finished")
            score_name, best_score = self.learner.score_name, self._get_best_score()
            self._log(f"finished: best {score_name} {best_score:.2f}, in epoch {self.state.best_epoch}")

    def _start_or_resume(self) -> None:
        if self._is_root_rank:
            self.run.create_or_verify(self.specification)
        has_checkpoint = self._is_root_rank and (self.run.path / CHECKPOINT_FILE).exists()
        if self.process_group.all_gather(has_checkpoint)[0]:
            self.state = TrainingState(**self.run.load_arrays(CHECKPOINT_FILE, self._get_checkpoint_arrays()))
            self.learner.parameters.mark_modified()
            if self.state.best_epoch and not (self.run.path / BEST_WEIGHTS_FILE).exists():
                raise UserError(f"{self.run.path}: cannot resume: {BEST_WEIGHTS_FILE} is missing; use a new --outdir")
            if self._is_root_rank:
                self.run.record_continuation(self.specification, will_train=not self._is_finished())
            self._write_metrics()  # the process may have been killed between writing the checkpoint and the metrics
        else:
            self._save_checkpoint()
        data = self.specification.data
        for split, file in data.items():
            counts = ", ".join(f"{count:,} {name}" for name, count in file.items() if isinstance(count, int))
            self._log(f"{split}: {file['name']}" + (f": {counts}" if counts else ""))
        if data.get("dev", {}).get("unknown") and data.get("train", {}).get("unknown") == 0:
            message = "--train has no unknown words, so <UNK> is never trained and scores very low; see --min-count"
            self._log(message, logging.WARNING)
        if self.state.step and not self._is_finished():
            self._log(f"continuing at epoch {self.state.epoch + 1}, batch {self.state.batch + 1}")
        self._timer_update_time = time.monotonic()

    def _is_finished(self) -> bool:
        state, settings = self.state, self.specification.settings
        return state.epoch >= settings.epochs or 0 < settings.patience <= state.epoch - (state.best_epoch or 0)

    def _train_epoch(self) -> None:
        state, batches = self.state, self.learner.build_batches(self.state.epoch)
        self._batches_per_epoch = len(batches)
        self._write_progress("running")
        with Progress(f"epoch {state.epoch + 1}", len(batches), "batches", state.batch, self._is_root_rank) as progress:
            for batch in batches[state.batch :]:
                sums = self.process_group.reduce_sums(self.learner.train_batch(batch, state.step))
                if not math.isfinite(sums["loss"]):
                    raise DivergedError("the loss")
                state.sums = {name: state.sums.get(name, 0.0) + float(value) for name, value in sums.items()}
                state.batch, state.step, state.tokens = state.batch + 1, state.step + 1, state.tokens + sums["tokens"]
                self._update_timers()
                loss = state.sums["loss"] / state.sums["tokens"]
                progress.advance(suffix=f"loss {loss:.3f} per token, {state.tokens / state.seconds:,.0f} tokens/s")
                self._pause_if_requested()
                if self._timer_update_time - self._checkpoint_time >= self.checkpoint_interval:
                    self._save_checkpoint()
                if self._timer_update_time - self._progress_write_time >= PROGRESS_FILE_INTERVAL:
                    self._write_progress("running")

    def _validate_epoch(self) -> None:
        state, learner, dev_sums = self.state, self.learner, {}
        with self.stop_request.allow_interruption():
            dev_sums = {} if self.stop_request.signal_number else learner.evaluate_dev_set()
        self._pause_if_requested()
        metrics = learner.compute_metrics(state.sums, self.process_group.reduce_sums(dev_sums))
        if not math.isfinite(score := metrics[learner.score_name]):
            raise DivergedError("the development score")
        self._update_timers()
        state.epoch, state.batch, state.sums = state.epoch + 1, 0, {}
        timings = {"seconds": round(state.seconds, 1), "core_seconds": round(state.core_seconds, 1)}
        state.history.append({"epoch": state.epoch, "step": state.step, **timings, "score": score, **metrics})
        best = self._get_best_score()
        if best is None or not state.best_settled or (score > best if learner.higher_is_better else score < best):
            state.best_epoch, state.best_settled = state.epoch, learner.is_annealing_finished(state.step)
            # Written before the checkpoint: if the process is killed between the two writes, the epoch is repeated.
            if self._is_root_rank:
                self.run.save_arrays(BEST_WEIGHTS_FILE, learner.parameters.get_arrays(), {"epoch": state.epoch})
        self._save_checkpoint()
        self._write_metrics()
        self._log(f"epoch {state.epoch}: " + ", ".join(f"{name} {value:.2f}" for name, value in metrics.items()))

    def _pause_if_requested(self) -> None:
        if signal_number := max(self.process_group.all_gather(self.stop_request.signal_number)):
            self._save_checkpoint()
            # Barrier: if another rank exited first, the launcher could kill the root rank while it saves.
            self.process_group.all_gather(None)
            raise PausedError(signal_number)

    def _update_timers(self) -> None:
        now = time.monotonic()
        self.state.seconds += now - self._timer_update_time
        self.state.core_seconds += (now - self._timer_update_time) * self.core_count
        self._timer_update_time = now

    def _get_best_score(self) -> float | None:
        return self.state.history[self.state.best_epoch - 1]["score"] if self.state.best_epoch else None

    def _get_checkpoint_arrays(self) -> Arrays:
        groups = {"weights": self.learner.parameters.get_arrays()}
        groups |= {name: optimiser.get_arrays() for name, optimiser in self.learner.optimisers.items()}
        return {f"{prefix}/{name}": array for prefix, arrays in groups.items() for name, array in arrays.items()}

    def _save_checkpoint(self) -> None:
        if self._is_root_rank:
            if not all(np.isfinite(array).all() for array in self.learner.parameters.get_arrays().values()):
                raise DivergedError("a weight")
            self.run.save_arrays(CHECKPOINT_FILE, self._get_checkpoint_arrays(), asdict(self.state))
        self._checkpoint_time = time.monotonic()

    def _write_metrics(self) -> None:
        if self._is_root_rank:
            write_text(self.run.path / METRICS_FILE, "".join(json.dumps(entry) + "\n" for entry in self.state.history))

    def _write_progress(self, status: str) -> None:
        self._progress_write_time = time.monotonic()
        if not self._is_root_rank:
            return
        state, max_epochs = self.state, self.specification.settings.epochs
        completed_epochs = state.epoch + state.batch / self._batches_per_epoch
        remaining_epochs = 0 if status == "finished" else max_epochs - completed_epochs
        report = {
            "state": status,
            "epoch": round(completed_epochs, 3),
            "epochs": max_epochs,
            "score_name": self.learner.score_name,
            "best_score": self._get_best_score(),
            "best_epoch": state.best_epoch,
            "tokens_per_second": round(state.tokens / state.seconds, 1) if state.seconds else None,
            "seconds": round(state.seconds, 1),
            "seconds_left": round(remaining_epochs * state.seconds / completed_epochs) if completed_epochs else None,
        }
        write_json(self.run.path / PROGRESS_FILE, report)

    def _log(self, message: str, level: int = logging.INFO) -> None:
        if self._is_root_rank:
            logger.log(level, message)
