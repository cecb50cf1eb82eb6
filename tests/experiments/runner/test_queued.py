"""Reading the state of submitted jobs, with a mock squeue."""

import json

import pytest

from experiments.runner.queued import find_queued_jobs


@pytest.mark.parametrize(
    ("job_state", "record_state", "fields", "expected"),
    [
        ("RUNNING", "failed", {"record_time": 5}, "pending"),  # an earlier job wrote the record
        ("RUNNING", "failed", {"record_time": None}, "failed"),
        ("PENDING", "failed", {"record_time": None}, "pending"),  # the job was preempted and requeued
        ("PENDING", "done", {"record_time": 4}, "done"),
        ("PENDING", "done", {}, "pending"),  # the first release wrote no record_time
        ("RUNNING", "running", {}, "running"),
    ],
)
def test_find_queued_jobs_reads_stage_state(tmp_path, monkeypatch, job_state, record_state, fields, expected):
    (tmp_path / "squeue").write_text(f"#!/bin/sh\necho 12 abc {job_state}\n")
    (tmp_path / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    directory = tmp_path / ".stages/run/dev"
    directory.mkdir(parents=True)
    (directory / "job.json").write_text(json.dumps({"id": "12", "comment": "abc", "command": ["true"]} | fields))
    (directory / "record.json").write_text(json.dumps({"state": record_state, "time": 5}))
    assert find_queued_jobs(tmp_path)["run/dev"].stage_state == expected
