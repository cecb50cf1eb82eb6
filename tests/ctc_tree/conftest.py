import pytest

from lmcore.data.reader import read_sentences
from tests.ctc_tree.helpers import build_train_arguments
from tests.helpers import run_module


@pytest.fixture(scope="session")
def ctc_runs(toy, tmp_path_factory):
    """The run directory of one trained model per decoder, keyed by "<decoder>-<objective>"."""
    directory = tmp_path_factory.mktemp("ctc")
    runs = {name: directory / name for name in ("tree-vae", "flat-ae", "dependency-aae")}
    for name, run_directory in runs.items():
        decoder, objective = name.split("-")
        options = "--decoder", decoder, "--objective", objective, "--epochs", 3, "--rate", 0.02, "--batch", 16
        run_module(*build_train_arguments(toy, run_directory, *options))
    return runs


@pytest.fixture(scope="session")
def dev_sentences(toy):
    return list(read_sentences(toy / "dev.conllu", "required"))
