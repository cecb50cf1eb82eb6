"""The train, dev and test files of a treebank: their discovery, joining parts, and holding out a missing split."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from lmcore.data.formats import GLOBAL_COLUMNS, SUFFIX_FORMATS
from lmcore.data.lines import get_format_suffix
from lmcore.data.reader import read_sentences
from lmcore.errors import UserError
from lmcore.runtime.files import read_json, write_json, write_text
from lmcore.runtime.logs import logger
from lmcore.runtime.ownership import require_replaceable

SPLITS = ("train", "dev", "test")
HELD_OUT_FRACTION = 0.1
CHECKSUMS_FILE = "splits.json"

_CHECKSUMS_HEADER = b'{\n "split_checksums"'
_SPLIT_NAMES = {"train": "train", "dev": "dev", "test": "test"}
_SPLIT_SYNONYMS = {"training": "train", "testing": "test"} | dict.fromkeys(
    ("devel", "development", "val", "valid", "validation"), "dev"
)
_PART_LABEL = re.compile(r"([-_.]?(part[-_]?)?\d++|[-_.](part[-_]?)?[a-z]{1,2})+")  # as in train-a-1 and train.2


def find_parts(directory: Path) -> dict[str, list[Path]]:
    """Map each of `SPLITS` to the CoNLL-U files in `directory` that have it as a whole word in their name, in order.

    Raises:
        UserError: `directory` does not exist or has no train file, or a split's files are not parts of one file.
    """
    if not directory.is_dir():
        raise UserError(f"{directory}: no such directory")
    files = sorted(
        (path for path in directory.iterdir() if SUFFIX_FORMATS.get(get_format_suffix(path)) == "conllu"),
        key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.lower()),
    )
    files = [path for path in files if not path.name.startswith(".")]
    parts = {
        split: _match_parts(files, split, _SPLIT_NAMES) or _match_parts(files, split, _SPLIT_NAMES | _SPLIT_SYNONYMS)
        for split in SPLITS
    }
    if not parts["train"]:
        found = ", ".join(path.name for path in files) or "no CoNLL-U file"
        advice = "name one train.conllu, and a missing dev or test split is held out from it"
        raise UserError(f"{directory}: expected a CoNLL-U file with `train` in its name, found {found}; {advice}")
    return parts


def prepare_splits(directory: Path, output_directory: Path) -> dict[str, Path]:
    """Check every tree of the treebank in `directory`, and return one file for each of `SPLITS`.

    These are the treebank's own files if it has one for each split. Otherwise all three are written to
    `output_directory`: parts are joined, and a missing split is the last `HELD_OUT_FRACTION` of the train sentences.

    Raises:
        UserError: The treebank is invalid or too small, or a file of the user's would be replaced.
    """
    parts = find_parts(directory)
    blocks = {split: [block for path in paths for block in _read_blocks(path, split)] for split, paths in parts.items()}
    if all(len(paths) == 1 for paths in parts.values()):
        return {split: paths[0] for split, paths in parts.items()}
    if output_directory.resolve() == directory.resolve() or output_directory.is_file():
        raise UserError(f"{output_directory}: expected a directory other than the treebank's; use another --outdir")
    messages = [
        f"{split} joins {', '.join(path.name for path in paths)}" for split, paths in parts.items() if len(paths) > 1
    ]
    train_count = len(blocks["train"])
    held_out_count = max(1, round(train_count * HELD_OUT_FRACTION))
    for split in ("test", "dev"):
        if not parts[split]:
            if len(blocks["train"]) <= held_out_count:
                cause = f"the train sentence count is {train_count}, too few to hold out a {split} split"
                raise UserError(f"{directory}: {cause}; add {split}.conllu")
            blocks["train"], blocks[split] = blocks["train"][:-held_out_count], blocks["train"][-held_out_count:]
            messages.append(
                f"no {split} file, so {held_out_count:,} of the {train_count:,} train sentences are held out"
            )
    paths = _write_splits({split: "".join(blocks[split]) for split in SPLITS}, parts["train"][0], output_directory)
    for message in messages:
        logger.info(f"{directory}: {message}")
    return paths


def find_source_name(path: Path) -> str:
    """Return the name of the treebank file from which `prepare_splits` wrote `path`, or else the name of `path`."""
    record_path = path.with_name(CHECKSUMS_FILE)
    if path.stem in SPLITS and record_path.is_file() and record_path.read_bytes().startswith(_CHECKSUMS_HEADER):
        return str(read_json(record_path).get("source", path.name))
    return path.name


def _match_parts(files: Sequence[Path], split: str, split_names: dict[str, str]) -> list[Path]:
    """Return the `files` in whose name the last word that is a key of `split_names` maps to `split`."""
    matches = []  # the path, and the text before and after that word
    for path in files:
        stem = path.name.lower().removesuffix(".gz").removesuffix(get_format_suffix(path))
        words = [word for word in re.finditer("[a-z]+", stem) if word[0] in split_names]
        if words and split_names[words[-1][0]] == split:
            matches.append((path, stem[: words[-1].start()], stem[words[-1].end() :]))
    prefixes, labels = {prefix for _, prefix, _ in matches}, {label for _, _, label in matches}
    if len(matches) > 1 and (
        len(prefixes) > 1 or len(labels) < len(matches) or not all(map(_PART_LABEL.fullmatch, labels))
    ):
        found = f"found {', '.join(path.name for path, _, _ in matches)} for `{split}`"
        raise UserError(f"{files[0].parent}: {found}; keep one, or name parts as {split}-a, {split}-b and so on")
    return [path for path, _, _ in matches]


def _read_blocks(path: Path, split: str) -> list[str]:
    return [
        "".join(f"{line}\n" for line in sentence.lines if not GLOBAL_COLUMNS.match(line)) + "\n"
        for sentence in read_sentences(path, "required" if split == "train" else "optional")
    ]


def _write_splits(texts: dict[str, str], source: Path, output_directory: Path) -> dict[str, Path]:
    paths, record_path = (
        {split: output_directory / f"{split}.conllu" for split in texts},
        output_directory / CHECKSUMS_FILE,
    )
    require_replaceable(record_path, "--outdir", header=_CHECKSUMS_HEADER)
    recorded = read_json(record_path)["split_checksums"] if record_path.is_file() else {}
    checksums = {split: hashlib.sha256(text.encode()).hexdigest() for split, text in texts.items()}
    for split, path in paths.items():
        require_replaceable(path, "--outdir", {checksums[split], recorded.get(split)})
    output_directory.mkdir(parents=True, exist_ok=True)
    for split, path in paths.items():
        write_text(path, texts[split])
    write_json(record_path, {"split_checksums": checksums, "source": find_source_name(source)})
    return paths
