"""Encode and decode each sentence. A sentence that does not fit the decoder prints as an empty line."""

from ctc_tree import commands
from lmcore.cli.command import run_command
from lmcore.cli.input import add_input_options
from lmcore.cli.options import build_model_parser


def main() -> None:
    """Run the `ctc_tree.reconstruct` command."""
    parser = build_model_parser(__doc__)
    add_input_options(parser)
    commands.add_output_options(parser)
    options = parser.parse_args()
    model = commands.load_model(options)
    commands.print_outputs((output for _, output in commands.process_input(model, options, model.reconstruct)), options)


if __name__ == "__main__":
    run_command(main)
