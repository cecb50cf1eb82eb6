"""Running stages on this machine: skipping, rerunning, failures, concurrency and signals."""

import signal

import pytest

SPECIAL_CHARACTERS = """é "a" 'b' $HOME $(touch expanded) `id` %j *"""

CHAIN_RECIPE = """
    option --word WORD hello
    stage first --needs input --stdout "$OUT/first" -- bash -c 'log_event first; head -n 1 input'
    stage second --needs "$OUT/first" --stdout "$OUT/second" -- \
        bash -c 'log_event second; echo "$0"; [[ ! -e fail ]] || { echo "simulated failure" >&2; exit 7; }' "$WORD"
    stage third --needs "$OUT/second" --stdout "$OUT/third" -- bash -c 'log_event third'
    stage independent --stdout "$OUT/independent" -- bash -c 'log_event independent'
    stage summary --summary --stdout "$OUT/summary" -- bash -c 'log_event summary; echo the summary'
"""


def write_chain(harness):
    harness.write_recipe(CHAIN_RECIPE)
    (harness.directory / "input").write_text("one\n")
    return harness


@pytest.fixture
def chain(harness):
    return write_chain(harness)


@pytest.fixture
def finished_chain(chain):
    assert chain.run_recipe().stdout == "the summary\n"
    assert chain.read_event_log() == ["first", "second", "third", "independent", "summary"]
    return chain


@pytest.fixture(scope="module")
def failure(create_harness):
    """The observable results of a run in which stage `second` fails, and the harness to run it again."""
    chain = write_chain(create_harness())
    (chain.directory / "fail").touch()
    return {
        "chain": chain,
        "stderr": chain.run_recipe(status=1).stderr,
        "events": chain.read_event_log(),
        "files": [path.name for path in chain.output_directory.iterdir()],
        "status": chain.get_status(),
    }


def test_rerun_only_prints_summary_after_moving_output_directory(finished_chain):
    finished_chain.output_directory = finished_chain.output_directory.rename(finished_chain.directory / "moved")
    assert finished_chain.run_recipe("--threads", 2).stdout == "the summary\n"
    assert finished_chain.read_event_log() == []


def test_rerun_executes_only_stages_affected_by_change(finished_chain):
    finished_chain.run_recipe("--word=goodbye")
    assert finished_chain.read_event_log() == ["second", "third", "summary"]
    (finished_chain.directory / "input").write_text("one\na line that the first stage drops\n")
    finished_chain.run_recipe("--word", "goodbye")
    assert finished_chain.read_event_log() == ["first", "summary"]
    (finished_chain.output_directory / "third").unlink()
    finished_chain.run_recipe("--word", "goodbye")
    assert finished_chain.read_event_log() == ["third", "summary"]


def test_failure_aborts_recipe(failure):
    assert failure["events"] == ["first", "second"]


def test_failure_message_refers_to_log(failure):
    assert "simulated failure" in failure["stderr"]
    assert str(failure["chain"].output_directory / "logs" / "second.log") in failure["stderr"]


def test_failure_discards_partial_output(failure):
    assert "first" in failure["files"]
    assert "second" not in failure["files"]


def test_status_lists_failed_stage(failure):
    assert "second  failed" in failure["status"]


def test_rerun_resumes_at_failed_stage(failure):
    chain = failure["chain"]
    (chain.directory / "fail").unlink()
    chain.run_recipe()
    assert chain.read_event_log() == ["second", "third", "independent", "summary"]


def test_only_option_includes_dependencies(chain):
    chain.run_recipe("--only", "second")
    assert chain.read_event_log() == ["first", "second", "summary"]


def test_only_option_skips_outdated_stage_with_warning(chain):
    chain.run_recipe("--only", "second")
    chain.read_event_log()
    assert "second may be out of date" in chain.run_recipe("--only", "independent", "--word", "goodbye").stderr
    assert chain.read_event_log() == ["independent", "summary"]


def test_stage_preserves_special_characters(harness):
    harness.output_directory = harness.directory / SPECIAL_CHARACTERS
    harness.write_recipe('option --name NAME ""; stage "$NAME" --stdout "$OUT/$NAME" -- echo "$NAME"')
    harness.run_recipe("--name", SPECIAL_CHARACTERS)
    assert (harness.output_directory / SPECIAL_CHARACTERS).read_text() == f"{SPECIAL_CHARACTERS}\n"
    assert not (harness.directory / "expanded").exists()


def test_jobs_option_runs_stages_concurrently(harness):
    harness.write_recipe("""
        mkfifo pipe  # opening either end blocks until the other is open
        stage writer -- timeout 300 bash -c 'echo message >pipe'
        stage reader --stdout "$OUT/received" -- timeout 300 cat pipe
    """)
    harness.run_recipe("--jobs", 2)
    assert (harness.output_directory / "received").read_text() == "message\n"


def test_stage_receives_cpu_count(harness):
    harness.write_recipe('stage cpus --stdout "$OUT/cpus" -- printenv SLURM_CPUS_PER_TASK')
    harness.run_recipe()
    assert (harness.output_directory / "cpus").read_text() == "1\n"


def test_stage_does_not_inherit_task_counts(harness):
    task_counts = dict.fromkeys(["SLURM_NTASKS", "SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"], "4")
    harness.env |= task_counts
    harness.write_recipe('stage variables --stdout "$OUT/variables" -- printenv')
    harness.run_in_process()
    names = {line.split("=")[0] for line in (harness.output_directory / "variables").read_text().splitlines()}
    assert names & {*task_counts, "PATH"} == {"PATH"}


@pytest.fixture
def running_recipe(harness):
    """The process of a runner whose first stage blocks until the file `release` exists."""
    harness.write_recipe("""
        stage long -- bash -c 'trap "log_event saved; exit 143" TERM; touch started
                               until [[ -e release ]]; do sleep 0.1; done'
        stage next -- bash -c 'log_event next'
    """)
    with harness.start_recipe() as process:
        harness.wait_until((harness.directory / "started").exists)
        yield process
        process.terminate()


def test_second_runner_rejects_locked_stage(harness, running_recipe):
    harness.run_recipe(status=2)


def test_sigterm_stops_recipe_resumably(harness, running_recipe):
    running_recipe.send_signal(signal.SIGTERM)
    running_recipe.communicate()
    assert running_recipe.returncode == 143
    assert harness.read_event_log() == ["saved"]
    (harness.directory / "release").touch()
    harness.run_recipe()
    assert harness.read_event_log() == ["next"]
