import errno
import os
from pathlib import Path

import pytest

from lmcore.errors import UserError
from lmcore.runtime.files import is_locked, lock_directory, write_text


def test_write_text_keeps_symbolic_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write_text(tmp_path / "link", "content")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "content"


def test_write_text_writes_through_fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with os.fdopen(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(tmp_path / "fifo", "content")
        assert reader.read() == "content"
    assert (tmp_path / "fifo").is_fifo()


@pytest.mark.parametrize("error_number", [errno.ENOSYS, errno.ENOLCK])
def test_lock_directory_names_file_system_without_locks(tmp_path, monkeypatch, error_number):
    def raise_error(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(os, "lockf", raise_error)
    with pytest.raises(UserError, match=f"{tmp_path}: .*does not support locks"), lock_directory(tmp_path):
        pass
    assert not is_locked(tmp_path)


def test_write_text_shares_offset_of_redirected_stdout(capfd):
    write_text(Path("/dev/stdout"), "scores\n")
    os.write(1, b"summary\n")
    assert capfd.readouterr().out == "scores\nsummary\n"
