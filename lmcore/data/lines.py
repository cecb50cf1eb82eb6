"""The numbered lines of a UTF-8 file, a gzipped one or stdin."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from lmcore.errors import UserError

STDIN = Path("-")
BYTE_ORDER_MARK = "\ufeff"

type NumberedLines = Iterable[tuple[int, str]]

# NUL, which is valid UTF-8 but occurs in UTF-16 and binary files, and the bytes that "surrogateescape" did not decode.
_INVALID_BYTE = re.compile("[\0\udc80-\udcff]")
_GZIP_SIGNATURE = "\x1f\udc8b"


def read_verbatim_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (one-based line number, line with its terminator and any byte-order mark). `-` is stdin.

    Raises:
        UserError: The file is unreadable or is not UTF-8 text.
    """
    try:
        with io.TextIOWrapper(_open_binary(path), "utf-8", "surrogateescape", newline="") as stream:
            for number, line in enumerate(stream, 1):
                if match := _INVALID_BYTE.search(line):
                    if line.startswith(_GZIP_SIGNATURE):
                        raise UserError(f"{path}:{number}: found gzip data; decompress it, or name the file .gz")
                    byte = ord(match[0]) & 0xFF
                    found = f"byte 0x{byte:02X}" if byte else "a NUL byte, as in UTF-16"
                    raise UserError(f"{path}:{number}: not UTF-8 text (found {found}); convert it to UTF-8")
                yield number, line
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def strip_lines(lines: NumberedLines) -> Iterator[tuple[int, str]]:
    """Remove each line's terminator and byte-order mark, which concatenated files can have on any line."""
    return ((number, line.rstrip("\r\n").removeprefix(BYTE_ORDER_MARK)) for number, line in lines)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines of `read_verbatim_lines(path)` without terminators and byte-order marks."""
    return strip_lines(read_verbatim_lines(path))


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path` that precedes any .gz, such as ".conllu"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open_binary(path: Path) -> BinaryIO | gzip.GzipFile:
    if path == STDIN:
        return sys.stdin.buffer
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
