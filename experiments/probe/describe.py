"""Print probe.json, which tells the report which run was evaluated, and which result files belong to it."""

import json
from pathlib import Path

from lmcore.cli.command import CommandParser, run_command
from lmcore.run_directory import BEST_WEIGHTS_FILE, RunDirectory
from lmcore.runtime.files import compute_sha256


def main() -> None:
    """Run the command."""
    parser = CommandParser(prog="python -m experiments.probe.describe", description=__doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="run directory of a trained model")
    parser.add_argument("--pair-particles", type=int, required=True, metavar="N", help="the --particles of `pairs`")
    parser.add_argument("--results", nargs="+", required=True, metavar="STEM", help="the stems of the JSON files")
    options = parser.parse_args()
    run = RunDirectory(options.run)
    description = {
        "run": run.read_description(),
        "epoch": run.load_arrays(BEST_WEIGHTS_FILE, {})["epoch"],
        "weights_sha256": compute_sha256(run.path / BEST_WEIGHTS_FILE),
        "pair_particles": options.pair_particles,
        "results": options.results,
    }
    print(json.dumps(description, indent=1))


if __name__ == "__main__":
    run_command(main)
