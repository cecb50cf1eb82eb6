"""Print the sentences decoded from evenly spaced points between the latent vectors of two sentences."""

from ctc_tree import commands
from lmcore.cli.command import build_integer_type, run_command
from lmcore.cli.input import add_tokenise_options, log_unknown_words
from lmcore.cli.options import build_model_parser
from lmcore.data.reader import split_words


def main() -> None:
    """Run the `ctc_tree.interpolate` command."""
    parser = build_model_parser(__doc__)
    add = parser.add_argument
    add("first", metavar="SENTENCE", help="the start sentence, tokenised and quoted")
    add("last", metavar="SENTENCE", help="the end sentence, tokenised and quoted")
    add("--steps", type=build_integer_type(2), default=7, metavar="N", help="number of points, including both ends")
    add_tokenise_options(parser, "each SENTENCE is raw text")
    commands.add_output_options(parser)
    options = parser.parse_args()
    model = commands.load_model(options)
    ends = options.first, options.last
    first, last = (model.prepare(text, options.language) if options.tokenise else split_words(text) for text in ends)
    log_unknown_words(model, first + last, "SENTENCE")
    commands.print_outputs(model.interpolate(first, last, options.steps), options)


if __name__ == "__main__":
    run_command(main)
