"""Print a baseline's perplexity on a file as JSON; with heads, also on its long and its short sentences."""

from baseline.interface import BaselineModel
from lmcore.cli.command import run_command
from lmcore.cli.input import read_input
from lmcore.cli.options import build_model_parser
from lmcore.data.reader import STDIN, TreeError
from lmcore.lm import commands
from lmcore.runtime.logs import logger


def main() -> None:
    """Run the command."""
    parser = build_model_parser(__doc__)
    options = commands.parse_evaluate_options(parser)
    model = commands.load_model(BaselineModel, options)
    try:
        evaluation = model.evaluate(read_input(model, options, "optional"))
    except TreeError as error:
        if not options.file.is_file() or options.file == STDIN:  # a stream cannot be read twice
            raise
        evaluation = model.evaluate(read_input(model, options))
        logger.warning(f"{error}; the baseline's perplexity needs no heads, so they are ignored")
    commands.print_evaluation(evaluation, options)


if __name__ == "__main__":
    run_command(main)
