"""Train a TLM on CoNLL-U; trees are made projective. Repeating the command resumes the run."""

from lmcore.cli.command import run_command
from lmcore.cli.options import build_training_parser
from lmcore.lm import train
from tlm.derivations import DerivationCursor
from tlm.model import TLMNetwork
from tlm.settings import TLMSettings

if __name__ == "__main__":
    run_command(lambda: train.main(TLMNetwork, DerivationCursor, build_training_parser(__doc__, TLMSettings)))
