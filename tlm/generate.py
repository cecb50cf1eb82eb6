"""Sample sentences from a TLM, and print one on each line, or each with its tree."""

import argparse

from lmcore.cli.command import run_command
from lmcore.cli.options import build_model_parser
from lmcore.data.reader import Sentence
from lmcore.data.writer import format_parse
from lmcore.errors import UserError
from lmcore.lm import commands
from tlm import PARTICLES
from tlm.interface import TLMModel


def main() -> None:
    """Run the command."""
    parser = build_model_parser(__doc__, PARTICLES)
    commands.add_generate_options(parser)
    parser.add_argument(
        "--conllu", action=argparse.BooleanOptionalAction, help="print CoNLL-U, with each sentence's sampled tree"
    )
    options = parser.parse_args()
    if options.conllu and options.json:
        raise UserError("--conllu and --json are both given; expected at most one")
    model = commands.load_model(TLMModel, options)
    if not options.conllu:
        commands.print_samples(commands.generate_samples(model, options), options)
        return
    model.require_parser()
    for sentence_id, sample in enumerate(commands.generate_samples(model, options), 1):
        print(
            format_parse(Sentence(sample.words), sentence_id, sample.heads, [] if sample.ended else ["cut_off = yes"]),
            end="",
        )


if __name__ == "__main__":
    run_command(main)
