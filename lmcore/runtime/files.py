"""Atomic writes, checksums and directory locks."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from lmcore.errors import UserError

LOCK_FILE = "lock"
_DESCRIPTOR_DIRECTORIES = Path("/dev"), Path("/dev/fd")  # /dev/stdout can be a link to a regular file that is open


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once the block has succeeded and the data is synced to disk.

    A symbolic link is kept, and its target is replaced. A pipe or a device is written to directly.
    """
    if (path.exists() and not path.is_file()) or path.parent in _DESCRIPTOR_DIRECTORIES:
        # Reopening a descriptor's file would give it a second offset, and later output would overwrite this.
        name = {"stdout": "1", "stderr": "2"}.get(path.name, path.name)
        is_descriptor = path.parent in _DESCRIPTOR_DIRECTORIES and name.isdecimal()
        with os.fdopen(os.dup(int(name)), "wb") if is_descriptor else path.open("wb") as stream:
            yield stream
        return
    path = path.resolve() if path.is_symlink() else path
    # The name is fixed, so the next write overwrites a file that a killed process left.
    temporary_path = path.with_name(f".{path.name}.partial")
    try:
        with temporary_path.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # an ENOSPC error carries no file name
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with atomic_write(path) as stream:
        stream.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    """Write `value` to `path` atomically, as indented JSON."""
    write_text(path, json.dumps(value, indent=1) + "\n")


def read_json(path: Path) -> Any:
    """Parse the JSON file at `path`; raise `UserError` if it is unreadable or invalid."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(f"{path}: corrupt: {error}") from None


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file; raise `UserError` if `path` is not a regular file."""
    if not path.is_file():
        raise UserError(f"{path}: {'not a regular file' if path.exists() else 'No such file or directory'}")
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold an exclusive lock on it. The kernel releases the lock if the process dies.

    Raises:
        UserError: The directory is not writable, its file system has no locks, or another process holds the lock.
    """
    try:
        directory.mkdir(parents=True, exist_ok=True)
        stream = (directory / LOCK_FILE).open("ab")
    except OSError as error:
        raise UserError(f"{directory}: not writable: {error.strerror}") from None
    with stream:
        try:
            os.lockf(stream.fileno(), os.F_TLOCK, 0)
        except BlockingIOError, PermissionError:
            raise UserError(f"{directory}: in use by another process") from None
        except OSError as error:
            cause = f"its file system does not support locks ({error.strerror})"
            raise UserError(f"{directory}: {cause}; use another one, or on Lustre the mount option flock") from None
        yield


def is_locked(directory: Path) -> bool:
    """Return whether another process holds the lock on `directory`.

    The holder must not call this: closing any descriptor of the lock file releases its lock.
    """
    if not (directory / LOCK_FILE).exists():
        return False
    with (directory / LOCK_FILE).open("rb") as stream:
        try:
            os.lockf(stream.fileno(), os.F_TEST, 0)
        except BlockingIOError, PermissionError:
            return True
        except OSError:  # on a file system without locks, lock_directory has refused every process
            return False
    return False
