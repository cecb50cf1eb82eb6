"""Sample sentences from a CTC model's prior, one per line. A line is empty if every slot emitted the blank."""

import argparse
import itertools
from pathlib import Path

from ctc_tree import commands
from ctc_tree.data import MAX_BATCH_SENTENCES
from lmcore.cli.command import build_integer_type, run_command
from lmcore.cli.options import build_model_parser
from lmcore.data.reader import read_sentences
from lmcore.errors import UserError

DEFAULT_COUNT = 20
CHUNK_SIZE = 16 * MAX_BATCH_SENTENCES


def main() -> None:
    """Run the `ctc_tree.generate` command."""
    parser = build_model_parser(__doc__)
    add, count_type = parser.add_argument, build_integer_type(1)
    add("-n", type=count_type, metavar="N", help=f"number of sentences (default: {DEFAULT_COUNT}, or one per tree)")
    add(
        "--best-words",
        action=argparse.BooleanOptionalAction,
        help="take each slot's most probable word instead of sampling one",
    )
    add("--trees", type=Path, metavar="FILE", help="CoNLL-U trees for which --decoder dependency generates words")
    add("--max-length", type=count_type, metavar="N", help="truncate sentences to N words (default: no limit)")
    commands.add_output_options(parser)
    options = parser.parse_args()
    if options.max_length and (options.conllu or options.draw):
        raise UserError("--max-length cannot be combined with --conllu or --draw: a truncated sentence has no tree")
    model = commands.load_model(options)
    trees = list(read_sentences(options.trees, commands.get_head_policy(model))) if options.trees else None
    count = options.n or (len(trees) if trees else DEFAULT_COUNT)
    batches = itertools.batched(range(count), CHUNK_SIZE, strict=False)
    chunks = (
        model.sample(len(batch), options.best_words, trees and [trees[i % len(trees)] for i in batch])
        for batch in batches
    )
    commands.print_outputs(itertools.chain.from_iterable(chunks), options, options.max_length)


if __name__ == "__main__":
    run_command(main)
