"""The demo's language: a small dependency grammar in which verbs agree with distant subjects.

    the dog near these old cats that a bird sees sleeps .

Every sentence has one derivation, because a noun takes at most one postmodifier and no other word takes any. A
sentence's probability therefore equals that of its derivation, and the language's entropy equals the grammar's.
"""

import json
import math
import random
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

import numpy as np

from experiments.outputs import write_outputs
from lmcore.cli.command import CommandParser, build_integer_type, run_command

type Rules = dict[str, dict[str, float]]  # the probability of each expansion, by left-hand symbol


def build_zipf_distribution(words: str) -> dict[str, float]:
    """Return a probability for each of the space-separated `words`, inversely proportional to its rank."""
    weights = {word: 1 / rank for rank, word in enumerate(words.split(), 1)}
    return {word: weight / sum(weights.values()) for word, weight in weights.items()}


# {n} is sg or pl throughout a rule. The unlabelled symbol is the head, and each SYMBOL:label is its dependant.
PHRASES: Rules = {
    "S": {"NP.sg:nsubj VP.sg PUNCT:punct": 0.5, "NP.pl:nsubj VP.pl PUNCT:punct": 0.5},
    "VP.{n}": {"VERB.alone.{n}": 0.3, "VERB.alone.{n} ADV:advmod": 0.2, "VERB.object.{n} NP:obj": 0.5},
    "NP": {"NP.sg": 0.5, "NP.pl": 0.5},
    "NP.{n}": {"BARE.{n}": 0.55, "BARE.{n} PP:nmod": 0.25, "BARE.{n} CLAUSE.{n}:acl:relcl": 0.2},
    "BARE.{n}": {"DET.{n}:det NOUN.{n}": 0.7, "DET.{n}:det ADJ:amod NOUN.{n}": 0.3},
    "PP": {"ADP:case NP": 1.0},
    "CLAUSE.{n}": {
        "PRON:nsubj VERB.object.{n} NP:obj": 0.6,
        "PRON:obj BARE.sg:nsubj VERB.object.sg": 0.2,
        "PRON:obj BARE.pl:nsubj VERB.object.pl": 0.2,
    },
}
# A word class's name begins with its UPOS tag.
WORDS: Rules = {
    "DET.sg": build_zipf_distribution("the a this"),
    "DET.pl": build_zipf_distribution("the some these"),
    "NOUN.sg": build_zipf_distribution("dog cat bird farmer child pilot"),
    "NOUN.pl": build_zipf_distribution("dogs cats birds farmers children pilots"),
    "VERB.alone.sg": build_zipf_distribution("sleeps sings waits laughs"),
    "VERB.alone.pl": build_zipf_distribution("sleep sing wait laugh"),
    "VERB.object.sg": build_zipf_distribution("sees follows likes helps"),
    "VERB.object.pl": build_zipf_distribution("see follow like help"),
    "ADJ": build_zipf_distribution("old small happy clever"),
    "ADV": build_zipf_distribution("quietly often today"),
    "ADP": build_zipf_distribution("near behind with"),
    "PRON": build_zipf_distribution("that"),
    "PUNCT": build_zipf_distribution("."),
}
RULES: Rules = WORDS | {
    symbol.format(n=number): {expansion.format(n=number): probability for expansion, probability in choices.items()}
    for symbol, choices in PHRASES.items()
    for number in ("sg", "pl")
}


@dataclass
class Word:
    """A token with its UPOS tag, its head's position (0 for the root) and its dependency label."""

    form: str
    tag: str
    head: int = 0
    label: str = "root"


@dataclass
class Sentence:
    """A sampled sentence with the log probability of its derivation."""

    words: list[Word] = field(default_factory=list)
    log_prob: float = 0.0

    def expand_symbol(self, symbol: str, rng: random.Random) -> int:
        """Append a phrase sampled from `symbol`, and return the 1-based position of its head."""
        [expansion] = rng.choices(list(RULES[symbol]), list(RULES[symbol].values()))
        self.log_prob += math.log(RULES[symbol][expansion])
        if symbol in WORDS:
            self.words.append(Word(expansion, symbol.split(".")[0]))
            return len(self.words)
        parts = [part.partition(":") for part in expansion.split()]
        children = [(self.expand_symbol(child, rng), label) for child, _, label in parts]
        [head] = [position for position, label in children if not label]
        for position, label in children:
            if label:
                self.words[position - 1].head, self.words[position - 1].label = head, label
        return head

    def format_text(self) -> str:
        """Return the word forms, separated by spaces."""
        return " ".join(word.form for word in self.words)

    def format_conllu(self) -> str:
        """Return the sentence's CoNLL-U block."""
        rows = (f"{i}\t{w.form}\t_\t{w.tag}\t_\t_\t{w.head}\t{w.label}\t_\t_\n" for i, w in enumerate(self.words, 1))
        return f"# text = {self.format_text()}\n{''.join(rows)}\n"


def sample_sentences(count: int, rng: random.Random) -> list[Sentence]:
    """Return `count` independent samples from the grammar."""
    sentences = [Sentence() for _ in range(count)]
    for sentence in sentences:
        sentence.expand_symbol("S", rng)
    return sentences


def compute_perplexity(sentences: list[Sentence]) -> float:
    """Return the grammar's perplexity on `sentences`, counting one end-of-sentence token for each."""
    return math.exp(-sum(s.log_prob for s in sentences) / sum(len(s.words) + 1 for s in sentences))


def compute_true_perplexity() -> float:
    """Return exp(entropy per token) of the language, from each symbol's expected count in a sentence."""
    indices = {symbol: index for index, symbol in enumerate(RULES)}
    child_counts = np.zeros((len(RULES), len(RULES)))  # [child, parent]: the expected count in one expansion
    for symbol in RULES.keys() - WORDS.keys():
        for expansion, probability in RULES[symbol].items():
            for part in expansion.split():
                child_counts[indices[part.partition(":")[0]], indices[symbol]] += probability
    identity = np.eye(len(RULES))
    counts = dict(zip(RULES, np.linalg.solve(identity - child_counts, identity[indices["S"]]), strict=True))
    entropy = -sum(counts[symbol] * p * math.log(p) for symbol in RULES for p in RULES[symbol].values())
    return math.exp(entropy / (sum(counts[symbol] for symbol in WORDS) + 1))


def write_dataset(output_directory: Path, train_size: int, seed: int) -> None:
    """Write raw text and a treebank to raw/ in `output_directory`, and the true perplexities to truth.json.

    The training text has `train_size` sentences, and the development and test texts a tenth as many. Each treebank
    split is a separate sample, a quarter of the size of its text.

    Raises:
        UserError: One of these files exists, and this function did not write it.
    """
    rng, texts = random.Random(seed), {}
    perplexities = {"perplexity": compute_true_perplexity()}
    for split, count in {"train": train_size, "dev": train_size // 10, "test": train_size // 10}.items():
        sentences = sample_sentences(count, rng)
        paragraphs = map(" ".join, batched(map(Sentence.format_text, sentences), 5, strict=False))
        texts[f"raw/{split}.txt"] = "\n\n".join(paragraphs) + "\n"
        trees = "".join(map(Sentence.format_conllu, sample_sentences(count // 4, rng)))
        texts[f"raw/treebank/demo-{split}.conllu"] = trees
        if split != "train":
            perplexities[split] = compute_perplexity(sentences)
    texts["truth.json"] = json.dumps(perplexities, indent=1) + "\n"
    (output_directory / "raw").mkdir(parents=True, exist_ok=True)
    write_outputs(output_directory / ".grammar.files.json", {name: text.encode() for name, text in texts.items()})


def main() -> None:
    """Run the command."""
    parser = CommandParser(description="Write text and a treebank to OUT/raw, and true perplexities to OUT/truth.json.")
    parser.add_argument("out", type=Path, metavar="OUT", help="the output directory")
    parser.add_argument("--sentences", type=build_integer_type(40), default=4000, help="sentences in the training text")
    parser.add_argument("--seed", type=int, default=1, help="the random seed")
    options = parser.parse_args()
    write_dataset(options.out, options.sentences, options.seed)


if __name__ == "__main__":
    run_command(main)
