"""Grouping stages into jobs. No cluster is needed."""

import pytest


def list_job_names(stdout):
    return [word.removeprefix("--job-name=") for word in stdout.split() if word.startswith("--job-name=")]


@pytest.mark.parametrize(("recipe", "expected_count"), [("controls", 29), ("ctc", 23)])
def test_recipe_submits_about_one_job_for_each_run(harness, recipe, expected_count):
    assert len(list_job_names(harness.run_script(recipe, "--slurm", "--dry-run").stdout)) == expected_count


def test_stage_joins_only_a_job_with_its_resources_and_dependencies(harness):
    harness.write_recipe("""
        stage a/train --resumes --makes a -- true
        stage b/train --resumes --ranks 2 --makes b -- true
        stage a/dev --needs a -- true
        stage a/finetune --resumes --needs a -- true
        MEMORY=64 stage a/large --needs a -- true
        stage a/compare --needs a b -- true
        stage a/compare-again --needs a b -- true
        stage b/dev --needs b -- true
        stage b/test --needs b -- true
    """)
    expected = ["a/train", "b/train", "a/finetune", "a/large", "a/compare", "b/dev"]
    assert list_job_names(harness.run_recipe("--slurm", "--dry-run").stdout) == expected
