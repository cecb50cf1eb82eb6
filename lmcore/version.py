"""The package version and Git commit, which each run records."""

import subprocess
from pathlib import Path

VERSION = "0.1.0"


def read_git_commit() -> str | None:
    """Return the checkout's commit, suffixed `-dirty` if it has uncommitted changes; None outside a checkout."""
    root = Path(__file__).parent.parent
    if not (root / ".git").exists():
        return None
    command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except OSError, subprocess.CalledProcessError:  # compute nodes often have no git
        return None
