"""The transition-based BIST parser (Kiperwasser and Goldberg 2016), batched across sentences."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lmcore.arrays import Floats, Ints
from lmcore.data.batching import build_scoring_batches
from lmcore.data.corpus import Corpus
from lmcore.data.vocabulary import Vocabulary
from lmcore.engine import Expression, dy, gather_rows, value
from lmcore.nn.layers import MLP, BiLSTM, Linear
from lmcore.nn.parameters import Parameters
from lmcore.run_directory import BEST_WEIGHTS_FILE, RunDirectory
from lmcore.runtime.files import read_json
from lmcore.settings import Settings, define_option
from lmcore.syntax.arc_hybrid import LEFT, RIGHT, SHIFT, Configuration, compute_legal_actions

MODEL_NAME = "bist"
INVENTORY_FILE = "inventory.json"  # the tag set and the label set
STACK_ITEMS = 3
_NUMBER_PATTERN = re.compile(r"\d[\d,.]*")

type Tree = tuple[list[int], list[str]]  # heads and labels
# Maps the unfinished sentences' indices, configurations, feature rows [active, STACK_ITEMS + 1] and move scores
# [active, moves] to the move that each one takes, [active].
type MovePolicy = Callable[[list[int], list[Configuration], Ints, Floats], Ints]


@dataclass(frozen=True, kw_only=True)
class ParserSettings(Settings):
    """The parser's hyperparameters."""

    epochs: int = define_option(30, "the maximum number of epochs", minimum=1)
    patience: int = define_option(5, "stop after this many epochs without improvement")
    batch: int = define_option(32, "sentences in a batch", minimum=1)
    rate: float = define_option(2e-3, "Adam's learning rate")
    word_width: int = define_option(100, "the width of the word embeddings", minimum=1)
    tag_width: int = define_option(25, "the width of the tag embeddings", minimum=1)
    lstm_width: int = define_option(125, "the width of each direction of the BiLSTM", minimum=1)
    mlp_width: int = define_option(100, "the width of each MLP", minimum=1)


def normalise_word(word: str) -> str:
    """Return `0` for a number, and the lower-cased `word` otherwise."""
    return "0" if _NUMBER_PATTERN.fullmatch(word) else word.lower()


class BISTParser:
    """A greedy arc-hybrid parser over BiLSTM token vectors.

    A move is an action with a label. Moves are indexed as SHIFT, then LEFT with each label, then RIGHT with each label.
    """

    def __init__(self, settings: ParserSettings, words: Vocabulary, tags: Sequence[str], labels: Sequence[str]) -> None:
        self.words, self.tags, self.labels = words, Vocabulary(tags), list(labels)
        self.move_actions = np.array([SHIFT] + [LEFT] * len(labels) + [RIGHT] * len(labels))
        self.move_labels = np.array([-1, *range(len(labels)), *range(len(labels))])

        self.parameters = parameters = Parameters(settings.seed)
        self.word_embeddings = parameters.add_lookup_table("words", len(words), settings.word_width)
        self.tag_embeddings = parameters.add_lookup_table("tags", len(self.tags), settings.tag_width)
        self.encoder = BiLSTM(parameters, "encoder", settings.word_width + settings.tag_width, settings.lstm_width, 2)
        self.padding = parameters.add_bias("empty", 2 * settings.lstm_width)
        input_width, width = 2 * settings.lstm_width * (STACK_ITEMS + 1), settings.mlp_width
        self.action_mlp = MLP(parameters, "action", input_width, width, 1)
        self.action_output = Linear(parameters, "action.output", width, 3)
        self.label_mlp = MLP(parameters, "label", input_width, width, 1)
        self.label_output = Linear(parameters, "label.output", width, len(self.move_actions))

    @classmethod
    def load(cls, directory: Path) -> BISTParser:
        """Return the parser in the run `directory`, with the weights of its best epoch."""
        run, inventory = RunDirectory(directory), read_json(directory / INVENTORY_FILE)
        parser = cls(run.read_settings(MODEL_NAME, ParserSettings), run.read_vocabulary(), **inventory)
        run.load_arrays(BEST_WEIGHTS_FILE, parser.parameters.get_arrays())
        return parser

    def convert_to_ids(self, words: Sequence[Sequence[str]], tags: Sequence[Sequence[str]]) -> tuple[Corpus, Corpus]:
        """Return the ids of the sentences' normalised `words` and of their `tags`."""
        word_ids = Corpus.from_ids(self.words.encode(map(normalise_word, sentence)) for sentence in words)
        return word_ids, Corpus.from_ids(map(self.tags.encode, tags))

    def encode_tokens(self, words: Corpus, tags: Corpus) -> Expression:
        """Start a new graph, and return the token vectors, shape [1 + tokens, 2 * lstm_width].

        Row 0 is the padding vector of an empty stack position. Each sentence's `<EOS>` represents its root.
        """
        self.parameters.new_graph()
        embedded = dy.concatenate([self.word_embeddings.lookup(words.tokens), self.tag_embeddings.lookup(tags.tokens)])
        return dy.concatenate_to_batch([self.padding, self.encoder.transduce(embedded, words.sizes)])

    def score_moves(self, vectors: Expression, features: Ints) -> tuple[Expression, Expression]:
        """Score a batch of configurations. A move's total score is its action score plus its label score.

        Args:
            vectors: The result of `encode_tokens`.
            features: The rows of `vectors` for the top stack items and the buffer's first item, shape
                [configurations, STACK_ITEMS + 1].

        Returns:
            The action scores, shape [configurations, 3], and the label scores, shape [configurations, moves].
        """
        inputs = gather_rows(vectors, features)
        return self.action_output(self.action_mlp(inputs)), self.label_output(self.label_mlp(inputs))

    def derive_trees(self, words: Corpus, vectors: Expression, choose_moves: MovePolicy) -> list[Tree]:
        """Parse a batch, with one move per step in every unfinished sentence.

        Args:
            words: The sentences' word ids.
            vectors: The result of `encode_tokens` for `words`.
            choose_moves: Selects the moves of each step. Illegal moves have a score of minus infinity.

        Returns:
            Each sentence's heads and labels.
        """
        configurations = [Configuration(size - 1) for size in words.sizes.tolist()]
        labels = [["root"] * len(configuration.heads) for configuration in configurations]
        while active_indices := [index for index, c in enumerate(configurations) if not c.is_terminal]:
            active = [configurations[index] for index in active_indices]
            positions = np.array([[*c.get_top_items(STACK_ITEMS), c.buffer] for c in active])
            features = np.where(positions > 0, positions + words.starts[active_indices, None], 0)
            action_scores, label_scores = map(value, self.score_moves(vectors, features))
            legal = compute_legal_actions((positions[:, :STACK_ITEMS] > 0).sum(1), [c.is_at_root for c in active])
            scores = np.where(legal, action_scores, -np.inf)[:, self.move_actions] + label_scores
            moves = choose_moves(active_indices, active, features, scores)
            actions, label_ids = self.move_actions[moves].tolist(), self.move_labels[moves].tolist()
            for index, configuration, action, label in zip(active_indices, active, actions, label_ids, strict=True):
                if action == RIGHT or (action == LEFT and not configuration.is_at_root):
                    labels[index][configuration.stack[-1] - 1] = self.labels[label]
                configuration.apply_action(action)
        return [(configuration.heads, labels[index]) for index, configuration in enumerate(configurations)]

    def parse_sentences(self, words: Sequence[Sequence[str]], tags: Sequence[Sequence[str]]) -> list[Tree]:
        """Return the heads and labels of each sentence's greedy parse, given its `words` and UPOS `tags`."""
        word_ids, tag_ids = self.convert_to_ids(words, tags)
        trees: dict[int, Tree] = {}
        for indices in build_scoring_batches(word_ids.sizes, 128, 4096):
            batch = word_ids.select_sentences(indices)
            vectors = self.encode_tokens(batch, tag_ids.select_sentences(indices))
            batch_trees = self.derive_trees(batch, vectors, lambda _, __, ___, scores: scores.argmax(1))
            trees.update(zip(indices.tolist(), batch_trees, strict=True))
        return [trees[index] for index in range(len(words))]
