"""Print each word's surprisal in bits, given the words before it, as TSV in lm-zoo's layout.

With --column, FILE is a CSV or TSV table of raw words or regions, which is printed with each row's surprisal added.
"""

from baseline.interface import BaselineModel
from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.lm.surprisal_command import run_surprisal

if __name__ == "__main__":
    run_command(lambda: run_surprisal(BaselineModel, build_model_parser(__doc__)))
