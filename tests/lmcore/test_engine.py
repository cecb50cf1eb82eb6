import subprocess
import sys

import numpy as np
import pytest

from lmcore import views
from lmcore.engine import constant, gather_rows, value
from lmcore.nn.parameters import Parameters
from tests.helpers import ROOT


@pytest.mark.parametrize("uses_views", {views.LAYOUT_VERIFIED, False})
@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (4, 1), (4, 3), (2, 3, 5)])
def test_constant_round_trips_through_graph(monkeypatch, sample_floats, uses_views, shape):
    monkeypatch.setattr(views, "LAYOUT_VERIFIED", uses_views)
    Parameters(1).new_graph()
    array = sample_floats(*shape)
    np.testing.assert_array_equal(value(constant(array) * 2.0), 2 * array)


def test_gather_rows_concatenates_each_group(sample_floats):
    Parameters(1).new_graph()
    array, rows = sample_floats(5, 3), np.array([[4, 0], [1, 1], [2, 3]])
    np.testing.assert_array_equal(value(gather_rows(constant(array), rows)), array[rows].reshape(3, 6))


def test_command_without_avx2_exits_with_usage_error(tmp_path):
    (tmp_path / "cpuinfo").write_text("model name\t: Old Xeon\nflags\t\t: sse avx\n")
    script = f"""
import pathlib, runpy
from lmcore.runtime import cpu
cpu.CPUINFO = pathlib.Path({str(tmp_path / "cpuinfo")!r})
runpy.run_module("tlm.generate", run_name="__main__")
"""
    command = [sys.executable, "-c", script, "tests/format-1/tlm"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "error: DyNet requires AVX2, which this processor (Old Xeon) lacks; use a newer node\n"
