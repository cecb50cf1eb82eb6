"""Print the most probable next tokens after a prefix, with their probabilities, as TSV."""

from baseline.interface import BaselineModel
from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.lm import commands

if __name__ == "__main__":
    run_command(lambda: commands.run_predict(BaselineModel, build_model_parser(__doc__)))
