"""Writing a command's set of generated files without replacing any file of the user's."""

import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

from lmcore.runtime.files import atomic_write, read_json, write_json
from lmcore.runtime.ownership import is_replaceable, require_replaceable

_MANIFEST_HEADER = b'{\n "generated_files": {'


def read_manifest(path: Path) -> dict[str, list[str]]:
    """Return the checksums in the manifest at `path`, if any, by file name relative to its directory."""
    if not (path.is_file() and path.read_bytes().startswith(_MANIFEST_HEADER)):
        return {}
    checksums, directory = read_json(path)["generated_files"], path.parent.resolve()
    return {
        name: checksums[name] for name in checksums if (directory / name).parent.resolve().is_relative_to(directory)
    }


def write_outputs(manifest_path: Path, files: Mapping[str, bytes], unrecorded_names: Collection[str] = ()) -> None:
    """Write `files`, record their checksums, and delete the unmodified files that only an earlier call wrote.

    Args:
        manifest_path: The record of the checksums.
        files: Contents by file name, relative to the directory of `manifest_path`.
        unrecorded_names: Files that the caller recognises as its output from a version that wrote no manifest.

    Raises:
        UserError: A destination was not written by this command, or was edited since. Nothing has been written.
    """
    directory = manifest_path.parent
    require_replaceable(manifest_path, "OUT", header=_MANIFEST_HEADER)
    recorded = read_manifest(manifest_path)
    if not manifest_path.exists():
        recorded = {name: [_compute_checksum((directory / name).read_bytes())] for name in unrecorded_names}
    current = {name: [_compute_checksum(content)] for name, content in files.items()}
    accepted = {name: recorded.get(name, []) + current.get(name, []) for name in recorded | current}
    for name in files:
        if not (parent := (directory / name).parent).is_dir():
            require_replaceable(parent, "OUT")
        require_replaceable(directory / name, "OUT", accepted[name])
    write_json(manifest_path, {"generated_files": accepted})  # an interrupted call leaves files of both versions
    for name, checksums in accepted.items():
        path = directory / name
        if name in files:
            path.parent.mkdir(exist_ok=True)
            with atomic_write(path) as stream:
                stream.write(files[name])
        elif path.is_file() and is_replaceable(path, checksums):
            path.unlink()
    write_json(manifest_path, {"generated_files": current})


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
