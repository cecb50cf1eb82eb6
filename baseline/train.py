"""Train the LSTM baseline on CoNLL-U or plain text. Repeating the command resumes the run."""

from baseline.model import BaselineCursor, BaselineNetwork
from lmcore.cli.command import build_integer_type, run_command
from lmcore.cli.options import build_training_parser
from lmcore.lm import train


def main() -> None:
    """Run the command."""
    parser = build_training_parser(__doc__, BaselineNetwork.settings_type)
    for option in ("--hidden-parse", "--stack"):  # so that one list of Table 4's options serves both models
        parser.add_argument(option, type=build_integer_type(1), metavar="N", help="a TLM option; ignored")
    parser.add_argument("--no-residual", action="store_true", default=None, help="a TLM option; ignored")
    train.main(BaselineNetwork, BaselineCursor, parser)


if __name__ == "__main__":
    run_command(main)
