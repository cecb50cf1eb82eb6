"""Score minimal pairs of untokenised sentences, and print the accuracy as JSON. A tie counts as wrong."""

from baseline.interface import BaselineModel
from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.lm.pairs_command import run_pairs

if __name__ == "__main__":
    run_command(lambda: run_pairs(BaselineModel, build_model_parser(__doc__)))
