"""The command line of run_experiments.sh, and the built-in recipes."""

import pytest

CORPUS_FILES = ["train.conllu", "dev.conllu", "test.conllu", "truecase.model", "statistics.json"]


@pytest.mark.parametrize("recipe", ["demo", "quick", "thesis", "search"])
@pytest.mark.parametrize("options", [[], ["--slurm"]])
def test_dry_run_only_prints_commands(harness, recipe, options):
    stdout = harness.run_script(recipe, "--dry-run", *options).stdout
    assert "tlm.train" in stdout
    assert "experiments.report" in stdout
    assert ("sbatch" in stdout) == bool(options)
    assert not list(harness.directory.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["qiuck"], "did you mean quick?"),
        (["stauts"], "did you mean status?"),
        (["demo", "--slrum"], "did you mean --slurm?"),
        (["own", "--treebank", "."], "train"),
        (["own"], "needs --treebank"),
        (["search", "--seed", "1"], "did you mean --seeds?"),
        (["demo", "--only", "tlm-mpl"], "did you mean tlm-mlp?"),
        (["demo", "--jobs", "0"], "at least 1"),
        (["sweep", "tlm", "--train", "missing", "--dev", "missing"], "missing: no such file"),
        (["status", "missing"], "contains no runs"),
    ],
)
def test_usage_error_is_one_line(harness, arguments, message):
    stderr = harness.run_script(*arguments, status=2).stderr
    assert message in stderr
    assert stderr.count("\n") == 1
    assert not list(harness.directory.iterdir())


def test_published_corpus_option_plans_rebuild(harness):
    result = harness.run_script("quick", "--corpus", "published", "--out", harness.output_directory, "--dry-run")
    raw_directory, corpus_directory = harness.directory / "data/wikitext-2-raw", harness.output_directory / "corpus"
    expected = f"corpus: python -Pm preprocess.published --raw {raw_directory} --outdir {corpus_directory}"
    assert result.stdout.splitlines()[0] == expected
    assert "would download wikitext-2-raw" in result.stderr
    assert "ud-english-ewt" not in result.stderr


def test_corpus_option_copies_directory_named_published(harness):
    (harness.directory / "published").mkdir()
    for name in CORPUS_FILES:
        (harness.directory / "published" / name).write_text(name)
    harness.write_recipe("wikitext")
    # A dry run comes first, so that a regression fails here instead of starting a download.
    assert harness.run_recipe("--corpus", "published", "--dry-run").stdout.startswith("corpus: cp ")
    harness.run_recipe("--corpus", "published")
    assert [(harness.output_directory / "corpus" / name).read_text() for name in CORPUS_FILES] == CORPUS_FILES


def test_own_recipe_trains_on_gold_trees(harness, treebank_directory):
    options = ["--epochs", 1, "--out", harness.output_directory, "--only", "baseline"]
    harness.run_script("own", "--treebank", treebank_directory, *options)
    assert harness.read_json("baseline/test.json")["perplexity"] > 1
    assert (harness.output_directory / "report.md").exists()
