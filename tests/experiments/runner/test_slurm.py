"""Submitting stages. Each test starts its own real SLURM cluster: see ../start_slurm.sh."""

import os
import pty
import shutil
import subprocess

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.slurm

# A command that logs a save on TERM, and otherwise blocks until the file `release` exists.
BLOCKING_COMMAND = """
    blocking=(bash -c 'trap "log_event saved-$0; exit 143" TERM; log_event started-$0; touch "running-$0"
                       until [[ -e release ]]; do sleep 0.1; done')
"""


def test_demo_scores_match_local_run(cluster):
    cluster.run_script("demo", "--slurm", "--out", "on-slurm")
    cluster.run_script("demo", "--out", cluster.output_directory)
    cluster.wait_for_empty_queue()
    assert (cluster.directory / "on-slurm" / "report.md").exists()
    for run in ("baseline", "tlm-mlp", "tlm-lstm"):
        for file in ("dev.json", "test.json", "samples.jsonl"):
            expected = (cluster.output_directory / run / file).read_text()
            assert (cluster.directory / "on-slurm" / run / file).read_text() == expected
        true_perplexity = cluster.read_json("truth.json")["test"]
        assert 0.99 * true_perplexity < cluster.read_json(f"{run}/test.json")["perplexity"] < 1.1 * true_perplexity


@pytest.mark.parametrize("ranks", [1, 2])
def test_requeued_training_matches_uninterrupted_score(cluster, recipe_header, ranks):
    if ranks > 1:
        pytest.importorskip("mpi4py")
    cluster.write_recipe(f"""{recipe_header}
        for name in uninterrupted requeued; do
            train $name baseline "${{tiny[@]}}" --batch 2 --epochs 40 --patience 40 --dropout 0.1
            evaluate $name baseline
        done
    """)
    job = cluster.submit_recipe("--ranks", ranks, "--only", "requeued")["requeued/train"]
    cluster.wait_until((cluster.output_directory / "requeued" / "metrics.jsonl").exists)
    cluster.run_command("scancel", "--batch", "--signal=USR1", job)
    cluster.run_recipe("--ranks", ranks, "--only", "uninterrupted")
    cluster.wait_for_empty_queue()
    assert (cluster.get_job(job)["Restarts"], cluster.get_job(job)["NumTasks"]) == ("1", str(ranks))
    assert "continuing at epoch" in (cluster.output_directory / "logs/requeued/train.log").read_text()
    assert cluster.read_json("requeued/dev.json") == cluster.read_json("uninterrupted/dev.json")


def test_time_limit_warning_requeues_job_with_cluster_settings(cluster):
    (cluster.directory / "my cluster.sh").write_text("""
        export SBATCH_PARTITION=other EXTRA_SBATCH_OPTIONS=--time=5 WARNING_SECONDS=300
        export SOURCED_IN=${SLURM_JOB_ID:-login}
    """)
    cluster.env["CLUSTER_SETTINGS"] = "my cluster.sh"
    cluster.write_recipe(f"""{BLOCKING_COMMAND}
        stage long --resumes --makes release -- "${{blocking[@]}}" long
        stage next --needs release --cpus 3 -- bash -c 'log_event "$SOURCED_IN/$SLURM_CPUS_PER_TASK"'
    """)
    jobs = cluster.submit_recipe()
    cluster.wait_until(lambda: cluster.get_job(jobs["long"])["Restarts"] == "1")
    (cluster.directory / "release").write_text("done")  # a restarted stage deletes an empty output
    cluster.wait_for_empty_queue()
    assert cluster.read_event_log() == ["started-long", "saved-long", "started-long", f"{jobs['next']}/3"]
    assert cluster.get_job(jobs["long"])["Partition"] == "other"


def test_array_task_requeues_independently(cluster):
    cluster.write_recipe(f"""{BLOCKING_COMMAND}
        stage a --array grid -- bash -c 'log_event a'
        stage b --array grid -- bash -c 'log_event b; exit 1'
        stage c --array grid --resumes -- "${{blocking[@]}}" c
        stage table --summary -- bash -c 'log_event table'
    """)
    jobs = cluster.submit_recipe("--jobs", 1)
    cluster.wait_until((cluster.directory / "running-c").exists)
    assert cluster.get_job(jobs["c"])["ArrayTaskThrottle"] == "1"
    cluster.run_command("scancel", "--batch", "--signal=USR1", jobs["c"])
    cluster.wait_until(lambda: cluster.get_job(jobs["c"])["Restarts"] == "1")
    (cluster.directory / "release").touch()
    cluster.wait_for_empty_queue()
    assert cluster.read_event_log() == ["a", "b", "started-c", "saved-c", "started-c", "table"]
    assert [cluster.get_job(jobs[name])["Restarts"] for name in "abc"] == ["0", "0", "1"]
    assert list(cluster.submit_recipe()) == ["b", "table"]


def test_resubmission_after_failure_submits_only_missing_jobs(cluster):
    cluster.write_recipe(f"""{BLOCKING_COMMAND}
        stage first --stdout "$OUT/first" -- bash -c 'log_event first'
        stage second --needs "$OUT/first" --stdout "$OUT/second" -- test -e fixed
        stage third --needs "$OUT/second" -- bash -c 'log_event third'
        stage long -- "${{blocking[@]}}" long
        stage end --summary -- bash -c 'log_event end'
    """)
    jobs = cluster.submit_recipe()
    cluster.wait_until(lambda: cluster.get_job(jobs["third"])["JobState"] == "CANCELLED")
    status = [line.split()[:2] for line in cluster.get_status().splitlines()]
    assert ["second", "failed"] in status and ["third", "cancelled"] in status and ["long", "running"] in status

    (cluster.directory / "fixed").touch()
    new_jobs = cluster.submit_recipe()
    assert set(new_jobs) == {"second", "third", "long", "end"} and new_jobs["long"] == jobs["long"]
    assert cluster.submit_recipe()["end"] == new_jobs["end"]
    (cluster.directory / "release").touch()
    cluster.wait_for_empty_queue()
    events = cluster.read_event_log()
    assert sorted(events) == ["end", "first", "started-long", "third"] and events[-1] == "end"
    assert cluster.submit_recipe() == {}


@pytest.fixture
def jobs(cluster):
    """The job ids of a running stage `long`, and of a pending stage `next` that depends on it."""
    cluster.write_recipe(f"""{BLOCKING_COMMAND}
        option --long LONG long
        option --next NEXT next
        stage long --resumes --makes release -- "${{blocking[@]}}" "$LONG"
        stage next --needs release -- echo "$NEXT"
    """)
    jobs = cluster.submit_recipe()
    cluster.wait_until((cluster.directory / "running-long").exists)
    return jobs


def test_resubmission_replaces_only_pending_jobs(cluster, jobs):
    assert f"scancel {jobs['long']}" in cluster.run_recipe("--slurm", "--long", "changed", status=2).stderr
    new_jobs = cluster.submit_recipe("--next", "changed")
    assert new_jobs["long"] == jobs["long"] and new_jobs["next"] != jobs["next"]
    assert cluster.get_job(jobs["next"])["JobState"] == "CANCELLED"


def test_cancelled_job_saves_without_requeueing(cluster, jobs):
    cluster.run_command("scancel", jobs["long"])
    cluster.wait_for_empty_queue()
    assert cluster.read_event_log() == ["started-long", "saved-long"]
    assert (cluster.get_job(jobs["long"])["JobState"], cluster.get_job(jobs["long"])["Restarts"]) == ("CANCELLED", "0")


@pytest.mark.parametrize("name", ["""é "a" 'b' $HOME $(touch expanded) %j""", r"back\slash %j"])
def test_sbatch_preserves_special_characters(cluster, name):
    cluster.output_directory = cluster.directory / name
    cluster.write_recipe('option --name NAME ""; stage "$NAME" --stdout "$OUT/result" -- echo "$NAME"')
    assert list(cluster.submit_recipe("--name", name)) == [name]
    cluster.wait_for_empty_queue()
    assert (cluster.output_directory / "result").read_text() == f"{name}\n"
    assert [path.name for path in (cluster.output_directory / "logs").iterdir()] == [f"{name}.log"]
    assert not (cluster.directory / "expanded").exists()


def read_stage_states(cluster):
    """Return the state of each stage that `status` lists, by name."""
    return dict(line.split()[:2] for line in cluster.get_status().splitlines()[1:])


def test_joined_stages_fail_and_are_replaced_independently(cluster):
    cluster.write_recipe(f"""{BLOCKING_COMMAND}
        option --last LAST old
        stage run/first --stdout "$OUT/first" -- bash -c 'log_event first'
        stage run/failing --stdout "$OUT/failing" -- test -e fixed
        stage run/long --makes release -- "${{blocking[@]}}" long
        stage run/last --needs release -- bash -c 'log_event "$0"' "$LAST"
    """)
    jobs = cluster.submit_recipe()
    assert set(jobs.values()) == {"1"}
    cluster.wait_until((cluster.directory / "running-long").exists)
    assert read_stage_states(cluster) == {"run/failing": "failed", "run/long": "running", "run/last": "pending"}

    (cluster.directory / "fixed").touch()
    assert cluster.submit_recipe("--last", "new") == {"run/long": "1", "run/failing": "2", "run/last": "3"}
    (cluster.directory / "release").touch()
    cluster.wait_for_empty_queue()
    assert cluster.read_event_log() == ["first", "started-long", "new"]
    assert cluster.get_status() == "No stage is running, queued or failed.\n"


def test_submission_ignores_allocation_and_profile_variables(cluster):
    (cluster.directory / "cluster.sh").write_text("export EXTRA_SBATCH_OPTIONS='--mem-per-cpu 2G'")
    cluster.env |= {"CLUSTER_SETTINGS": "cluster.sh", "SBATCH_ARRAY_INX": "1-2", "SBATCH_WAIT": "1"}
    cluster.env |= {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "5", "SLURM_MEM_PER_NODE": "100", "PMI_SIZE": "4"}
    filters = {"SQUEUE_STATES": "FAILED", "SQUEUE_PARTITION": "other", "SCANCEL_PARTITION": "other"}
    cluster.env |= filters
    cluster.write_recipe(f"""{BLOCKING_COMMAND}
        option --next NEXT old
        stage long --makes release -- "${{blocking[@]}}" long
        stage next --needs release -- srun bash -c 'log_event "$0/$SLURM_MEM_PER_CPU/$PMI_SIZE"' "$NEXT"
    """)
    assert cluster.submit_recipe() == {"long": "1", "next": "2"}
    cluster.wait_until((cluster.directory / "running-long").exists)
    assert read_stage_states(cluster) == {"long": "running", "next": "pending"}
    assert cluster.submit_recipe("--next", "new") == {"long": "1", "next": "3"}
    assert cluster.get_job("2")["JobState"] == "CANCELLED"
    cluster.env = {name: value for name, value in cluster.env.items() if name not in filters}
    (cluster.directory / "release").touch()
    cluster.wait_for_empty_queue()
    assert cluster.read_event_log() == ["started-long", "new/2048/"]


def test_preempted_mpi_job_requeues(cluster):
    cluster.write_recipe(f"""{BLOCKING_COMMAND}
        stage long --resumes --ranks 2 --cpus 2 --makes release -- "${{blocking[@]}}" long
        stage next --needs release -- true
    """)
    jobs = cluster.submit_recipe()
    cluster.wait_until((cluster.directory / "running-long").exists)
    cluster.run_command("sbatch", "--partition=urgent", "--ntasks=4", "--output=/dev/null", "--wrap=true")
    cluster.wait_until(lambda: cluster.get_job(jobs["long"])["JobState"] not in ("RUNNING", "COMPLETING"))
    assert [cluster.get_job(jobs["long"])[key] for key in ("JobState", "Restarts")] == ["PENDING", "1"]
    assert cluster.get_job(jobs["next"])["JobState"] == "PENDING"


def test_sweep_is_split_at_limits_and_completed_by_resubmission(cluster):
    # A limit on submitted jobs needs an accounting database, so a wrapper rejects the third job.
    wrapper = cluster.directory / "sbatch"
    wrapper.write_text(f"""#!/bin/sh
        if scontrol show job 2 >/dev/null 2>&1; then echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1; fi
        exec {shutil.which("sbatch")} "$@"
    """)
    wrapper.chmod(0o755)
    cluster.env |= {"PATH": f"{cluster.directory}:{cluster.env['PATH']}", "CLUSTER_SETTINGS": "cluster.sh"}
    (cluster.directory / "cluster.sh").write_text("export EXTRA_SBATCH_OPTIONS=--hold")
    cluster.write_recipe("""
        for name in a b c d e; do stage $name --array grid -- true; done
        stage table --summary -- true
    """)
    [error] = cluster.run_recipe("--slurm", status=2).stderr.splitlines()
    assert "2 of 6 stages are not submitted (e, table); run the same command again once fewer of your jobs" in error

    wrapper.unlink()
    assert cluster.submit_recipe() == {"a": "1_0", "b": "1_1", "c": "2_0", "d": "2_1", "e": "3_0", "table": "4"}
    assert cluster.get_job("2")["Dependency"].startswith("afterany:1_*")
    assert cluster.get_job("4")["Dependency"].count("afterany") == 3


@pytest.mark.parametrize("plugin", ["none", "pmi2"])
def test_pty_shell_counts_as_one_rank_until_it_starts_a_launcher(cluster, plugin):
    (cluster.directory / "count.py").write_text(
        "from lmcore.runtime.launcher import count_launched_ranks\nprint(count_launched_ranks())"
    )
    cluster.env["PYTHONPATH"] = str(ROOT)
    commands = """
        "$PYTHON" count.py >shell
        srun --overlap -n 4 "$PYTHON" count.py >step
        srun --overlap -n 2 bash -c '"$PYTHON" count.py; true' >wrapped-step
        sbatch --output=batch --wrap='"$PYTHON" count.py; true'
        exit
    """
    controller, terminal = pty.openpty()
    with os.fdopen(controller, "wb", buffering=0) as shell_input, os.fdopen(terminal, "wb") as tty:
        command = [*cluster.command_prefix, "srun", f"--mpi={plugin}", "-n", "4", "--pty", "bash", "--norc"]
        environment = cluster.env | {"HISTFILE": os.devnull, "PROMPT_COMMAND": "touch prompt"}
        with subprocess.Popen(command, cwd=cluster.directory, env=environment, stdin=tty, stdout=tty) as shell:
            cluster.wait_until((cluster.directory / "prompt").exists)
            shell_input.write(commands.replace("\n", ";").strip("; ").encode() + b"\n")
    assert shell.returncode == 0
    cluster.wait_for_empty_queue()
    counts = [(cluster.directory / name).read_text().split() for name in ("shell", "step", "wrapped-step", "batch")]
    assert counts == [["1"], ["4"] * 4, ["2"] * 2, ["1"]]
