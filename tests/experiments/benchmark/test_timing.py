import os
from dataclasses import replace

import pytest

from experiments.benchmark.timing import BenchmarkCase, run_benchmark
from tests.helpers import ROOT

MODULE = "tests.experiments.benchmark.test_timing"  # the worker processes import the factories below


def prepare_multiples(factor):
    return lambda round_index: factor * round_index


def prepare_multiples_from_environment():
    return prepare_multiples(int(os.environ["FACTOR"]))


@pytest.fixture(autouse=True)
def worker_import_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def test_run_benchmark_isolates_case_environments(monkeypatch):
    monkeypatch.setenv("FACTOR", "2")
    case = BenchmarkCase(f"{MODULE}:prepare_multiples_from_environment")
    results = run_benchmark({"overridden": replace(case, environment={"FACTOR": "5"}), "inherited": case}, 1)
    assert (results["overridden"]["work"], results["inherited"]["work"]) == ([5], [2])


def test_run_benchmark_records_every_round_after_warm_up():
    cases = {str(factor): BenchmarkCase(f"{MODULE}:prepare_multiples", {"factor": factor}) for factor in (2, 5)}
    results = run_benchmark(cases, 3)
    assert {name: result["work"] for name, result in results.items()} == {"2": [2, 4, 6], "5": [5, 10, 15]}
