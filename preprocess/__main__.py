"""Convert raw text to OUTDIR/{train,dev,test}.conllu, with tags and trees from models trained on a treebank.

Raw text has one paragraph on each line. Its tokens are separated by spaces, unless --tokenise is given. Finished steps
are skipped. The split sizes, and the scores of the tagger and the parser on the treebank, are printed as JSON.
"""

import argparse
import json
from pathlib import Path

from lmcore.cli.command import CommandParser, build_integer_type, run_command
from lmcore.cli.options import add_format_options, add_runtime_options, get_input_format
from lmcore.data.treebank import SPLITS
from preprocess.bist_parser import ParserSettings
from preprocess.clean import RawText
from preprocess.pipeline import Pipeline


def main() -> None:
    """Run the command."""
    parser, defaults = CommandParser(prog="python -m preprocess", description=__doc__), ParserSettings()
    add = parser.add_argument
    for split in SPLITS:
        add(f"--{split}", type=Path, required=True, metavar="RAW", help=f"the raw text of the {split} split")
    add("--treebank", type=Path, required=True, metavar="DIR", help="the directory of a UD treebank")
    add("--outdir", type=Path, required=True, metavar="DIR", help="the directory for the corpus and each step's model")
    add(
        "--splitter",
        choices=["english", "trained", "lines"],
        default="english",
        help="NLTK's English Punkt model, a Punkt model trained on --train for any language, or one sentence per line",
    )
    add(
        "--tokenise",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="the text is untokenised: split it into Moses tokens",
    )
    add("--language", metavar="CODE", help="the text's language; by default that in the treebank's name, else en")
    add("--parser-epochs", type=build_integer_type(1), default=defaults.epochs, metavar="N", help="the epoch limit")
    add("--seed", type=build_integer_type(0), default=defaults.seed, metavar="N", help="the parser's random seed")
    add_format_options(parser)
    add_runtime_options(parser)
    options = parser.parse_args()
    pipeline = Pipeline(
        {split: RawText(getattr(options, split), get_input_format(options)) for split in SPLITS},
        options.treebank,
        options.outdir,
        options.splitter,
        options.tokenise,
        options.language,
        ParserSettings(epochs=options.parser_epochs, seed=options.seed),
        options.threads,
        options.checkpoint_every,
    )
    print(json.dumps(pipeline.run_steps(), indent=1))


if __name__ == "__main__":
    run_command(main)
