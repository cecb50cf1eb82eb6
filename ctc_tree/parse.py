"""Print the tree that a tree decoder infers for each sentence, as CoNLL-U. Other columns are kept.

A sentence that does not fit the decoder gets a flat placeholder tree, and the comment `too_long = yes`.
"""

import argparse

from ctc_tree import commands
from lmcore.cli.command import run_command
from lmcore.cli.input import add_input_options
from lmcore.cli.options import build_model_parser
from lmcore.data.writer import format_parse


def main() -> None:
    """Run the `ctc_tree.parse` command."""
    parser = build_model_parser(__doc__)
    add_input_options(parser)
    parser.add_argument("--draw", action=argparse.BooleanOptionalAction, help="render the binary trees as text instead")
    options = parser.parse_args()
    model = commands.load_model(options)
    for number, (sentence, output) in enumerate(commands.process_input(model, options, model.parse), 1):
        if options.draw:
            print(commands.render_output(output))
        else:
            heads, comments = (output.heads, []) if output else (None, ["too_long = yes"])
            print(format_parse(sentence, number, heads, comments), end="")


if __name__ == "__main__":
    run_command(main)
