"""Check a treebank, and print the paths of its train, dev and test files as JSON.

If a split is in parts (train-a, train-b), or dev or test is missing, OUTDIR/{train,dev,test}.conllu are written: parts
are joined in order, and a missing split is held out from the end of train.
"""

import json
from pathlib import Path

from lmcore.cli.command import CommandParser, run_command
from lmcore.data.treebank import prepare_splits


def main() -> None:
    """Run the command."""
    parser = CommandParser(prog="python -m preprocess.treebank", description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY", help="the directory of a UD treebank")
    parser.add_argument("--outdir", type=Path, required=True, help="the directory for splits that have to be written")
    options = parser.parse_args()
    paths = prepare_splits(options.directory, options.outdir)
    print(json.dumps({split: str(path) for split, path in paths.items()}, indent=1))


if __name__ == "__main__":
    run_command(main)
