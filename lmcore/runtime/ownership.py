"""The check that precedes any write, move or copy over an existing file: did this project write it?"""

from collections.abc import Container, Iterable
from pathlib import Path

from lmcore.errors import UserError
from lmcore.runtime.files import compute_sha256


def is_replaceable(path: Path, checksums: Container[str | None] = (), header: bytes = b"") -> bool:
    """Return whether writing to `path` loses nothing of the user's.

    A missing or empty file, an empty directory, a pipe and a device hold no data. Any other file must be recognisably
    this project's output.

    Args:
        path: The destination. A symbolic link stands for its target.
        checksums: The SHA-256 checksums that the caller recorded for its own output, or is about to write.
        header: The bytes with which the caller's output always starts, for output that has no recorded checksum.
    """
    if path.is_dir():
        return not any(path.iterdir())
    if not path.is_file() or not path.stat().st_size:
        return True
    with path.open("rb") as stream:
        return (bool(header) and stream.read(len(header)) == header) or compute_sha256(path) in checksums


def require_replaceable(path: Path, option: str, checksums: Container[str | None] = (), header: bytes = b"") -> None:
    """Raise a `UserError` that names the destination's `option` unless `is_replaceable(path, checksums, header)`."""
    if not is_replaceable(path, checksums, header):
        raise UserError(f"{path}: exists and is not this command's own output; move it, or use another {option}")


def require_output_file(path: Path, option: str, header: bytes, inputs: Iterable[Path] = ()) -> None:
    """Raise `UserError` unless a command that reads `inputs` may write a file that starts with `header` to `path`."""
    if path.is_dir() or not path.parent.is_dir():
        raise UserError(f"{option}: {path} is not a file in an existing directory")
    if path.is_file() and any(source.exists() and source.samefile(path) for source in inputs):
        raise UserError(f"{path}: is an input of this command; use another {option}")
    require_replaceable(path, option, header=header)
