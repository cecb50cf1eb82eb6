"""Processor identification and the AVX2 check."""

from pathlib import Path

from lmcore.errors import UserError

CPUINFO = Path("/proc/cpuinfo")


def _read_cpuinfo_field(name: str) -> str:
    lines = CPUINFO.read_text().split("\n")
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def read_processor_name() -> str:
    """Return the model name in /proc/cpuinfo, or "" if it has none."""
    return _read_cpuinfo_field("model name")


def require_avx2() -> None:
    """Raise `UserError` if the processor lacks AVX2, without which DyNet's wheel crashes with SIGILL."""
    if "avx2" not in _read_cpuinfo_field("flags").split():
        raise UserError(f"DyNet requires AVX2, which this processor ({read_processor_name()}) lacks; use a newer node")
