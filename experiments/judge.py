"""Print, as JSON, a judge language model's perplexity on a file of generated sentences, and their diversity metrics."""

import json
from pathlib import Path

import baseline
from experiments.diversity import compute_diversity_metrics
from lmcore.cli.command import CommandParser, build_integer_type, run_command
from lmcore.cli.options import add_threads_option
from lmcore.data.formats import InputFormat
from lmcore.data.reader import read_sentences, read_text_lines, split_words
from lmcore.errors import UserError
from lmcore.runtime.threads import set_thread_count


def main() -> None:
    """Score the samples file named on the command line."""
    parser = CommandParser(prog="python -m experiments.judge", description=__doc__)
    add = parser.add_argument
    add("judge", type=Path, metavar="RUN", help="run directory of a baseline trained on the real corpus")
    add("samples", type=Path, metavar="FILE", help="one sentence per line; an empty line is an empty sentence")
    add("--real", type=Path, required=True, metavar="FILE", help="real text on which reverse perplexity is measured")
    add("--examples", type=build_integer_type(0), default=0, metavar="N", help="also output the first N samples")
    add_threads_option(parser)
    options = parser.parse_args()
    set_thread_count(options.threads)
    judge, lines = (
        baseline.load(options.judge),
        [line for _, line in read_text_lines(options.samples, InputFormat("text"))],
    )
    if len(lines) < 2:
        raise UserError(f"{options.samples}: sentence count is {len(lines)}, expected at least 2 to measure diversity")
    samples = [tuple(judge.vocabulary.encode(split_words(line))) for line in lines]
    references = [tuple(judge.vocabulary.encode(sentence.words)) for sentence in read_sentences(options.real)]
    metrics = judge.evaluate(lines).summary() | compute_diversity_metrics(samples, references, len(judge.vocabulary))
    print(json.dumps(metrics | {"examples": lines[: options.examples]}, indent=1))


if __name__ == "__main__":
    run_command(main)
