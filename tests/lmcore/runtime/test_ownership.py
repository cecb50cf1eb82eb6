import hashlib

import pytest

from lmcore.errors import UserError
from lmcore.runtime.ownership import is_replaceable, require_replaceable


@pytest.mark.parametrize(
    ("content", "evidence", "expected"),
    [
        (None, {}, True),
        (b"", {}, True),
        (b"notes", {}, False),
        (b"notes", {"checksums": [hashlib.sha256(b"notes").hexdigest()]}, True),
        (b"edited notes", {"checksums": [hashlib.sha256(b"notes").hexdigest()]}, False),
        (b"tokens\t1", {"header": b"tokens\t"}, True),
        (b"words\t1", {"header": b"tokens\t"}, False),
    ],
)
def test_is_replaceable_requires_evidence_for_existing_data(tmp_path, content, evidence, expected):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    assert is_replaceable(tmp_path / "file", **evidence) == expected


def test_require_replaceable_rejects_directory_with_files(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="another --out"):
        require_replaceable(tmp_path, "--out")
