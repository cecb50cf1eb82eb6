"""Check the installed requirements, give them precedence over PYTHONPATH, and install extras on demand.

bootstrap.sh imports this module before any requirement is installed, so it uses no third-party package.
"""

import contextlib
import fcntl
import hashlib
import importlib.metadata
import os
import platform
import site
import subprocess
import sys
import tomllib
from importlib.machinery import PathFinder
from pathlib import Path

from lmcore.errors import UserError

ROOT = Path(__file__).parent.parent
_GLIBC_2_28_PACKAGES = ("mpich==", "torch==")  # bootstrap.sh checks the minimum for the requirements, which is 2.27


def has_requirements() -> bool:
    """Check the running interpreter's environment against requirements.txt.

    Returns:
        Whether every pinned version is installed, and no installation of them is running or was interrupted.
    """
    has_pins = all(_find_pin(pin, _list_site_directories()) or _find_pin(pin, sys.path) for pin in _read_pins())
    # The marker is read last, because a concurrent installation may start while the versions are read.
    return has_pins and not Path(sys.prefix, "unfinished").exists()


def build_python_path() -> str:
    """Return PYTHONPATH, reordered so that the environment's pinned packages take precedence.

    An entry that provides one of them moves behind the environment's site-packages. Its other modules stay importable,
    and its mpi4py keeps precedence, because a cluster's build is configured for its interconnect.
    """
    site_directories = _list_site_directories()
    module_names = set()
    for pin in _read_pins():
        if distribution := _find_pin(pin, site_directories):
            paths = (distribution.read_text("RECORD") or distribution.name).splitlines()
            module_names |= {path.partition("/")[0].partition(".")[0] for path in paths}
    entries = os.environ["PYTHONPATH"].split(":")
    conflicting_entries = [
        entry
        for entry in entries
        if entry not in (str(ROOT), *site_directories) and any(_find_module(name, [entry]) for name in module_names)
    ]
    if not conflicting_entries:
        return ":".join(entries)
    leading_entries = [entry for entry in entries if entry not in (*conflicting_entries, *site_directories)]
    if (mpi4py := _find_module("mpi4py", conflicting_entries)) and _find_module("mpi4py", site_directories):
        leading_entries.append(str(_link_module(mpi4py)))
    return ":".join(dict.fromkeys([*leading_entries, *site_directories, *conflicting_entries]))


def require(extra: str) -> None:
    """Install the missing packages of an extra into the running interpreter's environment.

    A package that is installed in any version is kept. In the clone's .venv, concurrent installations are
    serialised and an interrupted one is repeated.

    Args:
        extra: A key of `project.optional-dependencies` in pyproject.toml.

    Raises:
        UserError: If pip fails, or glibc is too old for a missing package.
    """
    pins = _read_pins(extra)
    _require_glibc(_select_missing_pins(pins))
    if Path(sys.prefix).resolve() != (ROOT / ".venv").resolve():
        _install_pins(_select_missing_pins(pins))
        return

    marker = Path(sys.prefix, f"unfinished-{extra}")
    if not _select_missing_pins(pins) and not marker.exists():
        return
    lock_path = ROOT / ".bootstrap" / "lock"  # shared with bootstrap.sh
    lock_path.parent.mkdir(exist_ok=True)
    with lock_path.open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        options = ["--constraint", str(ROOT / "requirements.txt")]
        if marker.exists():
            options.append("--ignore-installed")  # overwrites partial packages, which pip cannot uninstall
        else:
            pins = _select_missing_pins(pins)
        marker.touch()
        _install_pins(pins, *options)
        marker.unlink()


def _list_site_directories() -> list[str]:
    return [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]


def _find_pin(pin: str, directories: list[str]) -> importlib.metadata.Distribution | None:
    """Return the first distribution of the package of `pin` in `directories`, if it has the pinned version."""
    name, _, version = pin.partition("==")
    distribution = next(iter(importlib.metadata.distributions(name=name, path=directories)), None)
    return distribution if distribution and distribution.version == version else None


def _find_module(name: str, directories: list[str]) -> Path | None:
    """Return the file or package directory of the top-level module `name`. Namespace packages are ignored."""
    spec = PathFinder.find_spec(name, directories) if name.isidentifier() else None
    if not spec or not spec.origin:
        return None
    return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)


def _link_module(path: Path) -> Path:
    """Return a directory that contains only a symbolic link to the module at `path`."""
    directory = ROOT / ".bootstrap" / "modules" / hashlib.sha256(bytes(path.absolute())).hexdigest()[:16]
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (directory / path.name).symlink_to(path.absolute())
    return directory


def _require_glibc(pins: list[str]) -> None:
    library, version = platform.libc_ver()
    for pin in pins:
        if pin.startswith(_GLIBC_2_28_PACKAGES) and library == "glibc" and int(version.split(".")[1]) < 28:
            raise UserError(
                f"this system has glibc {version}, expected 2.28 or later for {pin}: "
                "load the cluster's own build of it (for MPI, mpi4py), or use a newer Linux"
            )


def _get_installed_version(pin: str) -> str | None:
    try:
        return importlib.metadata.version(pin.partition("==")[0])
    except importlib.metadata.PackageNotFoundError:
        return None


def _select_missing_pins(pins: list[str]) -> list[str]:
    return [pin for pin in pins if _get_installed_version(pin) is None]


def _read_pins(extra: str | None = None) -> list[str]:
    """Return the pins of `extra`, or the requirements if it is None."""
    if not (ROOT / "pyproject.toml").exists():
        requirements = [line.partition(";") for line in importlib.metadata.requires("generative-dependency-lm") or []]
        return [pin for pin, _, marker in requirements if marker.strip() == (f'extra == "{extra}"' if extra else "")]
    if extra:
        return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][extra]
    return (ROOT / "requirements.txt").read_text().split()


def _install_pins(pins: list[str], *options: str) -> None:
    if not pins:
        return
    print("installing", *pins, file=sys.stderr)
    command = [sys.executable, "-m", "pip", "install", "--quiet", *options, *pins]
    if exit_status := subprocess.call(command, stdout=sys.stderr):
        raise UserError(
            f"pip exited with status {exit_status} for {' '.join(pins)}, expected 0: "
            "fix the error above and run this again"
        )


if __name__ == "__main__":  # run_experiments.sh and job.sh assign the output to PYTHONPATH
    sys.stdout.buffer.write(os.fsencode(build_python_path()))
