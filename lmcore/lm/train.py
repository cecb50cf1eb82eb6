"""The `train` command of a left-to-right model."""

from pathlib import Path

from lmcore import engine
from lmcore.cli.command import CommandParser, build_integer_type
from lmcore.cli.options import build_settings, get_input_format
from lmcore.data.corpus import Corpus
from lmcore.data.formats import AUTOMATIC, InputFormat
from lmcore.data.reader import HeadPolicy
from lmcore.lm.decoding import MAX_BATCH_SENTENCES, Cursor
from lmcore.lm.learner import WordLearner, build_epoch_batches
from lmcore.lm.network import Network
from lmcore.lm.settings import WordSettings
from lmcore.nn.distributed import join_process_group
from lmcore.run_directory import RunDirectory
from lmcore.runtime.threads import set_thread_count
from lmcore.training import Training
from lmcore.training_data import TrainingData, read_training_data


def main(network_type: type[Network], cursor_type: type[Cursor], parser: CommandParser) -> None:
    """Train a `network_type`. `parser` is the result of `build_training_parser` for its settings."""
    description = "the memory that DyNet reserves for a graph (default: it grows as needed, or fits the largest batch)"
    parser.add_argument("--dynet-mem", type=build_integer_type(1), metavar="MB", help=description)
    options = parser.parse_args()
    settings = build_settings(network_type.settings_type, options)
    if not RunDirectory(options.outdir).exists():
        network_type.check_new_settings(settings)
    with join_process_group() as group:
        data = read_corpora(settings, options.train, options.dev, get_input_format(options))
        specification = data.build_specification(network_type.name, settings, RunDirectory(options.outdir))
        start_engine(settings, data.corpora["train"], options.dynet_mem)
        set_thread_count(options.threads)
        learner = WordLearner(
            network_type(settings, len(data.vocabulary)), cursor_type, data.corpora["train"], data.corpora["dev"], group
        )
        Training(learner, specification, options.outdir, options.checkpoint_every, options.threads, group).run_epochs()


def read_corpora(
    settings: WordSettings, train_path: Path, dev_path: Path, input_format: InputFormat = AUTOMATIC
) -> TrainingData:
    """Read the training and development files. If the model needs trees, the training trees are made projective."""
    paths = {"train": train_path, "dev": dev_path}
    heads: HeadPolicy = "required" if settings.needs_trees else "ignore"
    data = read_training_data(settings, paths, {"train": heads, "dev": "ignore"}, input_format)
    if settings.needs_trees:
        data.corpora["train"], data.counts["train"]["lifted"] = data.corpora["train"].projectivise_trees()
    return data


def start_engine(settings: WordSettings, train: Corpus, megabytes: int | None = None) -> None:
    """Start DyNet with at least `megabytes` of graph memory.

    Under autobatching that memory cannot grow, so it is sized for the largest batch of `train` and for scoring.
    """
    required_megabytes = 16
    if settings.dynet_autobatch:
        epochs = (build_epoch_batches(settings, train, epoch) for epoch in range(settings.epochs))
        tokens = max(int(train.sizes[batch].sum()) for batches in epochs for batch in batches)
        required_megabytes += 4 * settings.graph_numbers(max(tokens, MAX_BATCH_SENTENCES)) // 2**20
    engine.start_dynet(max(required_megabytes, (megabytes or 0) // 2), bool(settings.dynet_autobatch))
