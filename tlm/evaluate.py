"""Print a TLM's perplexities on a file as JSON.

If the file has heads, also print the unlabelled attachment score (UAS), and the metrics of long and short sentences.
"""

from lmcore.cli.command import build_integer_type, run_command
from lmcore.cli.input import read_input
from lmcore.cli.options import build_model_parser
from lmcore.lm import commands
from tlm import PARTICLES
from tlm.interface import TLMModel


def main() -> None:
    """Run the command."""
    parser = build_model_parser(__doc__, PARTICLES)
    parser.add_argument("--beam", type=build_integer_type(0), default=0, metavar="N", help="also give a beam's UAS")
    options = commands.parse_evaluate_options(parser)
    model = commands.load_model(TLMModel, options)
    commands.print_evaluation(model.evaluate(read_input(model, options, "optional"), options.beam), options)


if __name__ == "__main__":
    run_command(main)
