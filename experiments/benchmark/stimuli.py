"""The benchmark's part `stimuli`: the commands that score raw text, all on the same generated sentences."""

import io
import json
import logging
import runpy
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import batched
from pathlib import Path
from typing import Any

import baseline
from experiments.benchmark import workloads
from experiments.benchmark.suites import MODELS, PRETRAINING_BATCHES, BenchmarkContext, read_recipe_settings
from experiments.benchmark.tables import Timings, format_comparison, format_median, format_speedup
from experiments.benchmark.timing import BenchmarkCase, TimedRound, compute_rates, run_benchmark
from lmcore.data.pairs import BAD_KEY, GOOD_KEY
from lmcore.data.vocabulary import UNKNOWN_SPELLINGS
from lmcore.data.writer import write_delimited
from lmcore.lm.learner import WordLearner
from lmcore.lm.train import read_corpora, start_engine
from lmcore.run_directory import BEST_WEIGHTS_FILE, RunDirectory
from lmcore.runtime.files import write_json, write_text
from lmcore.runtime.logs import logger

RUN_NAMES = "baseline", "tlm-mlp"
SENTENCE_COUNT, SENTENCES_PER_TEXT, MAX_SENTENCE_LENGTH = 1000, 10, 30
REFERENCE_CASE = "surprisal --tokenise"
_TABLE_COMMAND = "surprisal table.csv --column word --group item --order zone"
# For each case: its command, whose first argument is a file of `write_inputs`, and its target relative cost.
CASES = {
    REFERENCE_CASE: ("surprisal sentences.txt --tokenise", 1),
    "a table": (_TABLE_COMMAND, 1),
    "pairs": ("pairs pairs.jsonl", 1),
    "syntaxgym": ("syntaxgym suite.json", 1),
    "surprisal --predictors": ("surprisal sentences.txt --tokenise --predictors", 2),
    "a table with --predictors": (f"{_TABLE_COMMAND} --predictors", 2),
}


def time_stimuli(context: BenchmarkContext) -> dict[str, Any]:
    """Time each of `CASES` with briefly trained runs that have the settings of the `quick` recipe."""
    directory = Path(context.scratch_directory)
    for name in RUN_NAMES:
        logger.info(f"pretraining a small {name}")
        _pretrain_run(name, context.corpus_directory, directory / name)
    word_count = write_inputs(_generate_sentences(directory / "baseline"), directory)
    results = {}
    for name in RUN_NAMES:
        logger.info(f"scoring stimuli with {name}")
        cases = {}
        for case_name, (command_line, _) in CASES.items():
            command, file_name, *options = command_line.split()
            arguments = [str(directory / name), str(directory / file_name), *options, "--threads", "1"]
            cases[case_name] = BenchmarkCase(
                f"{__name__}:prepare_command",
                {"module": f"{MODELS[name]['model']}.{command}", "arguments": arguments, "word_count": word_count},
            )
        results[name] = run_benchmark(cases, context.round_count)
    return results


def prepare_command(module: str, arguments: list[str], word_count: int) -> TimedRound:
    """Set up running the command `module` in process. A round includes loading the run, but not the imports."""
    logger.setLevel(logging.WARNING)
    sys.argv[1:] = arguments

    def run_round(_: int) -> float:
        with redirect_stdout(io.StringIO()):
            runpy.run_module(module, run_name="__main__")
        return word_count

    return run_round


def write_inputs(sentences: Sequence[Sequence[str]], directory: Path) -> int:
    """Write an even number of raw `sentences` in each format that `CASES` reads, and return their word count."""
    write_text(directory / "sentences.txt", "".join(f"{' '.join(words)}\n" for words in sentences))
    texts = batched(sentences, SENTENCES_PER_TEXT, strict=False)
    rows = [
        (item, zone, word)
        for item, text in enumerate(texts, 1)
        for zone, word in enumerate((word for words in text for word in words), 1)
    ]
    write_delimited(table := io.StringIO(), [("item", "zone", "word"), *rows])
    write_text(directory / "table.csv", table.getvalue())
    pairs = list(batched(sentences, 2, strict=True))
    lines = (json.dumps({GOOD_KEY: " ".join(good), BAD_KEY: " ".join(bad)}) for good, bad in pairs)
    write_text(directory / "pairs.jsonl", "".join(f"{line}\n" for line in lines))
    items = [{"conditions": [_build_condition("good", good), _build_condition("bad", bad)]} for good, bad in pairs]
    write_json(directory / "suite.json", {"predictions": ["(2;%good%) < (2;%bad%)"], "items": items})
    return len(rows)


def format_stimuli_section(models: Timings) -> list[str]:
    """Format the result of `time_stimuli`."""

    def build_column(timings: Timings) -> dict[str, str]:
        return {f"words/s: {REFERENCE_CASE}": format_median(compute_rates(timings[REFERENCE_CASE]))} | {
            f"cost of {name} (target: at most {target})": format_speedup(timings, REFERENCE_CASE, name)
            for name, (_, target) in CASES.items()
            if name != REFERENCE_CASE
        }

    description = (
        f"Every command loads a small run and scores the same {SENTENCE_COUNT:,} generated sentences, with its default "
        f"particle count. A cost is its time divided by that of `{REFERENCE_CASE}`."
    )
    return ["## Stimuli", description, format_comparison(models, build_column)]


def _pretrain_run(name: str, corpus_directory: Path, run_directory: Path) -> None:
    """Write a run of `MODELS[name]` that has been trained on `PRETRAINING_BATCHES` batches."""
    model = MODELS[name]["model"]
    network_type = workloads.NETWORK_TYPES[model]
    settings = network_type.settings_type(**read_recipe_settings("quick", name, network_type.settings_type))
    data = read_corpora(settings, corpus_directory / "train.conllu", corpus_directory / "dev.conllu")
    run_directory.mkdir()
    run = RunDirectory(run_directory)
    run.create_or_verify(data.build_specification(model, settings, run))
    train, dev = data.corpora.values()
    start_engine(settings, train)
    learner = WordLearner(network_type(settings, len(data.vocabulary)), workloads.CURSOR_TYPES[model], train, dev)
    for step, batch in enumerate(learner.build_batches(0)[:PRETRAINING_BATCHES]):
        learner.train_batch(batch, step)
    run.save_arrays(BEST_WEIGHTS_FILE, learner.parameters.get_arrays(), {"epoch": 0})


def _generate_sentences(run_directory: Path) -> list[list[str]]:
    """Sample sentences as raw words. Each has one period, at its end, and a nonce word for each `<UNK>`."""
    sentences = []
    for index, sample in enumerate(baseline.load(run_directory).sample(SENTENCE_COUNT, max_length=MAX_SENTENCE_LENGTH)):
        words = [f"wug{index}" if word in UNKNOWN_SPELLINGS else word for word in sample.words]
        text = " ".join(filter(str.isalnum, words)) or "yes"
        sentences.append(f"{text[0].upper()}{text[1:]}.".split())
    return sentences


def _build_condition(name: str, words: Sequence[str]) -> dict[str, Any]:
    parts = words[:2], words[2:4], words[4:]
    regions = [{"region_number": number, "content": " ".join(part)} for number, part in enumerate(parts, 1)]
    return {"condition_name": name, "regions": regions}
