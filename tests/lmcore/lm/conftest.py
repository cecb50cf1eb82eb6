import sys

import pytest

from lmcore.cli.options import build_model_parser
from tests.helpers import MODEL_TYPES, ROOT


@pytest.fixture(params=MODEL_TYPES)
def model(request):
    """Each left-to-right model's run of format 1, with 10 particles."""
    return MODEL_TYPES[request.param](ROOT / "tests" / "format-1" / request.param, particles=10)


@pytest.fixture
def run_model_command(model, tmp_path, monkeypatch, capsys):
    """A function that runs a command of `model` in process, in `tmp_path`, and returns its stdout."""
    monkeypatch.chdir(tmp_path)

    def run_with_arguments(command, *arguments):
        monkeypatch.setattr(sys, "argv", ["command", str(model.run.path), *arguments])
        command(type(model), build_model_parser(None, model.particles))
        return capsys.readouterr().out

    return run_with_arguments
