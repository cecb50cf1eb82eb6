"""Early detection of allocations that would otherwise abort the process or get it killed."""

import mmap
import os


def require_memory(byte_count: int, purpose: str) -> None:
    """Raise `MemoryError`, naming `purpose`, if `byte_count` exceeds physical memory."""
    if byte_count > (physical := os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE):
        raise MemoryError(f"{byte_count >> 20:,} MB for {purpose}, but the machine has {physical >> 20:,} MB")


def require_address_space(byte_count: int, purpose: str) -> None:
    """Raise `MemoryError`, naming `purpose`, if an allocation of `byte_count` would fail."""
    try:
        mmap.mmap(-1, byte_count, mmap.MAP_PRIVATE).close()  # reserves the pages without touching them
    except OSError, OverflowError:
        raise MemoryError(f"cannot allocate {byte_count >> 20:,} MB for {purpose}") from None
