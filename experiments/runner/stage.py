"""A stage (one command with its input and output files), and the record of its last execution."""

import contextlib
import functools
import hashlib
import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from experiments.outputs import read_manifest
from lmcore.errors import UserError
from lmcore.runtime.files import compute_sha256, read_json, write_json

RECORDS_DIRECTORY = ".stages"
STAGE_LISTS_FILE = f"{RECORDS_DIRECTORY}/.stages.json"
RECORD_HEADER = b'{\n "state": '
CHECKPOINT_FILE = "checkpoint.npz"  # the only output that may be deleted without its stage running again

type Outputs = Mapping[Path, str | None]  # each output's SHA-256, or None if its content is unknown


@dataclass
class Stage:
    """The options of `stage` in a recipe (docs/recipes.md).

    Queued jobs read these fields from JSON, so their names are fixed and their types must be serialisable.

    Attributes:
        out: The recipe's output directory.
        after: The names of the stages that must end before this one starts.
        may_make: Outputs that the command does not always write.
        shares_run_folder: Whether `run_folder` may hold the user's files, so that only outputs are moved out of it.
        marker: A file and its first characters, which show that the command has been run outside the recipe.
    """

    name: str
    out: str
    command: list[str]
    needs: list[str]
    makes: list[str]
    stdout: str | None
    run_folder: str | None
    resumes: bool
    summary: bool
    array: str | None
    cpus: int
    ranks: int
    memory: int
    time: str
    after: list[str]
    may_make: list[str] = field(default_factory=list)
    shares_run_folder: bool = False
    marker: list[str] | None = None

    @property
    def run_name(self) -> str:
        """The run that this stage belongs to: `tlm-mlp` for `tlm-mlp/train`."""
        return self.name.split("/")[0]

    @property
    def record_directory(self) -> Path:
        """The directory of this stage's record.json, job.json and lock file."""
        return Path(self.out, RECORDS_DIRECTORY, self.name)

    @property
    def log_file(self) -> Path:
        """The file that receives the command's stderr, and its stdout unless `stdout` is set."""
        return get_log_file(Path(self.out), self.name)

    def compute_key(self) -> str:
        """Return a digest of the command and its inputs' contents. File locations, CPUs and memory are excluded."""
        checksums = {path: compute_checksum(Path(path)) for path in self.needs}
        command = [checksums.get(argument, argument.replace(self.out, "$OUT")) for argument in self.command]
        return hashlib.sha256(json.dumps([command, list(checksums.values())]).encode()).hexdigest()

    def list_outputs(self) -> list[Path]:
        """Return the declared output files and directories, and those that its run.json or manifest lists."""
        paths = [Path(path) for path in (*self.makes, *self.may_make)]
        if self.run_folder and (description := Path(self.run_folder, "run.json")) in paths:
            with contextlib.suppress(UserError, LookupError, TypeError):  # run.json is missing, older or corrupt
                paths += [description.with_name(name) for name in read_json(description)["checksums"]]
        return [*paths, *self.read_manifest()]

    def read_manifest(self) -> dict[Path, list[str]]:
        """Return the checksums that the command itself recorded, if `marker` is a manifest of generated files."""
        if not self.marker:
            return {}
        path = Path(self.marker[0])
        return {path.parent / name: checksums for name, checksums in read_manifest(path).items()}

    def read_record(self) -> dict[str, Any]:
        """Return this stage's record, or {} if it never started."""
        return read_record(Path(self.out), self.name)

    def read_outputs(self) -> Outputs:
        """Return the recorded outputs. For an older record, which lists none, these are the existing declared files."""
        if (record := self.read_record()) and "outputs" not in record:
            # Of the optional outputs, earlier versions wrote only a run's files and the plots that report.md shows.
            plots = list_linked_plots(Path(self.out, "report.md"))
            optional = [path for path in self.may_make if self.resumes or Path(path).name in plots]
            return {
                file: None for path in (*self.makes, *optional) for file in list_files(Path(path)) if file.is_file()
            }
        return {Path(self.out, name): checksum for name, checksum in record.get("outputs", {}).items()}

    def has_intact_outputs(self) -> bool:
        """Return whether every output exists with its recorded checksum, or is not empty if none was recorded."""
        return all(Path(path).exists() for path in self.makes) and all(
            compute_checksum(path) == checksum if checksum else path.is_file() and path.stat().st_size > 0
            for path, checksum in self.read_outputs().items()
            if path.name != CHECKPOINT_FILE
        )

    def is_done(self) -> bool:
        """Return whether the stage succeeded with its current key, and its outputs are intact."""
        record = self.read_record()
        return record.get("state") == "done" and record["key"] == self.compute_key() and self.has_intact_outputs()

    def write_record(self, state: str, key: str, changed: bool, outputs: Outputs | None = None) -> None:
        """Write record.json. `changed` means that the outputs may be damaged, or have been made with another `key`."""
        checksums = {str(path).removeprefix(f"{self.out}/"): checksum for path, checksum in (outputs or {}).items()}
        record = {"state": state, "key": key, "changed": changed, "time": time.time(), "outputs": checksums}
        write_json(self.record_directory / "record.json", record)


def get_log_file(output_directory: Path, name: str) -> Path:
    """Return the path of the log of the stage or job array `name`."""
    return output_directory / "logs" / f"{name}.log"


def read_record(output_directory: Path, name: str) -> dict[str, Any]:
    """Return the record of stage `name`, or {} if it never started. `state` is running, stopped, failed or done."""
    path = output_directory / RECORDS_DIRECTORY / name / "record.json"
    return read_json(path) if path.exists() else {}


def read_all_records(output_directory: Path) -> dict[str, dict[str, Any]]:
    """Return the record of every stage that has started in `output_directory`, by name."""
    root = output_directory / RECORDS_DIRECTORY
    paths = [path for path in sorted(root.rglob("record.json")) if path.read_bytes().startswith(RECORD_HEADER)]
    return {str(path.parent.relative_to(root)): read_json(path) for path in paths}


def read_all_outputs(output_directory: Path) -> dict[Path, set[str | None]]:
    """Return the checksums that the stages in `output_directory` have recorded for each of their outputs."""
    outputs: dict[Path, set[str | None]] = {}
    for record in read_all_records(output_directory).values():
        for name, checksum in record.get("outputs", {}).items():
            outputs.setdefault(output_directory / name, set()).add(checksum)
    return outputs


def read_stage_lists(output_directory: Path) -> dict[str, list[str]]:
    """Return the stage names of the latest recipe under "", and of the latest with each summary under its name."""
    path = output_directory / STAGE_LISTS_FILE
    return read_json(path)["stages"] if path.exists() else {}


def write_stage_lists(stages: list[Stage]) -> None:
    """Record that `stages` are the current recipe, so that `publish` can omit the runs of an earlier one."""
    output_directory, summaries = Path(stages[0].out), [stage.name for stage in stages if stage.summary]
    lists = read_stage_lists(output_directory) | {key: [stage.name for stage in stages] for key in ["", *summaries]}
    (output_directory / RECORDS_DIRECTORY).mkdir(parents=True, exist_ok=True)
    write_json(output_directory / STAGE_LISTS_FILE, {"stages": lists})


def list_files(path: Path, pattern: str = "[!.]*") -> list[Path]:
    """Return the files under the directory `path` whose names match `pattern`, or else `path` itself."""
    if not path.is_dir():
        return [path]
    return [file for child in sorted(path.glob(pattern)) for file in list_files(child, pattern)]


def list_linked_plots(report: Path) -> list[str]:
    """Return the file names of the plots that the Markdown file `report` shows, or [] if it does not exist."""
    text = report.read_text(encoding="utf-8", errors="replace") if report.is_file() else ""
    return re.findall(r"^!\[.*\]\(([\w-]+\.png)\)$", text, re.MULTILINE)


def find_pending_stages(stages: list[Stage]) -> list[Stage]:
    """Return the stages that are not done, and all stages that depend on them, in their original order."""
    pending: dict[str, Stage] = {}
    for stage in stages:
        if any(name in pending for name in stage.after) or not stage.is_done():
            pending[stage.name] = stage
    return list(pending.values())


def compute_checksum(path: Path) -> str:
    """Return a file's SHA-256, the names and checksums of a directory's non-hidden entries, or "missing"."""
    if path.is_dir():
        return " ".join(f"{child.name}:{compute_checksum(child)}" for child in sorted(path.glob("[!.]*")))
    if not path.exists():
        return "missing"
    metadata = path.stat()
    return _compute_file_checksum(path, (metadata.st_ino, metadata.st_size, metadata.st_ctime_ns))


@functools.cache
def _compute_file_checksum(path: Path, version: tuple[int, ...]) -> str:
    """Return the SHA-256 of `path`, cached by `version` because every run of a sweep reads the same corpus."""
    return compute_sha256(path)
