import lzma

import pytest

from experiments.report.results import RunResults
from lmcore.errors import UserError


def test_read_jsonl_prefers_uncompressed_file(tmp_path):
    (tmp_path / "samples.jsonl.xz").write_bytes(lzma.compress(b'{"version": 1}\n'))
    (tmp_path / "samples.jsonl").write_text('{"version": 2}\n')
    assert RunResults(tmp_path).read_jsonl("samples") == [{"version": 2}]


def test_read_jsonl_keeps_unicode_line_separator_in_compressed_record(tmp_path):
    (tmp_path / "samples.jsonl.xz").write_bytes(lzma.compress('{"word": "a\u2028b"}\n'.encode()))
    assert RunResults(tmp_path).read_jsonl("samples") == [{"word": "a\u2028b"}]


def test_read_jsonl_rejects_truncated_compressed_file(tmp_path):
    (tmp_path / "samples.jsonl.xz").write_bytes(lzma.compress(b"{}\n")[:-10])
    with pytest.raises(UserError, match=r"samples\.jsonl\.xz: damaged"):
        RunResults(tmp_path).read_jsonl("samples")
