"""A stage's processes do not outlive their runner."""

import os
import signal
from pathlib import Path

import pytest

# Each process appends its id to `pids`. The timeouts end them if the supervisor does not.
PROCESS_TREE = """
    stage tree -- bash -c 'trap "" TERM; echo $$ >>pids
        (setsid bash -c "echo \\$\\$ >>pids; exec sleep 900" &)
        timeout 900 bash -c "echo \\$\\$ >>pids; exec sleep 900"'
"""


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_supervisor_kills_process_tree_of_killed_runner(harness, kill):
    harness.write_recipe(PROCESS_TREE)
    harness.command_prefix = ["setsid"]
    pids = harness.directory / "pids"
    with harness.start_recipe() as runner:
        harness.wait_until(lambda: pids.exists() and len(pids.read_text().split()) == 3)
        kill(runner.pid, signal.SIGKILL)
    harness.wait_until(lambda: not any(Path("/proc", pid).exists() for pid in pids.read_text().split()))
    assert "tree   killed" in harness.get_status()


def test_supervisor_kills_descendants_of_failed_command(harness):
    harness.write_recipe("stage failing -- bash -c 'sleep 900 & echo $! >pid; kill -9 $$'")
    assert "with status 137" in harness.run_in_process(status=1).stderr
    assert not Path("/proc", (harness.directory / "pid").read_text().strip()).exists()


def test_supervisor_reports_missing_command(harness):
    harness.write_recipe("stage missing -- ./no-such-program")
    assert "No such file or directory: './no-such-program'" in harness.run_in_process(status=1).stderr


@pytest.mark.slurm
def test_supervisor_kills_process_tree_of_killed_job(cluster):
    # The cluster has its own process ids, so a lock that every process inherits shows whether any is alive.
    cluster.write_recipe("""
        stage tree -- bash -c 'exec 9>held; flock 9; (setsid sleep 900 &)
            read -r _ _ _ job_pid _ </proc/$PPID/stat; touch started; kill -9 "$job_pid"; sleep 900'
    """)
    cluster.submit_recipe()
    cluster.wait_until((cluster.directory / "started").exists)
    cluster.run_command("flock", "--timeout", 300, "held", "true")
