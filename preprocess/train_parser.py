"""Train the BIST parser: hinge loss, a dynamic oracle with exploration, and word dropout."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import override

import numpy as np

from lmcore.arrays import Floats, Ints
from lmcore.data.batching import build_training_batches
from lmcore.data.reader import Sentence
from lmcore.data.vocabulary import UNK, Vocabulary
from lmcore.engine import dy
from lmcore.nn.optimisers import Adam
from lmcore.randomness import create_rng
from lmcore.run_directory import RunSpecification, collect_vocabulary_files, describe_file
from lmcore.syntax.arc_hybrid import SHIFT, Configuration, compute_action_costs
from lmcore.syntax.trees import is_projective, projectivise_tree
from lmcore.training import Learner, Sums, Training
from preprocess.bist_parser import INVENTORY_FILE, MODEL_NAME, BISTParser, ParserSettings, Tree, normalise_word

WORD_DROPOUT = 0.25  # a word seen n times is replaced by UNK with probability 0.25 / (0.25 + n)
EXPLORATION_RATE = 0.1  # the probability of taking the best incorrect move when it trails by less than MARGIN
MARGIN = 1.0


def count_attachments(sentences: Sequence[Sentence], trees: Sequence[Tree]) -> Sums:
    """Compare the predicted `trees` with the gold `sentences`, including punctuation and label subtypes.

    Returns:
        The counts of `words`, of correct heads (`attached`), and of correct heads with correct labels (`labelled`).
    """
    counts = {"words": 0.0, "attached": 0.0, "labelled": 0.0}
    for sentence, (heads, labels) in zip(sentences, trees, strict=True):
        attached = np.equal(sentence.heads or [], heads)
        counts["words"] += len(heads)
        counts["attached"] += int(attached.sum())
        counts["labelled"] += int((attached & np.equal(sentence.get_column("deprel"), labels)).sum())
    return counts


def compute_attachment_scores(counts: Sums) -> dict[str, float]:
    """Return the unlabelled and labelled attachment scores, in percent, from the result of `count_attachments`."""
    return {"uas": 100 * counts["attached"] / counts["words"], "las": 100 * counts["labelled"] / counts["words"]}


class ParserLearner(Learner):
    """Trains a BISTParser on the `train` sentences, and selects the best epoch by its UAS on `dev`."""

    score_name = "dev_uas"
    higher_is_better = True

    def __init__(self, settings: ParserSettings, train: Sequence[Sentence], dev: Sequence[Sentence]) -> None:
        self.settings, self.dev = settings, dev
        words, tags = [sentence.words for sentence in train], [sentence.get_column("upos") for sentence in train]
        labels = [sentence.get_column("deprel") for sentence in train]
        counts = Counter(normalise_word(word) for sentence in words for word in sentence)
        self.inventory = {
            "tags": sorted({tag for sentence in tags for tag in sentence}),
            "labels": sorted({label for sentence in labels for label in sentence} - {"root"}) or ["dep"],
        }
        self.parser = BISTParser(settings, Vocabulary.from_counts(counts, len(counts) + 1), **self.inventory)
        self.parameters = self.parser.parameters
        self.optimisers = {"optimiser": Adam(self.parameters)}

        self.words, self.tags = self.parser.convert_to_ids(words, tags)
        self.drop_rates = WORD_DROPOUT / (WORD_DROPOUT + self.words.count_tokens(len(self.parser.words)))
        self.heads = [projectivise_tree(sentence.heads or []) for sentence in train]
        label_ids = {label: index for index, label in enumerate(self.parser.labels)}
        self.labels = [[label_ids.get(label, -1) for label in sentence] for sentence in labels]

    @override
    def build_batches(self, epoch: int) -> list[Ints]:
        rng = create_rng(self.settings.seed, "order", epoch)
        return build_training_batches(self.words.sizes, self.settings.batch, True, rng)

    @override
    def train_batch(self, batch: Ints, step: int) -> Sums:
        parser, rng = self.parser, create_rng(self.settings.seed, "noise", step)
        words, tags = self.words.select_sentences(batch), self.tags.select_sentences(batch)
        dropped = rng.random(len(words.tokens)) < self.drop_rates[words.tokens]
        vectors = parser.encode_tokens(replace(words, tokens=np.where(dropped, UNK, words.tokens)), tags)
        violations = []  # each row has a configuration's features, its best correct move and its best incorrect move

        def choose_moves(active: list[int], states: list[Configuration], features: Ints, scores: Floats) -> Ints:
            mask = self._compute_oracle_mask(batch[active], states, np.isfinite(scores))
            correct_scores, incorrect_scores = np.where(mask, scores, -np.inf), np.where(mask, -np.inf, scores)
            correct, incorrect = correct_scores.argmax(1), incorrect_scores.argmax(1)
            margins = correct_scores.max(1) - incorrect_scores.max(1)
            violations.append(np.column_stack([features, correct, incorrect])[margins < MARGIN])
            explore = (margins < 0) | ((margins < MARGIN) & (rng.random(len(margins)) < EXPLORATION_RATE))
            return np.where(explore, incorrect, correct)

        parser.derive_trees(words, vectors, choose_moves)
        rows, loss = np.concatenate(violations), 0.0
        if len(rows):
            actions, labels = parser.score_moves(vectors, rows[:, :-2])
            correct_scores, incorrect_scores = (
                dy.pick_batch(actions, parser.move_actions[moves].tolist()) + dy.pick_batch(labels, moves.tolist())
                for moves in rows[:, -2:].T
            )
            hinge_loss = dy.sum_batches(incorrect_scores - correct_scores + MARGIN)
            loss = hinge_loss.scalar_value()
            self.parameters.backward(hinge_loss * (1 / len(batch)))
            self.optimisers["optimiser"].step(self.settings.rate)
        return {"loss": loss, "tokens": len(words.tokens)}

    def _compute_oracle_mask(self, indices: Ints, configurations: list[Configuration], legal: np.ndarray) -> np.ndarray:
        """Return which moves are correct for the training sentences `indices`, shape [sentences, moves].

        A correct move is `legal` and has the minimum cost. If it attaches the top item to its gold head, it must also
        have the gold label.
        """
        costs, expected_labels = [], []  # one per action; an expected label of -1 accepts any label
        for index, configuration in zip(indices.tolist(), configurations, strict=True):
            heads, (top, second) = self.heads[index], configuration.get_top_items(2)
            costs.append(compute_action_costs(configuration, heads))
            head, label = (heads[top - 1], self.labels[index][top - 1]) if top else (0, -1)
            expected_labels.append([-1, label if head == configuration.buffer else -1, label if head == second else -1])
        actions = self.parser.move_actions
        move_costs = np.where(legal, np.array(costs)[:, actions], np.inf)
        expected = np.array(expected_labels)[:, actions]
        label_matches = (actions == SHIFT) | (expected < 0) | (expected == self.parser.move_labels)
        return np.asarray((move_costs == move_costs.min(1, keepdims=True)) & label_matches)

    @override
    def evaluate_dev_set(self) -> Sums:
        words, tags = [sentence.words for sentence in self.dev], [sentence.get_column("upos") for sentence in self.dev]
        return count_attachments(self.dev, self.parser.parse_sentences(words, tags))

    @override
    def compute_metrics(self, train: Sums, dev: Sums) -> dict[str, float]:
        scores = {f"dev_{name}": score for name, score in compute_attachment_scores(dev).items()}
        return {"train_loss": train["loss"] / train["tokens"], **scores}


def train_parser(
    settings: ParserSettings,
    paths: Mapping[str, Path],
    treebank: Mapping[str, Sequence[Sentence]],
    run_directory: Path,
    checkpoint_every: float,
) -> None:
    """Train a parser in `run_directory`, or resume its training.

    Args:
        settings: The parser's hyperparameters.
        paths: The treebank's files by split, whose checksums are recorded in run.json.
        treebank: The sentences of those files, by split.
        run_directory: Receives the checkpoints and the best weights.
        checkpoint_every: The value of `--checkpoint-every`.
    """
    learner = ParserLearner(settings, treebank["train"], treebank["dev"])
    data = {split: describe_file(paths[split]) for split in ("train", "dev")}
    data["train"]["lifted"] = sum(not is_projective(sentence.heads or []) for sentence in treebank["train"])
    files = collect_vocabulary_files(learner.parser.words) | {INVENTORY_FILE: json.dumps(learner.inventory).encode()}
    Training(learner, RunSpecification(MODEL_NAME, settings, data, files), run_directory, checkpoint_every).run_epochs()
