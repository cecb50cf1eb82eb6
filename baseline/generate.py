"""Sample sentences from a baseline, and print one on each line."""

from baseline.interface import BaselineModel
from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.lm import commands


def main() -> None:
    """Run the command."""
    parser = build_model_parser(__doc__)
    commands.add_generate_options(parser)
    options = parser.parse_args()
    commands.print_samples(commands.generate_samples(commands.load_model(BaselineModel, options), options), options)


if __name__ == "__main__":
    run_command(main)
