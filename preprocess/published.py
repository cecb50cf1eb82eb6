"""Rebuild the parsed WikiText-2 of the published results from the raw download and the shipped annotations.

The tags, heads and labels are model-labelled. No tagger or parser runs, so the result is the same on every processor.
Each output file is checked against its published SHA-256 checksum.
"""

import itertools
import lzma
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lmcore.cli.command import CommandParser, run_command
from lmcore.data.moses import TRUECASER_FILE, Truecaser, train_truecaser
from lmcore.data.reader import Sentence, split_words
from lmcore.data.writer import build_sentence_comments, format_conllu_block
from lmcore.errors import UserError
from lmcore.runtime.files import compute_sha256, lock_directory
from lmcore.runtime.ownership import require_replaceable
from preprocess.clean import RawText

ANNOTATION_DIRECTORY = Path(__file__).with_name("wikitext-2")
RAW_FILES = {"train": "wiki.train.raw", "dev": "wiki.valid.raw", "test": "wiki.test.raw"}


def read_annotated_sentences(raw_file: Path, annotation_file: Path) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each sentence's words and their annotation cells. The annotations define the sentence boundaries.

    Raises:
        UserError: `raw_file` has more or fewer words than `annotation_file` has cells.
    """
    words = (word for _, line in RawText(raw_file).read_lines() for word in split_words(line))
    with lzma.open(annotation_file, "rt", encoding="utf-8") as lines:
        for line in lines:
            cells = line.rstrip("\n").split("\t")
            sentence = list(itertools.islice(words, len(cells)))
            if len(sentence) < len(cells):
                raise UserError(f"{raw_file}: has fewer words than the published file; download it again")
            yield sentence, cells
    if next(words, None):
        raise UserError(f"{raw_file}: has more words than the published file; download it again")


def format_annotated_sentence(sentence_id: int, words: list[str], cells: list[str]) -> str:
    """Return the CoNLL-U block of `words`, whose `cells` each hold a tag, a head offset and a label."""
    tags, offsets, labels = zip(*map(str.split, cells), strict=True)
    heads = [position + offset if offset else 0 for position, offset in enumerate(map(int, offsets), 1)]
    return format_conllu_block(
        Sentence(words), {"upos": tags, "head": heads, "deprel": labels}, build_sentence_comments(sentence_id, words)
    )


def rebuild_corpus(raw_directory: Path, output_directory: Path, annotations: Path = ANNOTATION_DIRECTORY) -> None:
    """Write the three CoNLL-U splits, the truecaser and statistics.json to `output_directory`.

    Args:
        raw_directory: The unpacked raw WikiText-2.
        output_directory: Receives the files only after all of them have their expected checksums.
        annotations: The directory of the annotation files and their SHA256SUMS.

    Raises:
        UserError: A checksum differs, or `output_directory` already holds another corpus.
    """
    expected = {name: digest for digest, name in map(str.split, (annotations / "SHA256SUMS").read_text().splitlines())}

    def read_split(split: str) -> Iterator[tuple[list[str], list[str]]]:
        return read_annotated_sentences(raw_directory / RAW_FILES[split], annotations / f"{split}.tsv.xz")

    with (
        lock_directory(output_directory),
        tempfile.TemporaryDirectory(prefix=".", dir=output_directory) as staging_name,
    ):
        for name, digest in expected.items():
            require_replaceable(output_directory / name, "--outdir", {digest})
        staging = Path(staging_name)
        train_truecaser(
            (words for words, _ in read_split("train")), staging / TRUECASER_FILE, skips_opening_marks=False
        )
        truecase = Truecaser(staging / TRUECASER_FILE, skips_opening_marks=False)
        for split in RAW_FILES:
            with (staging / f"{split}.conllu").open("w", encoding="utf-8") as stream:
                for sentence_id, (words, cells) in enumerate(read_split(split), 1):
                    stream.write(format_annotated_sentence(sentence_id, truecase(words), cells))
        (annotations / "statistics.json").copy_into(staging)
        for name, digest in expected.items():
            if (found := compute_sha256(staging / name)) != digest:
                raise UserError(f"{raw_directory}: gives {name} the SHA-256 {found}, expected {digest}")
        for name in expected:
            (staging / name).move_into(output_directory)


def main() -> None:
    """Run the command."""
    parser = CommandParser(description=__doc__)
    parser.add_argument("--raw", type=Path, required=True, metavar="DIR", help="the unpacked raw WikiText-2")
    parser.add_argument("--outdir", type=Path, required=True, metavar="DIR", help="the directory of the corpus")
    options = parser.parse_args()
    rebuild_corpus(options.raw, options.outdir)


if __name__ == "__main__":
    run_command(main)
