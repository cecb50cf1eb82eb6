"""Shared test utilities: subprocesses, toy data, tiny networks and brute-force enumeration of trees."""

import itertools
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from baseline.interface import BaselineModel
from lmcore.data.corpus import Corpus
from lmcore.data.reader import Sentence
from lmcore.data.vocabulary import Vocabulary
from lmcore.lm.learner import WordLearner
from tlm.interface import TLMModel

ROOT = Path(__file__).parent.parent
TINY_OPTIONS = ["--wemb", "8", "--hidden-gen", "8", "--rate", "0.02"]
WORDS = ["the", "cat", "dogs", "sees", "run", "of", "é", ".", "Paris"]

MODEL_TYPES = {"baseline": BaselineModel, "tlm": TLMModel}
# Every architecture, as arguments of `build_tiny_network`.
MODELS = {
    "baseline": {"model": "baseline"},
    "baseline-as-released": {"model": "baseline", "as_released": True},
    "tlm-mlp": {},
    "tlm-lstm": {"generator": "lstm"},
    "tlm-lstm-as-released": {"generator": "lstm", "as_released": True},
    "no-parser": {"control": "no-parser"},
    "side-parser": {"control": "side-parser"},
    "chain-trees": {"control": "chain-trees"},
}


def start_command(module, *arguments, launcher=(), env=None, **options):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    environment |= {"PYTHONPATH": str(ROOT), **(env or {})}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options}
    return subprocess.Popen([*launcher, sys.executable, "-m", module, *map(str, arguments)], env=environment, **options)


def run_module(module, *arguments, status=0, stdin="", **options):
    process = start_command(module, *arguments, stdin=subprocess.PIPE, **options)
    stdout, stderr = process.communicate(stdin)
    assert process.returncode == status, stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def assert_usage_error(module, *arguments, **options):
    """Assert that the command exits 2 with one line on stderr, and return that line."""
    result = run_module(module, *arguments, status=2, **options)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def wait_until(condition, process):
    deadline = time.monotonic() + 300  # a timeout, so that a failure cannot hang the suite
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def read_checkpoint_step(run_directory):
    if not (run_directory / "checkpoint.npz").exists():
        return -1
    with np.load(run_directory / "checkpoint.npz") as saved:
        return json.loads(saved["notes.json"])["step"]


def is_tree(heads):
    def reaches_root(word):
        for _ in heads:
            word = heads[word - 1] if word else 0
        return word == 0

    return heads.count(0) == 1 and all(reaches_root(word) for word in range(1, len(heads) + 1))


def has_crossing_arcs(heads):
    arcs = [sorted(arc) for arc in enumerate(heads, 1)]
    return any(a < c < b < d for a, b in arcs for c, d in arcs)


def enumerate_trees(length):
    return [list(heads) for heads in itertools.product(range(length + 1), repeat=length) if is_tree(list(heads))]


def sample_tree(length, rng):
    order = rng.sample(range(1, length + 1), length)
    heads = [0] * length
    for index, word in enumerate(order[1:], 1):
        heads[word - 1] = rng.choice(order[:index])
    return heads


def format_conllu(words, heads=None):
    heads = heads or ["_"] * len(words)
    rows = [
        f"{i}\t{word}\t_\tX\t_\t_\t{head}\tdep\t_\t_\n"
        for i, (word, head) in enumerate(zip(words, heads, strict=True), 1)
    ]
    return "".join(rows) + "\n"


def write_treebank(path, sentences, seed, max_length=13):
    rng = random.Random(seed)
    lengths = [rng.randint(1, max_length) for _ in range(sentences)]
    blocks = [format_conllu(rng.choices(WORDS, range(1, len(WORDS) + 1), k=n), sample_tree(n, rng)) for n in lengths]
    path.write_text("".join(blocks), encoding="utf-8")


def randomise_weights(network, standard_deviation):
    """Resample every weight, so that an untrained network's predictions depend on its input."""
    rng, arrays = np.random.default_rng(0), network.parameters.get_arrays()
    network.parameters.assign_arrays({name: rng.normal(0, standard_deviation, arrays[name].shape) for name in arrays})


def build_tiny_network(vocabulary_size, model="tlm", weight_scale=0.0, **options):
    network_type = MODEL_TYPES[model].network_type
    widths = {"wemb": 6, "hidden_gen": 6} | ({"hidden_parse": 5} if model == "tlm" else {})
    network = network_type(network_type.settings_type(**widths | options), vocabulary_size)
    if weight_scale:
        randomise_weights(network, weight_scale)
    return network


def build_toy_corpus(sentences=7, seed=0, max_length=9):
    """Return a corpus of projective trees over WORDS, and its vocabulary."""
    rng, vocabulary = random.Random(seed), Vocabulary(WORDS)
    lengths = [1, *(rng.randint(1, max_length) for _ in range(sentences - 1))]
    corpus = Corpus.encode([Sentence(rng.choices(WORDS, k=n), sample_tree(n, rng)) for n in lengths], vocabulary)
    return corpus.projectivise_trees()[0], vocabulary


def get_cursor_type(network):
    return MODEL_TYPES[network.name].cursor_type


def build_learner(network, corpus):
    return WordLearner(network, get_cursor_type(network), corpus, corpus)
