"""DyNet's Adam, AdaGrad and SGD in NumPy, so that their moments can be saved and their updates parallelised."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, override

import numpy as np
from numpy.typing import NDArray

from lmcore.arrays import Floats
from lmcore.errors import DivergedError
from lmcore.nn.parameters import Parameters, Rows, Weight
from lmcore.runtime.threads import map_parallel

CHUNK_SIZE = 49152  # elements per update: the values, gradient, moments and scratch array fit in one core's cache
CHUNKS_PER_JOB = 16

type Job = tuple[str, Rows]  # a weight's name, and the rows that one thread updates


class Optimiser:
    """The base class of the optimisers.

    Args:
        parameters: The model's weights.
        clip: The maximum global gradient norm; 0 disables clipping.
        weight_decay: The coefficient of decoupled weight decay.
        weights: The subset of `parameters.weights` to update; by default, all of them.
        dense: Whether to update the inactive rows of tables too. DyNet's trainers skip them by default.
    """

    moment_names: tuple[str, ...] = ()

    def __init__(
        self,
        parameters: Parameters,
        clip: float = 5.0,
        weight_decay: float = 0.0,
        weights: Mapping[str, Weight] | None = None,
        dense: bool = False,
    ) -> None:
        self.parameters, self.clip, self.weight_decay, self.dense = parameters, clip, weight_decay, dense
        self.weights = parameters.weights if weights is None else weights
        self.update_count = np.zeros((), np.int64)
        self.moments = {
            name: [np.zeros(weight.value.shape, np.float32) for _ in self.moment_names]
            for name, weight in self.weights.items()
        }

    def get_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the optimiser's state arrays by name, without copying, so that a checkpoint can fill them in place."""
        return {"updates": self.update_count} | {
            f"{moment_name}.{name}": moment
            for name, moments in self.moments.items()
            for moment_name, moment in zip(self.moment_names, moments, strict=True)
        }

    def step(self, rate: float) -> None:
        """Clip the gradient, update the weights with the learning rate `rate`, and zero the gradient.

        Raises:
            DivergedError: The gradient norm is not finite.
        """
        jobs = list(self._split_jobs())
        norm = math.sqrt(sum(map_parallel(self._compute_squared_norm, jobs)))
        if not math.isfinite(norm):
            raise DivergedError("the gradient")
        scale = self.clip / norm if 0 < self.clip < norm else 1.0
        self.update_count += 1
        map_parallel(lambda job: self._run_job(job, rate, scale), jobs)
        for weight in self.weights.values():
            if weight.active_rows is not None:
                weight.active_rows[:] = False
        self.parameters.mark_modified()

    def _split_jobs(self) -> Iterator[Job]:
        for name, weight in self.weights.items():
            job_size = max(1, CHUNK_SIZE * CHUNKS_PER_JOB // weight.value[0].size)
            if self.dense or weight.active_rows is None or weight.active_rows.all():
                yield from ((name, slice(start, start + job_size)) for start in range(0, len(weight.value), job_size))
            else:
                rows = np.flatnonzero(weight.active_rows)
                yield from ((name, rows[start : start + job_size]) for start in range(0, len(rows), job_size))

    def _compute_squared_norm(self, job: Job) -> float:
        weight = self.weights[job[0]]
        gradient = weight.gradient[_select_active_rows(weight, job[1])]
        return float(np.vdot(gradient, gradient))

    def _run_job(self, job: Job, rate: float, scale: float) -> None:
        name, job_rows = job
        weight = self.weights[name]
        rows = _select_active_rows(weight, job_rows)
        arrays = [weight.value, weight.gradient, *self.moments[name]]
        selections = [array[rows] for array in arrays]  # copies, unless `rows` is a slice
        for values, gradient, *moments in _split_chunks(selections):
            if scale != 1:
                gradient *= scale
            self._compute_update(gradient, moments, rate)
            self._apply_update(values, gradient, rate)
            gradient.fill(0)
        # In a dense update most rows have zero gradient, and their update takes half the work. This pass covers all
        # of the job's rows; the active ones are overwritten below with the results computed above.
        if rows is not job_rows:
            scratch = np.zeros(CHUNK_SIZE, np.float32)
            for values, _, *moments in _split_chunks([array[job_rows] for array in arrays]):
                self._compute_zero_gradient_update(scratch[: len(values)], moments, rate)
                self._apply_update(values, scratch[: len(values)], rate)
        if not isinstance(rows, slice):
            for array, selection in zip(arrays, selections, strict=True):
                array[rows] = selection

    def _apply_update(self, values: Floats, update: Floats, rate: float) -> None:
        if self.weight_decay:
            values *= 1 - rate * self.weight_decay
        values -= update

    def _compute_update(self, gradient: Floats, moments: list[Floats], rate: float) -> None:
        """Update `moments`, and overwrite `gradient` with the amount to subtract from the weights."""
        raise NotImplementedError

    def _compute_zero_gradient_update(self, update: Floats, moments: list[Floats], rate: float) -> None:
        """Do as `_compute_update` for a zero gradient, writing to `update`. Without momentum, `update` remains zero."""


def _select_active_rows(weight: Weight, rows: Rows) -> Rows:
    if isinstance(rows, slice) and weight.active_rows is not None and not weight.active_rows[rows].all():
        return np.flatnonzero(weight.active_rows[rows]) + int(rows.start)
    return rows


def _split_chunks(arrays: list[Floats]) -> Iterator[list[Floats]]:
    vectors = [array.reshape(-1) for array in arrays]
    for start in range(0, len(vectors[0]), CHUNK_SIZE):
        yield [vector[start : start + CHUNK_SIZE] for vector in vectors]


class SGD(Optimiser):
    """Stochastic gradient descent without momentum."""

    @override
    def _compute_update(self, gradient: Floats, moments: list[Floats], rate: float) -> None:
        gradient *= rate


class AdaGrad(Optimiser):
    """AdaGrad, with DyNet's epsilon."""

    moment_names = ("squares",)
    EPSILON = 1e-20

    @override
    def _compute_update(self, gradient: Floats, moments: list[Floats], rate: float) -> None:
        (squares,) = moments
        squares += gradient * gradient
        gradient *= rate / np.sqrt(squares + self.EPSILON)


class Adam(Optimiser):
    """Adam. The moments are stored without their (1 - beta) factors, which saves two passes over every weight."""

    moment_names = ("first", "second")
    BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8

    @override
    def _compute_update(self, gradient: Floats, moments: list[Floats], rate: float) -> None:
        first, second = moments
        first *= self.BETA_1
        first += gradient
        np.square(gradient, out=gradient)
        second *= self.BETA_2
        second += gradient
        self._compute_update_from_moments(gradient, first, second, rate)

    @override
    def _compute_zero_gradient_update(self, update: Floats, moments: list[Floats], rate: float) -> None:
        first, second = moments
        first *= self.BETA_1
        second *= self.BETA_2
        self._compute_update_from_moments(update, first, second, rate)

    def _compute_update_from_moments(self, update: Floats, first: Floats, second: Floats, rate: float) -> None:
        step, moment_scale = int(self.update_count), math.sqrt(1 - self.BETA_2)
        bias_correction = math.sqrt(1 - self.BETA_2**step) / (1 - self.BETA_1**step)
        np.sqrt(second, out=update)
        update += self.EPSILON / moment_scale
        np.divide(first, update, out=update)
        update *= rate * bias_correction * (1 - self.BETA_1) / moment_scale


OPTIMISERS: dict[str, type[Optimiser]] = {"adam": Adam, "adagrad": AdaGrad, "sgd": SGD}
