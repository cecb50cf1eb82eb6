"""Score minimal pairs of untokenised sentences, and print the accuracy as JSON. A tie counts as wrong."""

from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.lm.pairs_command import run_pairs
from tlm import PARTICLES
from tlm.interface import TLMModel

if __name__ == "__main__":
    run_command(lambda: run_pairs(TLMModel, build_model_parser(__doc__, PARTICLES)))
