"""Score SyntaxGym test suites, and print the accuracy as JSON: overall, by circuit and by suite."""

from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.lm.syntaxgym_command import run_syntaxgym
from tlm import PARTICLES
from tlm.interface import TLMModel

if __name__ == "__main__":
    run_command(lambda: run_syntaxgym(TLMModel, build_model_parser(__doc__, PARTICLES)))
