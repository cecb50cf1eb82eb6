"""Check a treebank before a recipe starts, and print its train, dev and test files, one on each line.

It prints nothing if the splits have to be written first, which `preprocess.treebank` does.
"""

import os
import sys
import tempfile
from pathlib import Path

from lmcore.cli.command import run_command
from lmcore.data.treebank import prepare_splits


def main() -> None:
    """Run the command on the directory that the first argument names."""
    with tempfile.TemporaryDirectory() as directory:
        paths = prepare_splits(Path(sys.argv[1]), Path(directory))
    if not paths["train"].is_relative_to(directory):
        sys.stdout.buffer.write(b"\n".join(map(os.fsencode, paths.values())))


if __name__ == "__main__":
    run_command(main)
