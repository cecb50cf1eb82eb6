from unittest import mock

import pytest

from experiments import outputs
from experiments.outputs import read_manifest, write_outputs
from lmcore.errors import UserError


@pytest.fixture
def manifest(tmp_path):
    write_outputs(tmp_path / "files.json", {"a": b"1", "tables/b": b"1"})
    return tmp_path / "files.json"


def test_write_outputs_replaces_own_files_and_deletes_obsolete_ones(manifest, tmp_path):
    write_outputs(manifest, {"a": b"2"})
    assert ((tmp_path / "a").read_text(), (tmp_path / "tables/b").exists()) == ("2", False)
    assert list(read_manifest(manifest)) == ["a"]


def test_write_outputs_keeps_edited_obsolete_file(manifest, tmp_path):
    (tmp_path / "tables/b").write_text("edited")
    write_outputs(manifest, {"a": b"2"})
    assert (tmp_path / "tables/b").read_text() == "edited"


@pytest.mark.parametrize("name", ["tables/b", "c", "directory", "files.json"])
def test_write_outputs_refuses_user_file_before_writing(manifest, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=f"{name}: exists"):
        write_outputs(manifest, dict.fromkeys(["a", "tables/b", "c", "directory/d"], b"2"), [name])
    assert ((tmp_path / "a").read_text(), (tmp_path / name).read_text()) == ("1", "mine")


def test_write_outputs_recovers_from_interruption(manifest, tmp_path):
    failure = [outputs.atomic_write(tmp_path / "a"), OSError()]
    with mock.patch.object(outputs, "atomic_write", side_effect=failure), pytest.raises(OSError):
        write_outputs(manifest, {"a": b"2", "tables/b": b"2"})
    write_outputs(manifest, {"a": b"3", "tables/b": b"3"})
    assert [(tmp_path / name).read_text() for name in ("a", "tables/b")] == ["3", "3"]
