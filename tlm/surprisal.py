"""Print each word's surprisal in bits, given the words before it, as TSV in lm-zoo's layout.

With --column, FILE is a CSV or TSV table of raw words or regions, which is printed with each row's surprisal added.
"""

from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.lm.surprisal_command import run_surprisal
from tlm import PARTICLES
from tlm.interface import TLMModel

if __name__ == "__main__":
    run_command(lambda: run_surprisal(TLMModel, build_model_parser(__doc__, PARTICLES)))
