"""Print the most probable next tokens after a prefix, with their probabilities, as TSV."""

from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.lm import commands
from tlm import PARTICLES
from tlm.interface import TLMModel

if __name__ == "__main__":
    run_command(lambda: commands.run_predict(TLMModel, build_model_parser(__doc__, PARTICLES)))
