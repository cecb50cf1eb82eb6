"""Print a CTC model's metrics on a file as JSON: reconstruction, perplexity bounds and, if it has heads, UAS."""

import json

from ctc_tree import DEFAULT_SAMPLE_COUNT, commands
from ctc_tree.data import describe_limits
from ctc_tree.metrics import evaluate_model
from lmcore.cli.command import build_integer_type, run_command
from lmcore.cli.input import add_input_options, read_input
from lmcore.cli.options import build_model_parser
from lmcore.data.reader import HeadPolicy
from lmcore.errors import UserError
from lmcore.runtime.logs import logger

HEAD_POLICIES: dict[str, HeadPolicy] = {"tree": "optional", "flat": "ignore", "dependency": "required"}


def main() -> None:
    """Run the `ctc_tree.evaluate` command."""
    parser = build_model_parser(__doc__)
    add_input_options(parser)
    add = parser.add_argument
    help_text = "posterior samples per sentence; more samples tighten the bound"
    add("--samples", type=build_integer_type(1), default=DEFAULT_SAMPLE_COUNT, metavar="N", help=help_text)
    help_text = "exclude longer sentences; 0 scores all that fit the decoder (default: as in training)"
    add("--max-words", type=build_integer_type(0), metavar="N", help=help_text)
    options = parser.parse_args()
    model = commands.load_model(options)
    sentences = list(read_input(model, options, HEAD_POLICIES[model.settings.decoder]))
    try:
        metrics = evaluate_model(model, sentences, options.samples, options.max_words)
    except UserError as error:
        raise UserError(f"{options.file}: {error}") from None
    logger.info("{unknown:,} of {tokens:,} tokens are unknown ({unknown_percent:.1f}%)".format_map(metrics))
    if metrics["too_long"]:
        limits = describe_limits(model.settings, metrics["max_words"])
        logger.warning(f"{metrics['too_long']:,} of {len(sentences):,} sentences do not fit {limits}, and are excluded")
    print(json.dumps(metrics, indent=1))


if __name__ == "__main__":
    run_command(main)
