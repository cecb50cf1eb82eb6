"""CoNLL-U, CSV and TSV output."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from conllu.parser import DEFAULT_FIELDS

from lmcore.data.formats import GLOBAL_COLUMNS
from lmcore.data.reader import COLUMN_COUNT, EMPTY_SENTENCE_ROW, Sentence, normalise_unicode

# Matches cells that a spreadsheet would evaluate as a formula. It does not match words such as `=`, `-5` and `-LRB-`.
_FORMULA = re.compile(r"=.|[-+@].*[(|!+*/^&=]|[-+@]\d+-\d")
_UPOS_TAGS = {"ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN", "PUNCT"}
_UPOS_TAGS |= {"SCONJ", "SYM", "VERB", "X"}
_REPLACED_TREE_COMMENT = re.compile(r"# (too_long = yes|rank = \d+|log_prob = [-\d.]+)")


def format_parse(
    sentence: Sentence, sentence_id: int | str, heads: Sequence[int] | None, comments: Sequence[str] = ()
) -> str:
    """Format `sentence` and an unlabelled tree as a CoNLL-U block that is valid at level 2 of UD's validator.

    Args:
        sentence: If it was read from CoNLL-U, its comments, multiword ranges and other columns are preserved, except
            for DEPS and empty nodes, which belong to the replaced tree. A UPOS that is not a UD tag becomes `X`, and
            moves to an empty XPOS. A sentence without words is written as `EMPTY_SENTENCE_ROW`.
        sentence_id: The `sent_id`, unless `sentence` has one.
        heads: The head of each word. None, for a sentence that was not parsed, attaches every word to the first.
        comments: Further comments, without the leading "# ", such as "too_long = yes".
    """
    word_count = len(sentence.words)
    columns = build_tree_columns(heads or [min(index, 1) for index in range(word_count)])
    block = format_conllu_block(sentence, columns | {"deps": "_" * word_count}) if word_count else EMPTY_SENTENCE_ROW
    header, rows = [], []
    for line in normalise_unicode(block).rstrip("\n").split("\n"):
        if line.startswith("#"):
            if not _REPLACED_TREE_COMMENT.fullmatch(line) and not GLOBAL_COLUMNS.match(line):
                header.append(line)
            continue
        row = dict(zip(DEFAULT_FIELDS, (cell or "_" for cell in line.split("\t")), strict=True))
        if row["id"].isdecimal() and row["upos"] not in _UPOS_TAGS:
            row |= {"upos": "X", "xpos": row["upos"] if row["xpos"] == "_" else row["xpos"]}
        if "." not in row["id"]:
            rows.append(row)
    for key, value in (("sent_id", sentence_id), ("text", _build_surface_text(rows))):
        if not any(re.match(rf"#\s*{key}\s*=", line) for line in header):
            header.append(f"# {key} = {value}")
    header += [f"# {comment}" for comment in comments if f"# {comment}" not in header]
    return "\n".join([*header, *("\t".join(row.values()) for row in rows)]) + "\n\n"


def _build_surface_text(rows: Iterable[Mapping[str, str]]) -> str:
    """Join the forms of `rows` as UD's `text` comment does, by their multiword tokens and `SpaceAfter=No`."""
    text, last_id = "", 0
    for row in rows:
        if (end_id := int(row["id"].rpartition("-")[2])) > last_id:
            text += row["form"] + ("" if "SpaceAfter=No" in row["misc"].split("|") else " ")
            last_id = end_id
    return text.strip()


def format_conllu_block(
    sentence: Sentence, columns: Mapping[str, Sequence[object]], comments: Sequence[str] = ()
) -> str:
    """Format `sentence` as a CoNLL-U block, ending in a blank line.

    Args:
        sentence: If it was read from CoNLL-U, its comments, multiword ranges and other columns are preserved.
        columns: Replacement values, one per word, by lower-case column name.
        comments: Comment lines to prepend, without the leading "# ".
    """
    lines, word_lines = list(sentence.lines), sentence.word_lines
    if not lines:
        lines = [f"{word_id}\t{word}" + "\t_" * (COLUMN_COUNT - 2) for word_id, word in enumerate(sentence.words, 1)]
        word_lines = list(range(len(lines)))
    replacements = [(DEFAULT_FIELDS.index(name), values) for name, values in columns.items()]
    for word_index, line_index in enumerate(word_lines):
        cells = lines[line_index].split("\t")
        for column_index, values in replacements:
            cells[column_index] = str(values[word_index])
        lines[line_index] = "\t".join(cells)
    return "\n".join([*(f"# {comment}" for comment in comments), *lines]) + "\n\n"


def build_sentence_comments(sentence_id: int, words: Sequence[str]) -> list[str]:
    """Build the `sent_id` and `text` comments that Universal Dependencies requires of every sentence."""
    return [f"sent_id = {sentence_id}", f"text = {' '.join(words)}"]


def build_tree_columns(heads: Sequence[int]) -> dict[str, Sequence[object]]:
    """Build the HEAD and DEPREL columns of an unlabelled tree. Each relation is `root` or the unspecified `dep`."""
    return {"head": heads, "deprel": ["dep" if head else "root" for head in heads]}


def write_delimited(stream: TextIO, rows: Iterable[Sequence[object]], delimiter: str = ",") -> None:
    """Write `rows` with the quoting that pandas, R and spreadsheets expect, escaping formulas with a leading `'`."""
    csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
