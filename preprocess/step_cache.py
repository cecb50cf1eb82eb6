"""Skip a step when neither its inputs nor its outputs have changed since it last finished."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lmcore.errors import UserError
from lmcore.runtime.files import compute_sha256, read_json, write_json
from lmcore.runtime.logs import logger
from lmcore.runtime.ownership import is_replaceable, require_replaceable


def archive_path(path: Path, reason: str) -> None:
    """Rename `path` to the first unused name among `NAME.old1`, `NAME.old2` and so on, and log the `reason`."""
    candidates = (path.with_name(f"{path.name}.old{number}") for number in itertools.count(1))
    archive = path.rename(next(candidate for candidate in candidates if not candidate.exists(follow_symlinks=False)))
    logger.info(f"moved {path} to {archive}, because {reason}")


class StepCache:
    """The input checksums, output checksums and result of each step that has started, stored as JSON in `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._records: dict[str, Any] = {} if is_replaceable(path) else read_json(path)
        if not isinstance(self._records, dict) or not all(
            isinstance(record, dict) and record.keys() == {"inputs", "outputs", "result"}
            for record in self._records.values()
        ):
            raise UserError(f"{path}: is not preprocess's record of its steps; move it, or use another --outdir")

    def check_output(self, name: str, path: Path) -> None:
        """Raise `UserError` if `path`, the output of step `name`, has data although that step has never started."""
        if name not in self._records:
            require_replaceable(path, "--outdir")

    def run_step(
        self,
        name: str,
        inputs: Sequence[Path | str],
        outputs: list[Path],
        action: Callable[[], Any],
        resumes: bool = False,
    ) -> Any:
        """Call `action`, unless the record of step `name` matches the current inputs and outputs.

        Args:
            name: The step's key in the cache file.
            inputs: Files, which are compared by checksum, and settings as strings.
            outputs: The files that `action` writes. One that differs from its record is archived first.
            action: Performs the step, and returns a JSON-serialisable result.
            resumes: Whether `action` continues from its existing outputs, which are then never archived.

        Returns:
            The new or cached result of `action`.
        """
        input_keys = [compute_sha256(item) if isinstance(item, Path) else item for item in inputs]
        record = self._records.get(name, {"inputs": None, "outputs": []})
        if record["inputs"] == input_keys and record["outputs"] == _compute_checksums(outputs):
            logger.info(f"{name}: already done")
            return record["result"]
        for path in [] if resumes else outputs:
            if not is_replaceable(path, record["outputs"]):
                archive_path(path, "it changed after preprocess wrote it")
        logger.info(f"{name} ...")
        self._write_record(name, None, record["outputs"], None)  # claims the outputs, in case the step is interrupted
        result = action()
        self._write_record(name, input_keys, _compute_checksums(outputs), result)
        return result

    def _write_record(self, name: str, inputs: list[str] | None, outputs: list[str | None], result: Any) -> None:
        self._records[name] = {"inputs": inputs, "outputs": outputs, "result": result}
        write_json(self._path, self._records)


def _compute_checksums(paths: Sequence[Path]) -> list[str | None]:
    return [compute_sha256(path) if path.exists() else None for path in paths]
