"""Train a CTC mixture model on CoNLL-U or plain text. Repeating the command resumes the run.

Each epoch logs the reconstruction loss and the KL divergence or the critic gap, in nats per sentence. A KL of 0 with no
active units indicates posterior collapse: the decoder ignores the latent vector z.
"""

from pathlib import Path

import numpy as np

from ctc_tree.data import compute_fit_mask, describe_limits
from ctc_tree.learner import CTCLearner
from ctc_tree.model import MODEL_NAME, Autoencoder
from ctc_tree.settings import CTCSettings
from lmcore.cli.command import run_command
from lmcore.cli.options import build_settings, build_training_parser, get_input_format
from lmcore.data.formats import InputFormat
from lmcore.data.reader import HeadPolicy
from lmcore.errors import UserError
from lmcore.run_directory import RunDirectory
from lmcore.runtime.launcher import count_launched_ranks
from lmcore.runtime.threads import set_thread_count
from lmcore.training import Training
from lmcore.training_data import TrainingData, read_training_data


def read_corpora(settings: CTCSettings, paths: dict[str, Path], input_format: InputFormat) -> TrainingData:
    """Read the files `paths["train"]` and `paths["dev"]`, and drop the sentences that exceed the length limits.

    The vocabulary is built from the whole training file, including dropped sentences, so it equals a baseline's.

    Raises:
        UserError: If no sentence of a file fits.
    """
    head_policy: HeadPolicy = "required" if settings.is_supervised else "ignore"
    data = read_training_data(settings, paths, dict.fromkeys(paths, head_policy), input_format)
    for split, corpus in data.corpora.items():
        uses_spans = settings.spans and split == "train"
        mask = corpus.sizes > 1 if uses_spans else compute_fit_mask(corpus, settings, settings.max_words)
        if not len(kept := np.flatnonzero(mask)):
            raise UserError(f"{paths[split]}: no sentence fits {describe_limits(settings, settings.max_words)}")
        data.corpora[split], data.counts[split]["too_long"] = corpus.select_sentences(kept), len(corpus) - len(kept)
    return data


def main() -> None:
    """Run the `ctc_tree.train` command."""
    options = build_training_parser(__doc__, CTCSettings).parse_args()
    settings = build_settings(CTCSettings, options)
    if (rank_count := count_launched_ranks()) > 1:
        raise UserError(f"started with {rank_count} ranks, but {MODEL_NAME} requires 1; use one task and --threads")
    data = read_corpora(settings, {"train": options.train, "dev": options.dev}, get_input_format(options))
    set_thread_count(options.threads)
    learner = CTCLearner(Autoencoder(settings, len(data.vocabulary)), data.corpora["train"], data.corpora["dev"])
    specification = data.build_specification(MODEL_NAME, settings, RunDirectory(options.outdir))
    Training(learner, specification, options.outdir, options.checkpoint_every, options.threads).run_epochs()


if __name__ == "__main__":
    run_command(main)
