import lzma
import os
import subprocess
import sys

import pytest

from experiments import publish
from lmcore.errors import UserError
from tests.experiments.report.helpers import build_report
from tests.helpers import ROOT, write_treebank


def read_files(directory):
    """Return the contents of every file under `directory`, by relative path."""
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """The output of the `own` recipe, which run_experiments.sh has published to the sibling directory `copy`."""
    directory = tmp_path_factory.mktemp("publish")
    (directory / "treebank").mkdir()
    for seed, split in enumerate(("train", "dev", "test")):
        write_treebank(directory / "treebank" / f"toy-{split}.conllu", 20, seed=seed)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "SBATCH_"))}
    environment["PYTHON"] = sys.executable
    recipe = "own", "--treebank", "treebank", "--epochs", "1", "--only", "baseline", "--out", directory / "out"
    for arguments in recipe, ("publish", "out", "--to", "copy"):
        subprocess.run([ROOT / "run_experiments.sh", *arguments], cwd=directory, env=environment, check=True)
    return directory / "out"


@pytest.fixture(scope="module")
def published_files(output_directory):
    return read_files(output_directory.with_name("copy"))


def test_publish_copies_result_files(output_directory, published_files):
    assert published_files["baseline/test.json"] == (output_directory / "baseline/test.json").read_bytes()
    assert {"report.md", "baseline/run.json"} <= published_files.keys()


def test_publish_excludes_private_files(published_files):
    assert not [name for name in published_files if name.endswith((".npz", ".log", "vocabulary.json"))]


def test_publish_leaves_no_absolute_path(output_directory, published_files):
    contents = [lzma.decompress(data) if name.endswith(".xz") else data for name, data in published_files.items()]
    assert not [content for content in contents if bytes(output_directory.parent) in content]


@pytest.mark.parametrize("name", ["dev.sentences.tsv", "test.sentences.tsv", "samples.jsonl"])
def test_publish_compresses_large_files(output_directory, published_files, name):
    expected = (output_directory / "baseline" / name).read_bytes()
    assert lzma.decompress(published_files[f"baseline/{name}.xz"]) == expected
    assert f"baseline/{name}" not in published_files


@pytest.mark.parametrize("source_name", ["out", "copy"])
def test_publish_is_reproducible(output_directory, published_files, tmp_path, source_name):
    publish.main([str(output_directory.with_name(source_name)), "--to", str(tmp_path)])
    assert read_files(tmp_path) == published_files


def test_publish_replaces_equal_uncompressed_copy(output_directory, published_files, tmp_path):
    (tmp_path / "baseline").mkdir()
    (output_directory / "baseline/samples.jsonl").copy_into(tmp_path / "baseline")
    publish.main([str(output_directory), "--to", str(tmp_path)])
    assert read_files(tmp_path) == published_files


@pytest.mark.parametrize("name", ["report.md", "baseline/samples.jsonl", "baseline", "publish.files.json"])
def test_publish_rejects_foreign_destination_file(output_directory, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("# Results: mine\n")
    with pytest.raises(UserError, match=f"{name}: .* use another --to"):
        publish.main([str(output_directory), "--to", str(tmp_path)])
    assert read_files(tmp_path) == {name: b"# Results: mine\n"}


@pytest.mark.parametrize("has_checksums", [True, False])
def test_publish_omits_files_of_user(output_directory, published_files, harness, has_checksums):
    output_directory.copy(harness.output_directory)
    for name in ("mydata/patients.tsv", "baseline/patients.tsv", "tables/patients.csv", "photo.png"):
        harness.write_file(name, "private")
    expected = published_files.keys()
    if not has_checksums:  # earlier versions of the report wrote fewer files
        harness.remove_checksums()
        newer_suffixes = ".csv", ".tex", ".pdf", "report.files.json"
        expected = {name for name in expected if not name.endswith(newer_suffixes)}
    publish.main([str(harness.output_directory), "--to", str(harness.directory / "copy")])
    assert read_files(harness.directory / "copy").keys() == expected


def test_publish_rejects_modified_result(output_directory, harness):
    output_directory.copy(harness.output_directory)
    harness.write_file("baseline/test.json", "")
    with pytest.raises(UserError, match=r"test\.json: differs from what stage baseline/test wrote"):
        publish.main([str(harness.output_directory), "--to", str(harness.directory / "copy")])


def test_publish_removes_runs_of_earlier_recipe(harness):
    harness.write_recipe("""
        option --runs NAMES ""
        for name in $NAMES; do stage "$name/dev" --stdout "$OUT/$name/dev.json" -- echo 1; done
        stage table --summary --stdout "$OUT/table.md" -- echo "$NAMES"
    """)
    destination = harness.directory / "copy"
    destination.mkdir()
    (destination / "notes.md").write_text("mine")
    for names in ("a b", "a"):
        harness.run_in_process("--runs", names)
        publish.main([str(harness.output_directory), "--to", str(destination)])
    assert sorted(path.name for path in destination.iterdir()) == ["a", "notes.md", "publish.files.json", "table.md"]
    assert (destination / "table.md").read_text() == "a\n"


def test_publish_replaces_rebuilt_report(output_directory, published_files, tmp_path):
    publish.main([str(output_directory), "--to", str(tmp_path)])
    build_report(tmp_path, "--title", "another title")
    publish.main([str(output_directory), "--to", str(tmp_path)])
    assert read_files(tmp_path) == published_files


def test_publish_rejects_directory_without_results(tmp_path):
    with pytest.raises(UserError, match="no result files"):
        publish.main([str(tmp_path)])


def test_publish_rejects_destination_inside_source(output_directory):
    with pytest.raises(UserError, match="expected a directory outside"):
        publish.main([str(output_directory), "--to", str(output_directory / "copy")])


def test_published_copy_rebuilds_same_report(output_directory, tmp_path):
    publish.main([str(output_directory), "--to", str(tmp_path)])
    assert build_report(tmp_path) == (output_directory / "report.md").read_text()


@pytest.mark.parametrize(
    "report", sorted(ROOT.glob("experiments/results/*/report.md")), ids=lambda path: path.parent.name
)
def test_publish_recognises_every_committed_result(report):
    recognised = {*publish.find_published_files(report.parent), publish.MANIFEST_FILE}
    assert recognised == read_files(report.parent).keys()
