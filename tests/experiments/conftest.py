import contextlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import pytest

from experiments import grammar
from experiments.__main__ import run_recipe
from lmcore.runtime.signals import STOP_SIGNALS
from tests.helpers import ROOT

TIMEOUT_SECONDS = 600  # only prevents a defect from blocking the suite


class RecipeHarness:
    """Runs run_experiments.sh in its own working directory."""

    def __init__(self, directory):
        self.directory = directory
        self.output_directory = directory / "out"
        self.command_prefix = []
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "SBATCH_"))}
        self.env["PYTHON"] = sys.executable

    def start_process(self, *command):
        pipe = subprocess.PIPE
        command = [*self.command_prefix, *map(str, command)]
        return subprocess.Popen(command, cwd=self.directory, env=self.env, stdout=pipe, stderr=pipe, text=True)

    def run_command(self, *command, status=0):
        process = self.start_process(*command)
        stdout, stderr = process.communicate()
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(command, status, stdout, stderr)

    def run_script(self, *arguments, status=0):
        return self.run_command(ROOT / "run_experiments.sh", *arguments, status=status)

    def start_recipe(self):
        return self.start_process(ROOT / "run_experiments.sh", "recipe.sh", "--out", self.output_directory)

    def run_recipe(self, *arguments, status=0):
        return self.run_script("recipe.sh", "--out", self.output_directory, *arguments, status=status)

    def run_in_process(self, *arguments, recipe="recipe.sh", status=0):
        """Call the runner in this process, which is faster than `run_recipe`. A usage error raises UserError."""
        arguments = [recipe, "--out", str(self.output_directory), *map(str, arguments)]
        handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        try:
            with (
                mock.patch.dict(os.environ, self.env | {"PYTHONPATH": str(ROOT)}, clear=True),
                contextlib.chdir(self.directory),
                contextlib.redirect_stdout(io.StringIO()) as stdout,
                contextlib.redirect_stderr(io.StringIO()) as stderr,
            ):
                assert run_recipe(arguments) == status, stderr.getvalue()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())

    def plan_commands(self, *arguments, recipe="recipe.sh"):
        """Return the command line of each pending stage, by name."""
        stdout = self.run_in_process(*arguments, "--dry-run", recipe=recipe).stdout
        return dict(line.split(": ", 1) for line in stdout.splitlines())

    def write_file(self, name, text):
        """Write a file in the output directory, as its user would, and return its path."""
        path = self.output_directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def remove_checksums(self):
        """Reduce the stage records and runs to those of earlier versions, which have no checksums or stage lists."""
        (self.output_directory / ".stages/.stages.json").unlink()
        for path in [*self.output_directory.glob(".stages/**/record.json"), *self.output_directory.glob("*/run.json")]:
            record = json.loads(path.read_text())
            record = {key: value for key, value in record.items() if key not in ("outputs", "checksums")}
            path.write_text(json.dumps(record, indent=1))

    def write_recipe(self, text):
        """Write the recipe. In a stage's `bash -c`, `log_event NAME` appends NAME to the event log."""
        (self.directory / "recipe.sh").write_text(text)
        self.env["BASH_FUNC_log_event%%"] = '() { echo "$1" >>events; }'

    def read_event_log(self):
        """Return the events that stages have logged since the last call."""
        path = self.directory / "events"
        events = path.read_text().split() if path.exists() else []
        path.unlink(missing_ok=True)
        return events

    def read_json(self, name):
        return json.loads((self.output_directory / name).read_text())

    def get_status(self):
        return self.run_script("status", self.output_directory).stdout

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.get_status()
            time.sleep(0.2)


class ClusterHarness(RecipeHarness):
    """A RecipeHarness on the login node of a private SLURM cluster."""

    def submit_recipe(self, *arguments):
        """Submit the recipe, and return the job ids by stage name."""
        rows = [line.split("\t") for line in self.run_recipe("--slurm", *arguments).stdout.splitlines()]
        return {name: job_id for job_id, name, *_ in rows}

    def get_job(self, job_id):
        fields = self.run_command("scontrol", "--oneliner", "show", "job", job_id).stdout.split()
        return dict(field.split("=", 1) for field in fields if "=" in field)

    def wait_for_empty_queue(self):
        self.wait_until(lambda: not self.run_command("squeue", "--noheader").stdout)


@pytest.fixture
def harness(tmp_path):
    return RecipeHarness(tmp_path)


@pytest.fixture(scope="module")
def create_harness(tmp_path_factory):
    """A factory of harnesses, for set-up that several tests share."""
    return lambda: RecipeHarness(tmp_path_factory.mktemp("recipe"))


@pytest.fixture
def cluster(tmp_path):
    """A harness for a real SLURM cluster, isolated from other tests and programs by namespaces."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    for program in ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter"):
        if not shutil.which(program, path=path):
            pytest.skip(f"the SLURM tests need {program}: apt install slurmctld slurmd slurm-client munge iproute2")
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode:
        pytest.skip("the SLURM tests need root, to start a private cluster in its own namespaces")
    script, pipe = Path(__file__).with_name("start_slurm.sh"), subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as directory,  # tmp_path may exceed the length limit of a socket path
        subprocess.Popen([*unshare, "bash", script, directory], stdin=pipe, stdout=pipe) as slurm,
    ):
        assert slurm.stdout.readline() == b"ready\n"
        harness = ClusterHarness(tmp_path)
        harness.command_prefix = ["nsenter", f"--net=/proc/{slurm.pid}/ns/net"]
        harness.env["SLURM_CONF"] = f"{directory}/slurm.conf"
        yield harness


@pytest.fixture(scope="session")
def treebank_directory(tmp_path_factory):
    """A small treebank of the demo's grammar."""
    directory = tmp_path_factory.mktemp("grammar")
    grammar.write_dataset(directory, 800, seed=1)
    return directory / "raw" / "treebank"


@pytest.fixture(scope="session")
def recipe_header(treebank_directory):
    """Recipe lines that select the small treebank, and put the options of a small model in $tiny."""
    return f"""
        TRAIN="{treebank_directory}/demo-train.conllu" DEV="{treebank_directory}/demo-dev.conllu" TEST=
        tiny=(--wemb 8 --hidden-gen 8 --layers 1 --epochs 1)
    """
