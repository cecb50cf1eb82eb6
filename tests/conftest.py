import pytest
from hypothesis import HealthCheck, settings

from tests.helpers import TINY_OPTIONS, run_module, write_treebank

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A directory with train.conllu and dev.conllu: random words on random trees."""
    directory = tmp_path_factory.mktemp("toy")
    write_treebank(directory / "train.conllu", 120, seed=1)
    write_treebank(directory / "dev.conllu", 20, seed=2)
    return directory


@pytest.fixture(scope="session")
def runs(toy):
    """A trained run of each left-to-right model. Tests that modify one must copy it first."""
    data = "--train", toy / "train.conllu", "--dev", toy / "dev.conllu"
    for model in ("baseline", "tlm"):
        run_module(f"{model}.train", *data, "--outdir", toy / model, *TINY_OPTIONS, "--epochs", 2, "--stack", 2)
    return {model: toy / model for model in ("baseline", "tlm")}
