"""Read raw text, remove WikiText's markup, and check that the text has spaces between its tokens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import regex

from lmcore.data.formats import AUTOMATIC, InputFormat
from lmcore.data.reader import read_text_lines, split_words
from lmcore.data.text_sentences import CLOSING_CLASS, TERMINAL_CLASS
from lmcore.data.text_tokeniser import replace_glued_unknown
from lmcore.errors import UserError

MAX_MEAN_WORD_LENGTH = 6  # in letters, for the scripts that are written without spaces

_ESCAPED_PUNCTUATION = re.compile(r" @([-,.])@ ")
_HEADING = re.compile(r" *((?:= )+)([^= ].*?) \1 *")
_MARK = rf"[{TERMINAL_CLASS},;،、，]"
_SEPARATE_MARK = regex.compile(rf"(?<!\S){_MARK}+(?!\S)")
# A word with a mark attached. A period counts only at the end of a line: elsewhere it may belong to an abbreviation.
_ATTACHED_MARK = regex.compile(
    rf"(?<!\S)[^\s.&]*[\p{{L}}\p{{M}}][{CLOSING_CLASS}]*"
    rf"(?:(?!\.){_MARK}+[{CLOSING_CLASS}]*(?!\S)|\.+[{CLOSING_CLASS}]*\s*$)"
)
_UNSPACED_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}][\p{L}\p{M}]*")


def clean_line(line: str, is_wikitext: bool = False) -> str:
    """Convert `guest @-@ starring` to `guest-starring`, and `= = Filmography = =` to `Filmography`.

    With `is_wikitext`, every `=` at either end of `line` is markup.
    """
    line = _ESCAPED_PUNCTUATION.sub(r"\1", f" {line} ".replace("\t", " "))
    if heading := _HEADING.fullmatch(line):
        line = heading[2]
    return line.strip("= " if is_wikitext else " ")


def split_tokenised_text(text: str) -> list[str]:
    """Return the words of `text`. One that contains the unknown word, such as `<unk>-shaped`, is the unknown word."""
    return [replace_glued_unknown(word) for word in split_words(text)]


@dataclass(frozen=True)
class RawText:
    """The text of the file at `path`, with a paragraph on each line."""

    path: Path
    input_format: InputFormat = AUTOMATIC

    @cached_property
    def is_wikitext(self) -> bool:
        """Whether the file has WikiText's layout: a space at both ends of each line, and a heading or an escape."""
        has_markup = False
        for _, line in read_text_lines(self.path, self.input_format):
            if line and not line[0] == line[-1] == " ":
                return False
            has_markup = has_markup or bool(_HEADING.fullmatch(line) or _ESCAPED_PUNCTUATION.search(line))
        return has_markup

    def read_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the number and the cleaned text of each line that is not blank."""
        for number, line in read_text_lines(self.path, self.input_format):
            if (text := clean_line(line, self.is_wikitext)).strip():
                yield number, text

    def read_blocks(self) -> Iterator[tuple[int, str]]:
        """Yield the first line number and the cleaned text of each block of consecutive lines that are not blank."""
        for _, group in groupby(enumerate(self.read_lines()), lambda item: item[1][0] - item[0]):
            numbers, lines = zip(*(line for _, line in group), strict=True)
            yield numbers[0], "\n".join(lines)

    def check_tokens(self, tokenise: bool) -> None:
        """Raise `UserError` if the text is empty, has no spaces between words, or is untokenised without `tokenise`."""
        line_count = separate_count = attached_count = word_count = unspaced_count = unspaced_length = 0
        attached_example = unspaced_example = ""
        for number, line in self.read_lines():
            attached_words, unspaced_words = _ATTACHED_MARK.findall(line), _UNSPACED_WORD.findall(line)
            line_count += 1
            word_count += len(line.split())
            separate_count += len(_SEPARATE_MARK.findall(line))
            attached_count += len(attached_words)
            unspaced_count += len(unspaced_words)
            unspaced_length += sum(map(str.isalpha, "".join(unspaced_words)))
            if attached_words and not attached_example:
                attached_example = f"{self.path}:{number}: found {attached_words[0][-40:]!r}"
            if unspaced_words and not unspaced_example:
                unspaced_example = f"{self.path}:{number}: found {max(unspaced_words, key=len)[:40]!r}"
        if not line_count:
            raise UserError(f"{self.path}: the file has no text, expected at least one sentence")
        if 2 * unspaced_count > word_count and unspaced_length > MAX_MEAN_WORD_LENGTH * unspaced_count:
            raise UserError(f"{unspaced_example}, expected spaces between words; apply a word segmenter first")
        # The second condition accepts a corpus without punctuation in which some lines end in an abbreviation.
        if not tokenise and attached_count > separate_count and 4 * attached_count > line_count:
            raise UserError(f"{attached_example}, expected spaces around punctuation; pass --tokenise to insert them")
