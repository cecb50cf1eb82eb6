"""Runs each benchmark case in its own process and interleaves their rounds, so that system noise affects all alike."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from lmcore.errors import CommandError
from lmcore.runtime.logs import logger

type TimedRound = Callable[[int], float]  # runs the round with the given index and returns the amount of work done


@dataclass(frozen=True)
class BenchmarkCase:
    """One workload to time.

    Attributes:
        factory: The `module:function` that performs the untimed setup and returns a `TimedRound`.
        arguments: The factory's keyword arguments, which must be serialisable as JSON.
        rank_count: The number of MPI ranks.
        environment: Environment variables to override in the worker process.
    """

    factory: str
    arguments: dict[str, Any] = field(default_factory=dict)
    rank_count: int = 1
    environment: dict[str, str] = field(default_factory=dict)


def run_benchmark(cases: Mapping[str, BenchmarkCase], round_count: int) -> dict[str, dict[str, Any]]:
    """Run `round_count` rounds of each case, after round 0, which is a warm-up and is not recorded.

    Returns:
        For each case, the lists `work` and `seconds` with one entry per round, and the peak memory in `megabytes`.
    """
    results: dict[str, dict[str, Any]] = {name: {"work": [], "seconds": []} for name in cases}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(_start_worker(name, case)) for name, case in cases.items()}
        for round_index in range(round_count + 1):
            for name, run_round in workers.items():
                work, seconds, results[name]["megabytes"] = run_round(round_index)
                if round_index:
                    results[name]["work"].append(work)
                    results[name]["seconds"].append(seconds)
    medians = (f"{name} {statistics.median(compute_rates(result)):.4g}/s" for name, result in results.items())
    logger.info("  " + ", ".join(medians))
    return results


def compute_rates(result: Mapping[str, Any]) -> list[float]:
    """Return the work per second in each round of one case's `result`."""
    return compute_ratios(result["work"], result["seconds"])


def compute_ratios(numerators: list[float], denominators: list[float]) -> list[float]:
    """Divide two lists of per-round measurements elementwise."""
    return [numerator / denominator for numerator, denominator in zip(numerators, denominators, strict=True)]


@contextmanager
def _start_worker(name: str, case: BenchmarkCase) -> Iterator[Callable[[int], list[float]]]:
    """Start a case's processes, and yield a function that runs one round and returns [work, seconds, megabytes]."""
    # Waiting in an MPI call would busy-wait, so between rounds each rank blocks on its own named pipe.
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        paths = [Path(directory, str(rank)) for rank in range(case.rank_count)]
        for path in paths:
            os.mkfifo(path)
        launcher = ["mpiexec", "-n", str(case.rank_count)] if case.rank_count > 1 else []
        command = [*launcher, sys.executable, "-m", __name__, directory, case.factory, json.dumps(case.arguments)]
        environment = os.environ | case.environment
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environment)
        stack.enter_context(process)
        pipes = [stack.enter_context(path.open("r+b", buffering=0)) for path in paths]

        def read_response() -> list[float]:
            assert process.stdout
            if not (line := process.stdout.readline()):
                raise CommandError(f"benchmark case {name!r} failed: its worker process exited without a result")
            return list(json.loads(line))

        def run_round(round_index: int) -> list[float]:
            for pipe in pipes:
                pipe.write(b"%d\n" % round_index)
            return read_response()

        read_response()  # wait until the setup is complete
        yield run_round


def _read_peak_megabytes() -> float:
    """Return this process's peak resident memory. `ru_maxrss` is unsuitable: it inherits the parent's peak."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def _run_worker(pipe_directory: str, factory: str, arguments: str) -> None:
    module, function = factory.split(":")
    run_round = getattr(import_module(module), function)(**json.loads(arguments))
    rank = int(os.environ.get("PMI_RANK", os.environ.get("OMPI_COMM_WORLD_RANK", "0")))

    def write_response(*measurements: float) -> None:
        if rank == 0:
            print(json.dumps(measurements), flush=True)

    with Path(pipe_directory, str(rank)).open() as pipe:
        write_response()
        for line in pipe:
            start = time.perf_counter()
            work = run_round(int(line))
            write_response(work, time.perf_counter() - start, _read_peak_megabytes())


if __name__ == "__main__":
    _run_worker(*sys.argv[1:])
