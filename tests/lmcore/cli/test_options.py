import json
from dataclasses import asdict, fields

import pytest

from ctc_tree.settings import CTCSettings
from lmcore.cli.options import build_settings, build_training_parser
from lmcore.lm.settings import WordSettings
from lmcore.run_directory import RunDirectory, RunSpecification
from lmcore.settings import format_option_name
from tests.helpers import ROOT
from tlm.settings import TLMSettings


def parse_settings(settings_type, *arguments, outdir="missing"):
    required = "--train", "train.txt", "--dev", "dev.txt", "--outdir", str(outdir)
    return build_settings(settings_type, build_training_parser(None, settings_type).parse_args([*required, *arguments]))


@pytest.mark.parametrize(
    ("run", "settings_type", "arguments"),
    [
        ("quick/baseline", WordSettings, []),
        ("quick/tlm-mlp", TLMSettings, []),
        ("controls/no-parser_seed=1", TLMSettings, ["--control", "no-parser"]),
        ("ctc/tree-vae", CTCSettings, ["--epochs", "24", "--latent", "32", "--first-weight", "0.1"]),
    ],
)
def test_small_preset_matches_published_run(run, settings_type, arguments):
    recorded = json.loads((ROOT / "experiments/results" / run / "run.json").read_text())["settings"]
    settings = parse_settings(settings_type, *arguments, "--preset", "small", "--min-count", "1")
    assert asdict(settings) == asdict(settings_type(**settings_type.unrecorded_start | recorded))


@pytest.mark.parametrize("settings_type", [WordSettings, TLMSettings, CTCSettings])
def test_negated_switches_override_preset(settings_type):
    switches = [setting.name for setting in fields(settings_type) if setting.metadata["type"] is bool]
    negations = [format_option_name(f"no_{name}") for name in switches]
    settings = parse_settings(settings_type, *negations, "--preset", "small")
    assert switches and not any(getattr(settings, name) for name in switches)


def test_older_run_supplies_default_min_count():
    assert parse_settings(TLMSettings, outdir=ROOT / "tests/format-1/tlm").min_count == 1


def test_new_run_does_not_supply_default_min_count(tmp_path):
    RunDirectory(tmp_path).create_or_verify(RunSpecification("tlm", TLMSettings(min_count=5), {}))
    assert parse_settings(TLMSettings, outdir=tmp_path).min_count is None
