"""What happens to files that exist where a stage writes."""

import re

import pytest

from lmcore.errors import UserError

RECIPE = """
    option --word WORD hello
    stage first -- bash -c 'log_event first'
    stage write --makes "$OUT/made" "$OUT/directory" --may-make "$OUT/optional" --stdout "$OUT/printed" -- bash -c '
        log_event write; cd "$0"; mkdir -p directory; echo "$1" | tee made directory/inner
        [[ $1 != hello ]] || echo hello >optional' "$OUT" "$WORD"
"""
OUTPUTS = ["made", "printed", "optional", "directory/inner"]


@pytest.fixture
def finished(harness):
    harness.write_recipe(RECIPE)
    harness.run_in_process()
    harness.read_event_log()
    return harness


@pytest.mark.parametrize(
    "name",
    [*OUTPUTS, "logs", "logs/write.log", "superseded", ".stages", ".stages/.stages.json", ".stages/write/record.json"],
)
def test_check_ownership_rejects_foreign_file_before_any_stage(harness, name):
    harness.write_recipe(RECIPE)
    path = harness.write_file(name, "mine")
    with pytest.raises(UserError, match=f"{re.escape(str(path))}: .* use another --out"):
        harness.run_in_process()
    assert [file for file in harness.output_directory.rglob("*") if file.is_file()] == [path]
    assert (path.read_text(), harness.read_event_log()) == ("mine", [])


@pytest.mark.parametrize(
    "name",
    ["raw/train.txt", "truth.json", "corpus/dev.conllu", "baseline/vocabulary.json", "report.md", "particles.png"],
)
def test_check_ownership_protects_files_from_demo(harness, name):
    harness.write_file(name, "mine")
    with pytest.raises(UserError, match=f"{name}: exists"):
        harness.plan_commands(recipe="demo")


def test_check_ownership_accepts_unrelated_files_and_existing_run(harness, runs):
    for name in ("raw/other.txt", "tlm-mlp/model.py", "logs/mine.log"):
        harness.write_file(name, "mine")
    runs["baseline"].copy(harness.output_directory / "baseline")
    assert "baseline/train" in harness.plan_commands(recipe="demo")


def test_check_ownership_rejects_foreign_run_folder(harness):
    harness.write_recipe('stage custom --run-folder "$OUT/custom" -- true')
    harness.write_file("custom/model.py", "mine")
    with pytest.raises(UserError, match=r"model\.py: exists"):
        harness.run_in_process()


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("content", [None, "", "my edit"])
def test_changed_output_is_made_again(finished, name, content):
    path = finished.write_file(name, content or "")
    if content is None:
        path.unlink()
    stderr = finished.run_in_process().stderr
    assert (path.read_text(), finished.read_event_log()) == ("hello\n", ["write"])
    archive = finished.output_directory / "superseded" / f"{name}.1"
    assert (f"moved   {path} to {archive}" in stderr) == archive.exists() == bool(content)
    assert not content or archive.read_text() == content


def test_rerun_replaces_own_outputs_and_keeps_added_file(finished):
    added = finished.write_file("directory/added", "mine")
    finished.run_in_process("--word", "goodbye")
    outputs = finished.read_json(".stages/write/record.json")["outputs"]
    assert sorted(outputs) == ["directory/inner", "made", "printed"]
    assert added.read_text() == "mine"
    assert not (finished.output_directory / "superseded").exists()


@pytest.mark.parametrize(("content", "expected_events"), [("hello\n", []), ("", ["write"])])
def test_older_record_is_done_unless_output_is_empty(finished, content, expected_events):
    finished.remove_checksums()
    (finished.output_directory / "optional").unlink()
    finished.write_file("printed", content)
    finished.run_in_process()
    assert finished.read_event_log() == expected_events
    assert all(finished.read_json(".stages/write/record.json")["outputs"][name] for name in ("made", "printed"))


def test_edit_is_kept_when_stage_with_older_record_reruns(finished):
    finished.remove_checksums()
    (finished.output_directory / "optional").unlink()
    finished.write_file("made", "my edit")
    finished.run_in_process("--word", "goodbye")
    assert (finished.output_directory / "superseded/made.1").read_text() == "my edit"


def test_older_record_does_not_claim_optional_output(finished):
    finished.remove_checksums()
    with pytest.raises(UserError, match="optional: exists"):
        finished.run_in_process("--word", "goodbye")


def test_archive_moves_whole_run_folder_of_custom_stage(harness):
    harness.write_recipe("""
        option --word WORD hello
        stage custom --run-folder "$OUT/custom" -- bash -c 'mkdir "$0" || exit 2; echo "$1" >"$0/state"' \
            "$OUT/custom" "$WORD"
    """)
    harness.run_in_process()
    harness.run_in_process("--word", "goodbye")
    assert (harness.output_directory / "superseded/custom.1/state").read_text() == "hello\n"
    assert (harness.output_directory / "custom/state").read_text() == "goodbye\n"
