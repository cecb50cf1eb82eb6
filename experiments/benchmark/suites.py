"""The parts of the benchmark for the baseline and the TLM. Each returns its entry in timings.json.

In the names of cases, "ours" is this project, "peer" is PyTorch, and "limit" is the roofline.
"""

import importlib.util
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from experiments.benchmark import roofline, workloads
from experiments.benchmark.timing import BenchmarkCase, run_benchmark
from experiments.runner.recipe import list_recipes, read_recipe
from lmcore.cli.options import build_settings, build_training_parser
from lmcore.errors import UserError
from lmcore.runtime.logs import logger
from lmcore.settings import LanguageModelSettings

MODELS: dict[str, dict[str, Any]] = {
    "baseline": {"model": "baseline", "settings": {}},
    "tlm-mlp": {"model": "tlm", "settings": {}},
    "tlm-lstm": {"model": "tlm", "settings": {"generator": "lstm"}},
}
ROOFLINE_CASE = BenchmarkCase(f"{roofline.__name__}:prepare_matrix_products")
AVX2_ENVIRONMENT = {"OPENBLAS_CORETYPE": "Haswell"}  # selects the BLAS kernel of a processor without AVX-512
BATCHES_PER_ROUND, SMALL_BATCHES_PER_ROUND, PRETRAINING_BATCHES = 4, 30, 400
MAX_DECODING_ROUNDS = 3


@dataclass(frozen=True)
class BenchmarkContext:
    """The directories and the round count that all parts share."""

    corpus_directory: Path
    scratch_directory: str
    round_count: int

    def build_case(self, function: str, name: str, overrides: Any = (), **arguments: Any) -> BenchmarkCase:
        """Return the case that calls `workloads.<function>` for `MODELS[name]`, with `overrides` to its settings."""
        arguments |= MODELS[name] | {"settings": MODELS[name]["settings"] | dict(overrides)}
        return BenchmarkCase(f"{workloads.__name__}:{function}", arguments | {"directory": self.scratch_directory})

    def count_forward_operations(self, name: str) -> float:
        """Return the forward floating-point operations per token of `MODELS[name]`, on every 20th sentence."""
        learner = workloads.build_learner(self.scratch_directory, **MODELS[name])
        corpus = learner.train.select_sentences(np.arange(0, len(learner.train), 20))
        return roofline.count_forward_operations(learner.network, corpus)


def read_recipe_settings(recipe: str, run_name: str, settings_type: type[LanguageModelSettings]) -> dict[str, Any]:
    """Return the settings with which the built-in `recipe` trains the run `run_name`."""
    stages, _ = read_recipe(list_recipes()[recipe], Path("out"), Path("data"), 1, 1, [], [])
    (command,) = (stage.command for stage in stages if stage.name == f"{run_name}/train")
    options = build_training_parser(None, settings_type).parse_args(command[command.index("--train") :])
    return asdict(build_settings(settings_type, options))


def time_training(context: BenchmarkContext) -> dict[str, Any]:
    """Time training and checkpointing of each model at the thesis's size."""
    results, build_case, batch_count = {}, context.build_case, BATCHES_PER_ROUND
    for name in MODELS:
        logger.info(f"training {name}")
        cases = {
            "limit": ROOFLINE_CASE,
            "ours": build_case("prepare_training", name, batch_count=batch_count),
            "peer": build_case("prepare_torch_training", name, batch_count=batch_count),
            "autobatched": build_case("prepare_training", name, {"dynet_autobatch": 1}, batch_count=batch_count),
            "ours, 2 threads": build_case("prepare_training", name, batch_count=batch_count, thread_count=2),
            "peer, 2 threads": build_case("prepare_torch_training", name, batch_count=batch_count, thread_count=2),
            "save": build_case("prepare_checkpointing", name, loading=False),
            "load": build_case("prepare_checkpointing", name, loading=True),
        }
        cases |= {f"{key}, AVX2": replace(cases[key], environment=AVX2_ENVIRONMENT) for key in ("limit", "ours")}
        if importlib.util.find_spec("mpi4py"):
            cases["ours, 2 ranks"] = replace(cases["ours"], rank_count=2)
        timings = run_benchmark(cases, context.round_count)
        results[name] = timings | {"batches": batch_count, "operations": 3 * context.count_forward_operations(name)}
    return results


def time_small_models(context: BenchmarkContext) -> dict[str, Any]:
    """Time training of each model with the settings of the `quick` recipe."""
    results = {}
    for name in MODELS:
        logger.info(f"training a small {name}")
        overrides = read_recipe_settings("quick", name, workloads.NETWORK_TYPES[MODELS[name]["model"]].settings_type)
        cases = {
            "ours": context.build_case("prepare_training", name, overrides, batch_count=SMALL_BATCHES_PER_ROUND),
            "peer": context.build_case("prepare_torch_training", name, overrides, batch_count=SMALL_BATCHES_PER_ROUND),
        }
        results[name] = run_benchmark(cases, 2 * context.round_count)  # short rounds are noisier, so run more
    return results


def require_decoding_corpus(context: BenchmarkContext, sentence_count: int) -> None:
    """Raise `UserError` if a round of `time_decoding` would get none of the `sentence_count` training sentences."""
    if sentence_count <= (limit := min(context.round_count, MAX_DECODING_ROUNDS) * workloads.SCORED_SENTENCES):
        cause = f"has {sentence_count:,} sentences, but the part `decoding` needs more than {limit:,}"
        advice = "use a larger --corpus, or omit that part from --parts"
        raise UserError(f"{context.corpus_directory / 'train.conllu'}: {cause}; {advice}")


def time_decoding(context: BenchmarkContext) -> dict[str, Any]:
    """Time scoring and sampling with each model at the thesis's size."""
    logger.info("pretraining a parser")
    workloads.pretrain_parser(context.scratch_directory, PRETRAINING_BATCHES)
    results = {}
    for name in MODELS:
        logger.info(f"scoring and sampling with {name}")
        pretrained = name == "tlm-mlp"
        cases = {
            "limit": ROOFLINE_CASE,
            "score": context.build_case("prepare_scoring", name, pretrained=pretrained, particles=1),
            "sample": context.build_case("prepare_sampling", name, pretrained=pretrained),
        }
        if pretrained:
            cases["32 particles"] = context.build_case("prepare_scoring", name, pretrained=True, particles=32)
        timings = run_benchmark(cases, min(context.round_count, MAX_DECODING_ROUNDS))
        results[name] = timings | {"operations": context.count_forward_operations(name)}
    return results


def time_corpus_scaling(context: BenchmarkContext) -> dict[str, Any]:
    """Time loading the training split and ten copies of it, and preprocessing with one and two processes."""
    logger.info("loading one copy and ten copies of the corpus, and preprocessing")
    train_path = context.corpus_directory / "train.conllu"
    tenfold_path = Path(context.scratch_directory, "tenfold.conllu")
    with tenfold_path.open("wb") as destination:
        for _ in range(10):
            with train_path.open("rb") as source:
                shutil.copyfileobj(source, destination)

    def build_case(function: str, **arguments: Any) -> BenchmarkCase:
        arguments["corpus_directory"] = str(context.corpus_directory)
        return BenchmarkCase(f"{workloads.__name__}:{function}", arguments)

    cases = {
        "read the training split": build_case("prepare_corpus_loading", train_path=str(train_path)),
        "read ten copies of it": build_case("prepare_corpus_loading", train_path=str(tenfold_path)),
        "truecase, tag and parse on one core": build_case("prepare_preprocessing", process_count=1),
        "the same on two": build_case("prepare_preprocessing", process_count=2),
    }
    return run_benchmark(cases, 1)
