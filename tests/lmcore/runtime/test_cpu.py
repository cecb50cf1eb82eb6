import pytest

from lmcore.errors import UserError
from lmcore.runtime import cpu


def test_require_avx2_names_unsupported_processor(monkeypatch, tmp_path):
    (tmp_path / "cpuinfo").write_text("model name\t: Old Xeon\nflags\t\t: sse avx\n")
    monkeypatch.setattr(cpu, "CPUINFO", tmp_path / "cpuinfo")
    with pytest.raises(UserError, match=r"AVX2.*Old Xeon"):
        cpu.require_avx2()
