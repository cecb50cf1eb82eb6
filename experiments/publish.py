"""Copy the result files that a recipe's stages made, without weights, corpora, logs or the absolute path of OUT.

Per-sentence scores and samples are compressed with xz. The files of an earlier `publish` to the same directory are
replaced or removed, and no other file is.
"""

import contextlib
import hashlib
import os
from pathlib import Path

from experiments.outputs import read_manifest, write_outputs
from experiments.runner.stage import compute_checksum, list_linked_plots, read_all_records, read_stage_lists
from lmcore.cli.command import CommandParser
from lmcore.errors import UserError
from lmcore.runtime.ownership import is_replaceable, require_replaceable

MANIFEST_FILE, REPORT_MANIFEST_FILE = "publish.files.json", "report.files.json"
BINARY_SUFFIXES = (".pdf", ".png", ".xz")
COMPRESSED_SUFFIXES = (".sentences.tsv", "samples.jsonl")
RESULT_SUFFIXES = (".csv", ".json", ".jsonl", ".md", ".pdf", ".png", ".svg", ".tex", ".tsv")
EXCLUDED_NAMES = {"logs", "raw", "superseded", "vocabulary.json"}
RUN_RESULT_FILES = ("run.json", "metrics.jsonl", "progress.json")


def _is_result_file(name: str) -> bool:
    path = Path(name)
    is_excluded = any(part in EXCLUDED_NAMES or part.startswith(".") for part in path.parts)
    is_corpus_data = path.parts[0] == "corpus" and path.parts[1:] != ("statistics.json",)
    return name.endswith(RESULT_SUFFIXES) and not (path.is_absolute() or is_excluded or is_corpus_data)


def _infer_outputs(output_directory: Path, stage_name: str) -> list[str]:
    """Return the usual result files of the stage `stage_name`, for an older record, which lists none."""
    match stage_name.split("/"):
        case ["report"]:
            return ["report.md", "report.json", *list_linked_plots(output_directory / "report.md")]
        case [run_name, "train"] if (output_directory / run_name / "run.json").exists():
            return [f"{run_name}/{name}" for name in RUN_RESULT_FILES]
    outputs = {
        "corpus": ["corpus/statistics.json"],
        "grammar": ["truth.json"],
        "sweep-table": ["sweep.md", "sweep.csv"],
    }
    stem = stage_name.removesuffix("-judged")
    return outputs.get(stage_name, [f"{stem}{suffix}" for suffix in (*RESULT_SUFFIXES, ".sentences.tsv")])


def list_stage_results(output_directory: Path) -> list[str]:
    """Return the relative paths of the result files that the current stages in `output_directory` made.

    Raises:
        UserError: A stage's result has since been modified. A summary is exempt, because it can be rebuilt by hand.
    """
    stage_lists, names = read_stage_lists(output_directory), set()
    for stage_name, record in read_all_records(output_directory).items():
        if stage_lists and not any(stage_name in stage_list for stage_list in stage_lists.values()):
            continue
        outputs = record.get("outputs", dict.fromkeys(_infer_outputs(output_directory, stage_name)))
        if f"{stage_name.removesuffix('/train')}/run.json" in outputs:  # the run's other files hold words of its corpus
            outputs = {name: checksum for name, checksum in outputs.items() if Path(name).name in RUN_RESULT_FILES}
        for name, checksum in outputs.items():
            if not _is_result_file(name) or not (path := output_directory / name).is_file():
                continue
            if checksum and stage_name not in stage_lists and compute_checksum(path) != checksum:
                raise UserError(f"{path}: differs from what stage {stage_name} wrote; run the recipe again")
            names.add(name)
    return sorted(names)


def find_published_files(directory: Path) -> list[str]:
    """Return the relative paths of the unmodified files that `publish`, or a later report, wrote in `directory`."""
    if not (checksums := read_manifest(directory / MANIFEST_FILE)):
        return []
    names = {name for name in checksums if (directory / name).is_file()}
    names = {name for name in names if is_replaceable(directory / name, checksums[name])}
    if (path := directory / "report.json").is_file() and is_replaceable(path, header=b'{\n "title": '):
        names.add(path.name)
    if report_checksums := read_manifest(directory / REPORT_MANIFEST_FILE):
        names.add(REPORT_MANIFEST_FILE)
        names.update(name for name, values in report_checksums.items() if compute_checksum(directory / name) in values)
    return sorted(names)


def _read_results(source: Path, names: list[str]) -> dict[str, bytes]:
    """Return the contents of the files `names` in `source`, without the path of `source` in any text."""
    prefix, contents = os.fsencode(f"{source}/"), {name: (source / name).read_bytes() for name in names}
    return {
        name: content if name.endswith(BINARY_SUFFIXES) else content.replace(prefix, b"")
        for name, content in contents.items()
    }


def _replace_results(destination: Path, results: dict[str, bytes]) -> None:
    """Replace the published files in `destination` with `results`, or raise UserError and change nothing."""
    import lzma  # optional in Python builds, and every run_experiments.sh command imports this module

    files = {name: content for name, content in results.items() if not name.endswith(COMPRESSED_SUFFIXES)}
    files |= {f"{name}.xz": lzma.compress(results[name]) for name in results if name not in files}  # no timestamp
    old_names = find_published_files(destination)
    # The report would read an uncompressed copy instead of the new file, so that is checked and removed too.
    for name, content in (results | files).items():
        if name not in old_names:
            require_replaceable(destination / name, "--to", [hashlib.sha256(content).hexdigest()])
        for parent in filter(Path.is_file, (destination / name).parents):
            raise UserError(f"{parent}: is a file, expected a directory; move it, or use another --to")
    if not read_manifest(destination / MANIFEST_FILE):
        require_replaceable(destination / MANIFEST_FILE, "--to")
    for name in {*old_names, *results.keys() - files.keys()}:
        (destination / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with contextlib.suppress(OSError):  # the directory is not empty
                (destination / parent).rmdir()
    for name in files:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
    write_outputs(destination / MANIFEST_FILE, dict(sorted(files.items())))


def main(arguments: list[str]) -> None:
    """Run `run_experiments.sh publish` with the command-line `arguments` that follow its name."""
    parser = CommandParser(prog="run_experiments.sh publish", description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="a recipe's output directory")
    parser.add_argument("--to", type=Path, metavar="DIR", help="destination (default: experiments/results/<OUT name>)")
    options = parser.parse_args(arguments)
    source = options.out.resolve()
    destination = (options.to or Path(__file__).parent / "results" / source.name).resolve()
    if not (names := list_stage_results(source) or find_published_files(source)):
        raise UserError(f"{options.out}: no result files found, expected a recipe's output directory")
    if destination.is_relative_to(source):
        raise UserError(f"--to is {destination}, expected a directory outside {source}")
    _replace_results(destination, _read_results(source, names))
    print(f"copied {len(names)} files to {destination}")
