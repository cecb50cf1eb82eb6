"""Model loading, input and output for the commands that use a trained CTC model."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict

from ctc_tree.data import describe_limits
from ctc_tree.interface import CTCModel, DecodedSentence
from lmcore.cli.command import CommandParser
from lmcore.cli.input import read_input_chunks
from lmcore.data.reader import HeadPolicy, Sentence
from lmcore.data.writer import format_parse
from lmcore.errors import UserError
from lmcore.runtime.logs import logger
from lmcore.runtime.threads import set_thread_count

type Outputs = Sequence[DecodedSentence | None]  # None for a sentence that does not fit the decoder


def add_output_options(parser: CommandParser) -> None:
    """Add the mutually exclusive options `--conllu`, `--draw` and `--json`."""
    add = parser.add_mutually_exclusive_group().add_argument
    add("--conllu", action=argparse.BooleanOptionalAction, help="print CoNLL-U, with each sentence's tree")
    add("--draw", action=argparse.BooleanOptionalAction, help="render each sentence's tree as text")
    add(
        "--json",
        action=argparse.BooleanOptionalAction,
        help="print one JSON object per line, with the words, heads and slots",
    )


def load_model(options: argparse.Namespace) -> CTCModel:
    """Set the thread count and load `options.run`. Raise `UserError` if trees are requested from a flat decoder."""
    set_thread_count(options.threads)
    model = CTCModel(options.run, options.seed)
    if model.settings.decoder == "flat" and (vars(options).get("conllu") or vars(options).get("draw")):
        raise UserError(f"{options.run}: a model with --decoder flat builds no trees; omit --conllu and --draw")
    return model


def get_head_policy(model: CTCModel) -> HeadPolicy:
    """Return how `model` reads heads: they are required for `--decoder dependency`, and ignored otherwise."""
    return "required" if model.settings.is_supervised else "ignore"


def process_input(
    model: CTCModel, options: argparse.Namespace, process: Callable[[list[Sentence]], Outputs]
) -> Iterator[tuple[Sentence, DecodedSentence | None]]:
    """Yield each sentence of FILE with its output from `process`, and then log how many did not fit the decoder."""
    sentence_count = skipped_count = 0
    for chunk in read_input_chunks(model, options, get_head_policy(model)):
        outputs = process(chunk)
        sentence_count, skipped_count = sentence_count + len(chunk), skipped_count + outputs.count(None)
        yield from zip(chunk, outputs, strict=True)
    if skipped_count:
        logger.warning(
            f"{skipped_count:,} of {sentence_count:,} sentences do not fit {describe_limits(model.settings)}"
        )


def print_outputs(
    outputs: Iterable[DecodedSentence | None], options: argparse.Namespace, max_length: int | None = None
) -> None:
    """Print `outputs` in the format that `options` select.

    None prints as an entry without words, so that the output stays aligned with the input. A sentence of more than
    `max_length` words is truncated and printed without its tree.
    """
    for number, output in enumerate(outputs, 1):
        entry, ended = output or DecodedSentence([], None, None), output is not None
        if max_length and len(entry.words) > max_length:
            entry, ended = DecodedSentence(entry.words[:max_length], None, None), False
        if options.conllu:
            print(
                format_parse(Sentence(entry.words), number, entry.heads, [] if output else ["too_long = yes"]), end=""
            )
        elif options.draw:
            print(render_output(output))
        else:
            print(json.dumps(asdict(entry) | {"ended": ended}, ensure_ascii=False) if options.json else entry)


def render_output(output: DecodedSentence | None) -> str:
    """Return the `--draw` block for one sentence: a comment line with its words, then its tree."""
    return f"# {output}\n{output.draw()}\n" if output else "# too long\n"
