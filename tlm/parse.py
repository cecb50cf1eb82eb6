"""Parse sentences with a TLM and print CoNLL-U. The tree is replaced; comments and other columns are kept."""

import argparse
import itertools
import re
from dataclasses import replace
from pathlib import Path

from lmcore.cli.command import build_integer_type, run_command
from lmcore.cli.input import add_input_options, read_input_chunks
from lmcore.cli.options import build_model_parser
from lmcore.data.reader import Sentence
from lmcore.data.writer import format_parse
from lmcore.errors import UserError
from lmcore.lm.commands import load_model
from lmcore.runtime.files import write_text
from lmcore.runtime.ownership import require_replaceable
from lmcore.syntax.rendering import render_dependencies
from lmcore.syntax.svg import SVG_HEADER, render_svg
from tlm.interface import TLMModel

_SENTENCE_ID = re.compile(r"#\s*sent_id\s*=.*\S")


def print_parse(
    sentence: Sentence, number: int, heads: list[int], options: argparse.Namespace, rank: int = 0, log_prob: float = 0
) -> None:
    """Print the tree `heads` of the `number`-th sentence as `options` ask. A `rank` of 0 marks the only tree."""
    name, comments = str(number), []
    if rank:  # UD requires every block's sent_id to differ
        name, comments = f"{number}-{rank}", [f"rank = {rank}", f"log_prob = {log_prob:.6f}"]
        lines = [f"{match[0]}-{rank}" if (match := _SENTENCE_ID.match(line)) else line for line in sentence.lines]
        sentence = replace(sentence, lines=lines)
    if options.svg:
        write_text(options.svg / f"{name}.svg", render_svg(sentence.words, heads))
    if options.draw:
        print(*(f"# {line}" for line in [f"text = {' '.join(sentence.words)}", *comments]), sep="\n")
        print(render_dependencies(sentence.words, heads), end="\n\n")
    else:
        print(format_parse(sentence, name, heads, comments), end="")


def main() -> None:
    """Run the command."""
    parser = build_model_parser(__doc__)
    add_input_options(parser)
    add = parser.add_argument
    help_text = "the width of a word-synchronous beam search; 0 takes the most probable action at each step"
    add("--beam", type=build_integer_type(0), default=0, metavar="N", help=help_text)
    help_text = "print up to N distinct trees for each sentence, best first; without --beam, the width is 10 N"
    add("--n-best", type=build_integer_type(1), metavar="N", help=help_text)
    add("--draw", action=argparse.BooleanOptionalAction, help="print the trees as text instead of CoNLL-U")
    add("--svg", type=Path, metavar="DIR", help="also write DIR/1.svg and so on; with --n-best, DIR/1-RANK.svg")
    options = parser.parse_args()
    model = load_model(TLMModel, options)
    if options.svg:
        if options.svg.is_file():
            raise UserError(f"--svg: {options.svg} is a file; expected a directory")
        for path in options.svg.glob("[1-9]*.svg"):
            require_replaceable(path, "--svg", header=SVG_HEADER.encode())
        options.svg.mkdir(parents=True, exist_ok=True)
    numbers = itertools.count(1)
    for chunk in read_input_chunks(model, options):
        if options.n_best:
            for sentence, parses in zip(chunk, model.parse_n_best(chunk, options.n_best, options.beam), strict=True):
                number = next(numbers)
                for rank, (heads, log_prob) in enumerate(parses, 1):
                    print_parse(sentence, number, heads, options, rank, log_prob)
        else:
            for sentence, heads in zip(chunk, model.parse(chunk, options.beam), strict=True):
                print_parse(sentence, next(numbers), heads, options)


if __name__ == "__main__":
    run_command(main)
