"""Time training, scoring and sampling on WikiText-2, and compare with PyTorch. Run it on two idle cores.

Writes OUT/timings.json and OUT/report.md. Parts that are not run keep their earlier timings.
"""

import importlib.metadata
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from experiments.benchmark import ctc, roofline, stimuli, suites, tables, workloads
from lmcore.cli.command import CommandParser, build_integer_type, run_command
from lmcore.errors import UserError
from lmcore.runtime.cpu import read_processor_name
from lmcore.runtime.files import lock_directory, read_json, write_json, write_text
from lmcore.runtime.threads import set_thread_count
from lmcore.version import VERSION, read_git_commit

# For each part, the function that measures its timings and the function that formats them.
PARTS: dict[str, tuple[Any, Any]] = {
    "training": (suites.time_training, tables.format_training_section),
    "small": (suites.time_small_models, tables.format_small_models_section),
    "decoding": (suites.time_decoding, tables.format_decoding_section),
    "stimuli": (stimuli.time_stimuli, stimuli.format_stimuli_section),
    "scale": (suites.time_corpus_scaling, tables.format_scaling_section),
    "ctc": (ctc.time_ctc_training, ctc.format_ctc_section),
}


def main() -> None:
    """Run the `run_experiments.sh benchmark` command."""
    parser = CommandParser(prog="run_experiments.sh benchmark", description=__doc__)
    add = parser.add_argument
    add("--data-dir", type=Path, default="data", metavar="DIR", help="data directory; missing files are downloaded")
    add("--out", type=Path, default="runs/benchmark", metavar="DIR", help="output directory")
    add("--corpus", type=Path, metavar="DIR", help="a recipe's OUT/corpus (default: WikiText-2 is preprocessed first)")
    add("--parts", nargs="+", choices=list(PARTS), default=list(PARTS), help="parts of the benchmark to run")
    add("--rounds", type=build_integer_type(1), default=5, metavar="N", help="timed rounds per benchmark case")
    options = parser.parse_args()
    corpus_directory = options.corpus or preprocess_wikitext(options.data_dir, options.out / "wikitext")
    timings_path = options.out / "timings.json"
    with lock_directory(options.out), tempfile.TemporaryDirectory(dir=options.out) as scratch_directory:
        timings = read_json(timings_path) if timings_path.exists() else {}
        set_thread_count(2)
        sentence_count = workloads.save_corpus(corpus_directory, scratch_directory)
        context = suites.BenchmarkContext(corpus_directory, scratch_directory, options.rounds)
        if "decoding" in options.parts:
            suites.require_decoding_corpus(context, sentence_count)
        for part in options.parts:
            timings[part] = {"conditions": describe_conditions(), "timings": PARTS[part][0](context)}
            write_json(timings_path, timings)
        write_text(options.out / "report.md", format_benchmark_report(timings))
    print(format_benchmark_report(timings), end="")


def preprocess_wikitext(data_directory: Path, output_directory: Path) -> Path:
    """Run the corpus stage of the `quick` recipe in `output_directory`, and return the corpus directory."""
    arguments = ["quick", "--only", "corpus", "--data-dir", str(data_directory), "--out", str(output_directory)]
    if status := subprocess.call([sys.executable, "-m", "experiments", *arguments], stdout=subprocess.DEVNULL):
        raise UserError(f"{output_directory}: preprocessing WikiText-2 failed with exit status {status}")
    return output_directory / "corpus"


def describe_conditions() -> str:
    """Return one line that names the processor, the BLAS kernel and the library and code versions."""
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("numpy", "torch"))
    hardware = f"{read_processor_name()}; OpenBLAS kernel {roofline.get_blas_kernel()}"
    return f"{hardware}; {versions}; code {read_git_commit() or VERSION}."


def format_benchmark_report(timings: dict[str, Any]) -> str:
    """Return the Markdown report for `timings`, the contents of timings.json."""
    blocks = ["# Benchmark", "A cell is the median over the rounds, then their range. The peer is PyTorch."]
    for part in (part for part in PARTS if part in timings):
        blocks += [*PARTS[part][1](timings[part]["timings"]), timings[part]["conditions"]]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    run_command(main)
