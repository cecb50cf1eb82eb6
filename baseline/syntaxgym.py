"""Score SyntaxGym test suites, and print the accuracy as JSON: overall, by circuit and by suite."""

from baseline.interface import BaselineModel
from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.lm.syntaxgym_command import run_syntaxgym

if __name__ == "__main__":
    run_command(lambda: run_syntaxgym(BaselineModel, build_model_parser(__doc__)))
