"""The reader of minimal pairs: JSON Lines as in BLiMP, a JSON array, CSV or TSV."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lmcore.data.formats import SUFFIX_FORMATS, open_input
from lmcore.data.lines import get_format_suffix
from lmcore.data.reader import check_raw_sentence_length
from lmcore.data.records import read_records
from lmcore.errors import UserError

GOOD_KEY, BAD_KEY = "sentence_good", "sentence_bad"
# BLiMP's files have 13 values of linguistics_term, and its paper has 12 phenomena.
_PHENOMENON_ALIASES = {"s-selection": "argument_structure"}
_SCORE_NAMES = {"pair_id", "good_log_prob", "bad_log_prob"}  # columns that identify the output of --pair-scores


@dataclass(frozen=True)
class Pair:
    """A minimal pair.

    Attributes:
        good: The acceptable sentence, untokenised.
        bad: The unacceptable sentence, untokenised.
        phenomenon: The name of a group of paradigms.
        paradigm: The name of a group of similar pairs.
        item: The pair's own identifier, if it has one.
        location: The file and line that it was read from, if any.
    """

    good: str
    bad: str
    phenomenon: str = "all"
    paradigm: str = "all"
    item: str = ""
    location: str = ""


def find_pair_files(paths: Sequence[Path | str], good_key: str = GOOD_KEY) -> list[Path]:
    """Replace each directory in `paths` with its .jsonl files, and its other tables and JSON that have `good_key`.

    A table or JSON file that has the name of a .jsonl file is taken for a copy of it, and is skipped. So are
    the output of --pair-scores, and a file that `paths` has already named.
    """
    files = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        children = sorted(child for child in path.iterdir() if child.is_file() and not child.name.startswith("."))
        selected = [child for child in children if get_format_suffix(child) == ".jsonl"]
        stems = set(map(_remove_suffixes, selected))
        selected += [child for child in children if _remove_suffixes(child) not in stems and _has_key(child, good_key)]
        if not selected:
            cause = f"has no pairs; expected .jsonl files, or .json, .csv or .tsv files with {good_key!r}"
            raise UserError(f"{path}: {cause}; name other keys with --good-key and --bad-key")
        files += selected
    return list({file.resolve(): file for file in files}.values())


def read_pairs(
    paths: Sequence[Path | str], good_key: str = GOOD_KEY, bad_key: str = BAD_KEY, format_name: str | None = None
) -> list[Pair]:
    """Read minimal pairs. The paradigm is the `UID`, else the file's name; the phenomenon is the `linguistics_term`.

    Args:
        paths: Files, or directories as in `find_pair_files`; `-` is stdin.
        good_key: The key or column of the acceptable sentence.
        bad_key: That of the unacceptable sentence.
        format_name: "json", "csv" or "tsv"; None detects each file's format.

    Raises:
        UserError: A file is malformed or has no pairs, or a sentence is missing or too long.
    """
    if good_key == bad_key:
        raise UserError(f"--good-key and --bad-key are both {good_key!r}; expected two different keys")
    files = find_pair_files(paths, good_key)
    stem_counts = Counter(_remove_suffixes(file).name for file in files)
    pairs = []
    for file in files:
        stem = _remove_suffixes(file).name
        file_pairs = list(
            _read_file(file, stem if stem_counts[stem] == 1 else str(file), good_key, bad_key, format_name)
        )
        if not file_pairs:
            raise UserError(f"{file}: has no pairs; expected rows or JSON objects with {good_key} and {bad_key}")
        pairs += file_pairs
    return pairs


def _remove_suffixes(path: Path) -> Path:
    """Remove .gz and the format's suffix, so that exp.1.jsonl.gz becomes exp.1."""
    path = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return path.with_suffix("") if path.suffix.lower() in (*SUFFIX_FORMATS, ".txt") else path


def _has_key(path: Path, key: str) -> bool:
    """Return whether `path` is named as a table or JSON, and has the name `key` but not `_SCORE_NAMES`."""
    if SUFFIX_FORMATS.get(get_format_suffix(path)) in (None, "conllu"):
        return False
    try:
        name_sets = (set(map(str.strip, record.names)) for record in read_records(open_input(path, None, True)))
        return any(key in names and not names >= _SCORE_NAMES for names in name_sets)
    except UserError:  # a malformed file of pairs must be reported, not skipped
        return key.encode() in path.read_bytes().replace(b"\0", b"")


def _read_file(
    path: Path, default_paradigm: str, good_key: str, bad_key: str, format_name: str | None
) -> Iterator[Pair]:
    source = open_input(path, format_name, expects_columns=True)
    if source.format not in ("json", "csv", "tsv"):
        raise UserError(f"{path}:1: the format is {source.format}; expected JSON, CSV or TSV of pairs")
    keys = [(good_key, "--good-key"), (bad_key, "--bad-key")]
    for record in read_records(source, keys):
        good, bad = (record.get_text(key, option) for key, option in keys)
        for key, text in ((good_key, good), (bad_key, bad)):
            if not text.strip():
                raise UserError(f"{record.location}: {key} is empty; expected a sentence")
            check_raw_sentence_length(text, record.location)
        paradigm = record.get_label("UID") or default_paradigm
        term = record.get_label("linguistics_term")
        item = record.get_label("pairID") or record.get_label("item")
        yield Pair(good, bad, _PHENOMENON_ALIASES.get(term, term) or paradigm, paradigm, item, record.location)
