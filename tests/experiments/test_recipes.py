"""The commands that the built-in recipes and the functions of library.sh declare."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from experiments.runner.recipe import list_recipes, read_recipe
from experiments.runner.training_options import parse_command
from lmcore.errors import UserError
from lmcore.run_directory import RunDirectory
from tests.helpers import ROOT, write_treebank

RESULTS_DIRECTORY = ROOT / "experiments" / "results"
PUBLISHED_RECIPES = sorted({path.parent.parent.name for path in RESULTS_DIRECTORY.glob("*/*/run.json")})


@pytest.fixture
def read_stages(tmp_path, monkeypatch):
    """A function that returns the stages, by name, of a built-in recipe or of a recipe's text."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def read_stages(recipe, *arguments):
        (tmp_path / "recipe.sh").write_text(recipe)
        path = list_recipes().get(recipe, tmp_path / "recipe.sh")
        stages, _ = read_recipe(path, tmp_path / "out", tmp_path / "data", 1, 1, list(map(str, arguments)), [])
        return {stage.name: stage for stage in stages}

    return read_stages


def parse_settings(stages):
    return {stage.run_name: parse_command(stage)[0] for stage in stages.values() if "--train" in stage.command[3:4]}


@pytest.mark.parametrize("recipe", PUBLISHED_RECIPES)
def test_recipe_has_settings_of_published_runs(read_stages, recipe):
    stages = read_stages(recipe)
    for path in (RESULTS_DIRECTORY / recipe).glob("*/run.json"):
        settings, _ = parse_command(stages[f"{path.parent.name}/train"])
        published = RunDirectory(path.parent).read_settings(json.loads(path.read_text())["model"], type(settings))
        expected = asdict(published) | ({} if settings.min_count else {"min_count": None})
        if recipe in ("thesis", "unit-embeddings"):  # their --epochs and --patience come from the command line
            expected |= {"epochs": settings.epochs, "patience": settings.patience}
        assert asdict(settings) == expected, path


@pytest.mark.parametrize("recipe", PUBLISHED_RECIPES)
def test_report_declares_every_published_plot(read_stages, recipe):
    declared = {Path(path).name for path in read_stages(recipe)["report"].may_make}
    assert {path.name for path in (RESULTS_DIRECTORY / recipe).glob("*.p[nd][gf]")} <= declared


@pytest.mark.parametrize(
    ("arguments", "clip", "residual"),
    [
        ('baseline "${SMALL[@]}"', 0.75, None),
        ('baseline "${SMALL[@]}" "${WITHOUT_PARSER[@]}"', 0.75, None),
        ('tlm "${SMALL[@]}"', 0.25, False),
        ('tlm "${SMALL[@]}" --residual --control no-parser', 0.75, True),
        ('tlm --residual "${SMALL[@]}"', 0.25, True),
    ],
)
def test_small_array_sets_clip_for_model(read_stages, arguments, clip, residual):
    settings = parse_settings(read_stages(f"train lm {arguments}"))["lm"]
    assert (settings.clip, getattr(settings, "residual", None), settings.wemb) == (clip, residual, 128)


@pytest.mark.parametrize(
    ("arguments", "name", "expected"),
    [
        ('"${SMALL[@]}" --tied on,off', "tied", {"t_tied=on": True, "t_tied=off": False}),
        ('--residual on,off "${SMALL[@]}"', "residual", {"t_residual=on": True, "t_residual=off": False}),
        ("--preset small --no-tied on,off", "tied", {"t_no-tied=on": False, "t_no-tied=off": True}),
        ("--preset small --dense-updates off", "dense_updates", {"t_dense-updates=off": False}),
        ("--rate 1,2 --rate 3", "rate", {"t_rate=1": 1, "t_rate=2": 2}),
    ],
)
def test_sweep_run_has_value_in_its_name(read_stages, arguments, name, expected):
    runs = parse_settings(read_stages(f"sweep t tlm {arguments}"))
    assert {run_name: getattr(settings, name) for run_name, settings in runs.items()} == expected


def test_evaluate_declares_sentence_scores(read_stages):
    outputs = read_stages("evaluate lm tlm")["lm/test"].makes
    assert [Path(path).name for path in outputs] == ["test.sentences.tsv", "test.json"]


def test_own_passes_options_to_models_that_have_them(read_stages, treebank_directory):
    options = "--seed 1,2 --no-residual --stack=3 --no-tied --epochs 4 --generator lstm"
    stages = read_stages("own", "--treebank", treebank_directory, *options.split())
    runs = parse_settings(stages)
    assert {name: (run.seed, run.tied, run.epochs, run.min_count) for name, run in runs.items()} == {
        f"{model}_seed={seed}": (seed, False, 4, None) for model in ("baseline", "tlm-lstm") for seed in (1, 2)
    }
    assert (runs["tlm-lstm_seed=2"].stack, runs["tlm-lstm_seed=2"].residual) == (3, False)
    assert "--stack" not in stages["baseline_seed=1/train"].command


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dropuot 0.1", "did you mean --dropout"),
        ("--tokenize", "did you mean --tokenise"),
        ("--dropout 2", "--dropout must be at least 0"),
        ("--seed 1,x", "--seed: invalid int value: 'x'"),
        ("--outdir elsewhere", "no option named '--outdir'"),
    ],
)
def test_own_rejects_invalid_option(read_stages, options, message):
    with pytest.raises(UserError, match=message):
        read_stages("own", "--treebank", "UD_Toy-Demo", *options.split())


def test_own_passes_text_options_to_preprocess(read_stages):
    options = "--treebank UD_Toy-Demo --train a --dev b --test c --tokenise --language et"
    assert read_stages("own", *options.split())["corpus"].command[-3:] == ["--tokenise", "--language", "et"]


def test_own_rejects_wordless_treebank_before_any_stage(harness):
    for split in ("train", "dev", "test"):
        rows = "1\t_\t_\tX\t_\t_\t0\troot\t_\t_\n2\t_\t_\tX\t_\t_\t1\tdep\t_\t_\n\n"
        (harness.directory / f"{split}.conllu").write_text(rows * 20)
    stderr = harness.run_script("own", "--treebank", ".", status=2).stderr
    assert "no words" in stderr
    assert stderr.count("\n") == 1
    assert not (harness.directory / "runs").exists()


def test_own_joins_parts_and_holds_out_dev(harness):
    for seed, name in enumerate(["train-a", "train-b", "test"]):
        write_treebank(harness.directory / f"toy-{name}.conllu", 10, seed=seed)
    options = "--treebank . --epochs 1 --only baseline/train --out out"
    assert "2 of the 20 train sentences are held out" in harness.run_script("own", *options.split()).stderr
    data = harness.read_json("baseline/run.json")["data"]
    assert (data["train"]["sentences"], data["dev"]["sentences"]) == (18, 2)


def test_sweep_evaluates_with_format_options_of_training(read_stages):
    stages = read_stages("sweep", "baseline", "--train", "a", "--dev", "b", "--column", "my text", "--format=csv")
    assert stages["baseline/dev"].command[-4:] == ["--format", "csv", "--column", "my text"]


def test_own_passes_column_to_preprocess_alone(read_stages):
    stages = read_stages(
        "own", *["--treebank", "UD_Toy-Demo", "--train", "a", "--dev", "b", "--test", "c", "--column", "text"]
    )
    assert [name for name, stage in stages.items() if "--column" in stage.command] == ["corpus"]
