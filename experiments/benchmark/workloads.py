"""The timed workloads. Each `prepare_` function sets up one case in its worker process and returns a `TimedRound`.

`directory` is the scratch directory that `save_corpus` wrote to, `model` is a key of `NETWORK_TYPES`, and `settings`
holds the model's non-default options. Work is counted in tokens, unless a docstring says otherwise.
"""

import atexit
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from baseline.model import BaselineCursor, BaselineNetwork
from ctc_tree.learner import CTCLearner
from experiments.benchmark.timing import TimedRound
from lmcore.arrays import Ints
from lmcore.data.corpus import Corpus
from lmcore.data.reader import read_lines
from lmcore.lm.decoding import Cursor, sample_sentences, score_corpus
from lmcore.lm.learner import WordLearner
from lmcore.lm.network import Network
from lmcore.lm.train import read_corpora, start_engine
from lmcore.nn.distributed import ProcessGroup, join_process_group
from lmcore.run_directory import BEST_WEIGHTS_FILE, CHECKPOINT_FILE, TRUECASER_FILE, RunDirectory
from lmcore.runtime.threads import set_thread_count
from preprocess.annotate import AnnotationModels, annotate_sentences
from tlm.derivations import DerivationCursor
from tlm.model import TLMNetwork
from tlm.settings import TLMSettings

type Overrides = dict[str, Any]

NETWORK_TYPES: dict[str, type[Network]] = {"baseline": BaselineNetwork, "tlm": TLMNetwork}
CURSOR_TYPES: dict[str, type[Cursor]] = {"baseline": BaselineCursor, "tlm": DerivationCursor}
SCORED_SENTENCES, SAMPLED_SENTENCES, WARMUP_SENTENCES, MAX_SAMPLE_LENGTH = 2000, 1000, 50, 80

_exit_stack = ExitStack()
atexit.register(_exit_stack.close)


def save_corpus(corpus_directory: Path, directory: str) -> int:
    """Encode the training split once, save its arrays in `directory` for all cases, and return its sentence count."""
    data = read_corpora(TLMSettings(), corpus_directory / "train.conllu", corpus_directory / "dev.conllu")
    train = data.corpora["train"]
    np.savez(Path(directory, "train.npz"), train.tokens, train.starts, train.heads)  # type: ignore[arg-type]
    return len(train)


def build_learner(directory: str, model: str, settings: Overrides, group: ProcessGroup | None = None) -> WordLearner:
    """Start DyNet, and return a learner with an untrained network for the saved corpus."""
    corpus = Corpus(*np.load(Path(directory, "train.npz")).values())
    model_settings = NETWORK_TYPES[model].settings_type(**settings)
    start_engine(model_settings, corpus)
    network = NETWORK_TYPES[model](model_settings, int(corpus.tokens.max()) + 1)
    return WordLearner(network, CURSOR_TYPES[model], corpus, corpus, group)


def split_epoch(learner: WordLearner | CTCLearner, batch_count: int) -> list[tuple[Ints, ...]]:
    """Split the first epoch into rounds of `batch_count` batches, preceded by a warm-up round.

    The warm-up includes the largest batch, so that memory use reaches the peak of the whole epoch.
    """
    batches = learner.build_batches(0)
    largest_batch = max(batches, key=lambda batch: learner.train.sizes[batch].sum())
    return [(largest_batch, batches[-1]), *batched(batches, batch_count, strict=False)]


def prepare_training(
    directory: str, model: str, settings: Overrides, batch_count: int, thread_count: int = 1
) -> TimedRound:
    """Set up training on `batch_count` batches per round, over all launched MPI ranks."""
    group = _exit_stack.enter_context(join_process_group())
    set_thread_count(thread_count)
    learner = build_learner(directory, model, settings, group)
    rounds = split_epoch(learner, batch_count)
    return lambda round_index: sum(
        group.reduce_sums(learner.train_batch(batch, step))["tokens"]
        for step, batch in enumerate(rounds[round_index], round_index * batch_count)
    )


def prepare_torch_training(
    directory: str, model: str, settings: Overrides, batch_count: int, thread_count: int = 1
) -> TimedRound:
    """Set up training of the PyTorch implementation on the same batches as `prepare_training`."""
    from experiments.benchmark.torch_lm import TorchLanguageModel

    learner = build_learner(directory, model, settings)
    torch_model, rounds = TorchLanguageModel(learner, thread_count), split_epoch(learner, batch_count)

    def run_round(round_index: int) -> float:
        for step, batch in enumerate(rounds[round_index], round_index * batch_count):
            torch_model.train_batch(learner.train.select_sentences(batch), step)
        return sum(int(learner.train.sizes[batch].sum()) for batch in rounds[round_index])

    return run_round


def pretrain_parser(directory: str, batch_count: int) -> None:
    """Train a TLM on `batch_count` batches and save its weights in `directory`.

    Particles share parser states only if the parser is trained. The sampled softmax only shortens this training.
    """
    learner = build_learner(directory, "tlm", {"unigram_bias": True, "sampled_softmax": 1024, "similar_lengths": True})
    for step, batch in enumerate(learner.build_batches(0)[:batch_count]):
        learner.train_batch(batch, step)
    RunDirectory(directory).save_arrays(BEST_WEIGHTS_FILE, learner.parameters.get_arrays())


def _build_decoding_learner(directory: str, model: str, settings: Overrides, pretrained: bool) -> WordLearner:
    set_thread_count(1)
    learner = build_learner(directory, model, settings | {"unigram_bias": True})  # gives samples realistic lengths
    if pretrained:
        RunDirectory(directory).load_arrays(BEST_WEIGHTS_FILE, learner.parameters.get_arrays())
    return learner


def prepare_scoring(directory: str, model: str, settings: Overrides, pretrained: bool, particles: int) -> TimedRound:
    """Set up scoring of random training sentences. If `pretrained`, load the weights from `pretrain_parser`."""
    learner = _build_decoding_learner(directory, model, settings, pretrained)
    order = np.random.default_rng(0).permutation(len(learner.train))

    def run_round(round_index: int) -> float:
        indices = order[round_index * SCORED_SENTENCES :][: SCORED_SENTENCES if round_index else WARMUP_SENTENCES]
        corpus = learner.train.select_sentences(indices)
        return len(score_corpus(learner.network, CURSOR_TYPES[model], corpus, particles=particles).log_probs)

    return run_round


def prepare_sampling(directory: str, model: str, settings: Overrides, pretrained: bool) -> TimedRound:
    """Set up sampling, seeded by the round's index. If `pretrained`, load the weights from `pretrain_parser`."""
    network = _build_decoding_learner(directory, model, settings, pretrained).network

    def run_round(round_index: int) -> float:
        count = SAMPLED_SENTENCES if round_index else WARMUP_SENTENCES
        samples = sample_sentences(network, CURSOR_TYPES[model], range(count), round_index, MAX_SAMPLE_LENGTH)
        return sum(len(sample.words) + 1 for sample in samples)

    return run_round


def prepare_checkpointing(directory: str, model: str, settings: Overrides, loading: bool) -> TimedRound:
    """Set up saving, or if `loading` then loading, of one checkpoint per round. Work is counted in checkpoints."""
    learner, run_directory = build_learner(directory, model, settings), RunDirectory(directory)
    arrays = learner.parameters.get_arrays() | learner.optimiser.get_arrays()

    def run_round(_: int) -> float:
        (run_directory.load_arrays if loading else run_directory.save_arrays)(CHECKPOINT_FILE, arrays)
        return 1

    return run_round


def prepare_corpus_loading(corpus_directory: str, train_path: str) -> TimedRound:
    """Set up the start-up work that scales with the corpus: reading, counting, projectivisation and batching."""

    def run_round(round_index: int) -> float:
        if not round_index:
            return 0
        settings = TLMSettings(wemb=8, hidden_gen=8)
        data = read_corpora(settings, Path(train_path), Path(corpus_directory, "dev.conllu"))
        train, dev = data.corpora.values()
        WordLearner(TLMNetwork(settings, len(data.vocabulary)), DerivationCursor, train, dev).build_batches(0)
        return len(train.tokens)

    return run_round


def prepare_preprocessing(corpus_directory: str, process_count: int) -> TimedRound:
    """Set up truecasing, tagging and parsing of the development and test splits."""
    root = Path(corpus_directory)
    models = AnnotationModels(root / TRUECASER_FILE, root / "tagger.crfsuite", root / "parser")
    sentences = [line.split(" ") for split in ("dev", "test") for _, line in read_lines(root / f"{split}.split.txt")]
    return lambda round_index: sum(
        block.count("\n") - 3 for block in annotate_sentences(sentences if round_index else [], models, process_count)
    )
