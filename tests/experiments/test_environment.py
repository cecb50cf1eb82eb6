"""Tests of the environment that run_experiments.sh provides, in a minimal clone whose requirements are local wheels."""

import importlib.metadata
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import sysconfig
import tarfile
import time
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from experiments.environment import require
from lmcore.errors import UserError

ROOT = Path(__file__).parents[2]
BASE_PYTHON = Path(sys._base_executable).resolve()
UV_VERSION = importlib.metadata.version("uv")
SHELL_PROGRAMS = ["bash", "dirname", "flock", "grep", "mkdir", "readlink", "realpath", "rm", "touch"]
MAIN_MODULE = """
import json, sys, toy
from experiments.environment import require
if sys.argv[1:] == ["benchmark"]:
    require("benchmark")
    import toy_extra
print(json.dumps({
    "prefix": sys.prefix, "base_prefix": sys.base_prefix, "python": sys.version_info[:2], "toy": toy.VERSION
}))
"""
PYPROJECT = f"""
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "project"
version = "1"
optional-dependencies = {{ benchmark = ["toy_extra==1"], test = ["uv=={UV_VERSION}"] }}
"""


def write_wheel(directory, name, version, files=None):
    """Write a wheel of `files` (path to content), by default one module that defines VERSION."""
    metadata_directory = f"{name}-{version}.dist-info"
    files = (files or {f"{name}.py": f"VERSION = {version}"}) | {
        f"{metadata_directory}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{metadata_directory}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{metadata_directory}/RECORD": "",
    }
    wheel_path = directory / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel_path, "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100755 << 16
            wheel.writestr(entry, content)
    return wheel_path


def find_python(request):
    command = [find_uv_bin(), "python", "find", "--no-cache", "--system", "--no-project", "--resolve-links", request]
    result = subprocess.run(command, cwd="/", capture_output=True, text=True, check=False)
    if result.returncode:
        pytest.skip(f"this test needs an installed Python {request}")
    return Path(result.stdout.strip())


def create_empty_venv(python, directory):
    subprocess.run([python, "-m", "venv", "--without-pip", directory], check=True)


class Clone:
    """A minimal clone, with its own home directory, PATH and wheel directory. Its python3 is a 3.14."""

    def __init__(self, directory):
        self.root = directory / "my clone"
        self.venv = self.root / ".venv"
        self.site_packages = self.venv / "lib/python3.14/site-packages"
        self.script = self.root / "run_experiments.sh"
        self.home, self.bin, self.wheels = directory / "home", directory / "bin", directory / "wheels"
        for path in (self.home, self.bin, self.wheels, self.root / "experiments", self.root / "lmcore"):
            path.mkdir(parents=True)
        for name in (".python-version", "run_experiments.sh", "lmcore/errors.py"):
            shutil.copy(ROOT / name, self.root / name)
        for name in ("__init__.py", "bootstrap.sh", "cluster.sh", "environment.py"):
            shutil.copy(ROOT / "experiments" / name, self.root / "experiments")
        (self.root / "lmcore/__init__.py").touch()
        (self.root / "experiments/__main__.py").write_text(MAIN_MODULE)
        (self.root / "pyproject.toml").write_text(PYPROJECT)
        (self.root / "requirements.txt").write_text("toy==1\n")
        write_wheel(self.wheels, "toy", 1)
        write_wheel(self.wheels, "toy_extra", 1)
        for program in SHELL_PROGRAMS:
            (self.bin / program).symlink_to(shutil.which(program))
        (self.bin / "python3").symlink_to(BASE_PYTHON)
        self.downloads_path = directory / "downloads.json"
        self.downloads_path.write_text("{}")
        self.variables = {
            "HOME": str(self.home),
            "PATH": str(self.bin),
            "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_FIND_LINKS": self.wheels.as_uri(),
            "PIP_NO_CACHE_DIR": "1",
            "PIP_NO_INDEX": "1",
            "UV_PYTHON_DOWNLOADS_JSON_URL": str(self.downloads_path),
        }

    def write_pyenv_shim(self, python):
        """Make python3 behave as the shim of a pyenv whose only version is `python`."""
        shim_path = self.bin / "python3"
        shim_path.unlink()
        shim_path.write_text(f"""#!/bin/sh
            if [ -e .python-version ]; then echo "pyenv: version 3.14 is not installed" >&2; exit 1; fi
            exec "{python}" "$@"
        """)
        shim_path.chmod(0o755)

    def add_uv_wheel(self):
        script = f'#!/bin/sh\nexec "{find_uv_bin()}" "$@"\n'
        write_wheel(self.wheels, "uv", UV_VERSION, {f"uv-{UV_VERSION}.data/scripts/uv": script})

    def set_python_download(self, archive_path):
        """Make `archive_path` the only Python download that uv lists."""
        download = {
            "name": "cpython",
            "arch": {"family": platform.machine(), "variant": None},
            "os": "linux",
            "libc": "gnu",
            "major": 3,
            "minor": 14,
            "patch": sys.version_info.micro,
            "prerelease": "",
            "url": archive_path.as_uri(),
            "sha256": None,
            "variant": None,
        }
        self.downloads_path.write_text(json.dumps({"cpython": download}))

    def start_command(self, *command, cwd=None):
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, cwd=cwd or self.home, env=self.variables, stdout=pipe, stderr=pipe, text=True, process_group=0
        )

    def run_command(self, *command, cwd=None, expected_status=0):
        process = self.start_command(*command, cwd=cwd)
        stdout, stderr = process.communicate()
        assert process.returncode == expected_status, stderr
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def run_script(self, *arguments, cwd=None):
        """Return the description of its environment that MAIN_MODULE prints."""
        return json.loads(self.run_command(self.script, *arguments, cwd=cwd).stdout)

    def get_error_line(self):
        [line] = self.run_command(self.script, expected_status=2).stderr.splitlines()
        return line

    def interrupt_pip(self, *arguments):
        """Run the script, and kill its process group once pip has started."""
        started_path, hook_path = self.home / "pip-started", self.site_packages / "block_pip.pth"
        hook_path.write_text(
            f"import sys, time; 'pip' in sys.orig_argv and (open({str(started_path)!r}, 'w'), time.sleep(600))\n"
        )
        process = self.start_command(self.script, *arguments)
        deadline = time.monotonic() + 120
        while not started_path.exists() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        hook_path.unlink()
        assert started_path.exists()

    def write_partial_package(self, name, version):
        """Write what a killed pip can leave: metadata without RECORD, and a truncated module."""
        metadata_directory = self.site_packages / f"{name}-{version}.dist-info"
        metadata_directory.mkdir()
        (metadata_directory / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (self.site_packages / f"{name}.py").write_text("VERSION = (")


@pytest.fixture(scope="session")
def newer_python():
    return find_python(">=3.15")


@pytest.fixture(scope="session")
def older_python():
    return find_python(">=3.6,<3.14")


@pytest.fixture(scope="session")
def python_archive(tmp_path_factory):
    """The running Python, archived in the layout of uv's downloads."""
    archive_path = tmp_path_factory.mktemp("archive") / "python.tar.gz"
    excluded_names = {"site-packages", "test", "idlelib", Path(sysconfig.get_config_var("LIBPL")).name}
    with tarfile.open(archive_path, "w:gz", compresslevel=0, dereference=True) as archive:
        archive.add(BASE_PYTHON, "python/bin/python3.14")
        for path in Path(sysconfig.get_path("stdlib")).iterdir():
            if path.name not in excluded_names:
                archive.add(path, f"python/lib/python3.14/{path.name}")
        for path in Path(sys.base_prefix, "lib").glob("*.so*"):
            archive.add(path, f"python/lib/{path.name}")
    return archive_path


@pytest.fixture(scope="session")
def shared_clone(tmp_path_factory):
    """A clone after its first run. Tests must not modify it."""
    clone = Clone(tmp_path_factory.mktemp("shared"))
    clone.run_script()
    return clone


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


@pytest.fixture
def installed_clone(clone, shared_clone):
    shutil.copytree(shared_clone.venv, clone.venv, symlinks=True)
    return clone


def test_script_uses_the_clone_venv_from_another_directory(shared_clone, tmp_path):
    assert shared_clone.run_script(cwd=tmp_path)["prefix"] == str(shared_clone.venv)


def test_script_uses_the_clone_venv_through_a_symlink(shared_clone, tmp_path):
    (tmp_path / "link").symlink_to(shared_clone.script)
    result = shared_clone.run_command("./link", cwd=tmp_path)
    assert json.loads(result.stdout)["prefix"] == str(shared_clone.venv)


def test_script_is_silent_and_installs_nothing_when_the_venv_is_ready(installed_clone):
    (installed_clone.bin / "python3").unlink()
    assert installed_clone.run_command(installed_clone.script).stderr == ""
    assert not (installed_clone.root / ".bootstrap").exists()


def test_script_uses_an_active_environment_that_has_the_requirements(installed_clone, shared_clone):
    installed_clone.variables["PATH"] = f"{shared_clone.venv / 'bin'}:{installed_clone.bin}"
    assert installed_clone.run_script()["prefix"] == str(shared_clone.venv)


def test_script_sources_cluster_settings_before_it_selects_python(clone, shared_clone):
    (clone.home / "settings.sh").write_text(f'PYTHON="{shared_clone.venv}/bin/python"')
    clone.variables["CLUSTER_SETTINGS"] = "settings.sh"
    assert clone.run_script("--slurm")["prefix"] == str(shared_clone.venv)


def test_script_uses_the_adjacent_python_when_installed(installed_clone):
    for package in ("experiments", "lmcore"):
        shutil.move(installed_clone.root / package, installed_clone.site_packages)
    installed_clone.script = shutil.move(installed_clone.script, installed_clone.venv / "bin")
    assert installed_clone.run_script()["prefix"] == str(installed_clone.venv)


def test_python_variable_selects_the_interpreter(clone, shared_clone):
    clone.variables["PYTHON"] = str(shared_clone.venv / "bin/python")
    assert clone.run_script()["prefix"] == str(shared_clone.venv)


def test_python_variable_is_rejected_when_the_interpreter_is_missing(clone):
    clone.variables["PYTHON"] = "no-such-python"
    assert "PYTHON=no-such-python is not a working interpreter, expected CPython 3.14" in clone.get_error_line()


def test_python_variable_is_rejected_when_the_version_differs(installed_clone, older_python):
    installed_clone.variables["PYTHON"] = str(older_python)
    version = installed_clone.run_command(older_python, "-V").stdout.strip()
    assert f"is {version}, expected CPython 3.14: unset PYTHON" in installed_clone.get_error_line()


def test_uv_finds_an_installed_python_after_a_failing_pyenv_shim_on_path(clone, newer_python):
    clone.write_pyenv_shim(newer_python)
    clone.add_uv_wheel()
    (clone.home / "python3.14").symlink_to(BASE_PYTHON)
    clone.variables["PATH"] += f":{clone.home}"
    assert Path(clone.run_script(cwd=clone.root)["base_prefix"]).samefile(sys.base_prefix)


def test_uv_installs_python_inside_the_clone_when_pyenv_has_only_a_newer_one(clone, newer_python, python_archive):
    clone.write_pyenv_shim(newer_python)
    clone.add_uv_wheel()
    clone.set_python_download(python_archive)
    environment = clone.run_script(cwd=clone.root)
    assert environment["python"] == [3, 14]
    assert Path(environment["base_prefix"]).is_relative_to(clone.root / ".bootstrap")
    assert list(clone.home.iterdir()) == []


@pytest.mark.parametrize("is_uv_available", [False, True])
def test_script_prints_one_line_when_offline_without_the_required_python(clone, newer_python, is_uv_available):
    clone.write_pyenv_shim(newer_python)
    clone.set_python_download(clone.home / "unavailable.tar.gz")
    if is_uv_available:
        clone.add_uv_wheel()
    assert clone.get_error_line().endswith("with network access, or set PYTHON=/path/to/python3.14")


def test_venv_provides_pip_when_activated(shared_clone):
    result = shared_clone.run_command("bash", "-c", "source .venv/bin/activate; pip freeze", cwd=shared_clone.root)
    assert result.stdout == "toy==1\n"


def test_venv_follows_changed_pins(installed_clone):
    write_wheel(installed_clone.wheels, "toy", 2)
    (installed_clone.root / "requirements.txt").write_text("toy==2\n")
    assert installed_clone.run_script()["toy"] == 2


def test_venv_stays_usable_when_a_changed_pin_is_unavailable(installed_clone):
    (installed_clone.root / "requirements.txt").write_text("toy==2\n")
    result = installed_clone.run_command(installed_clone.script, expected_status=2)
    assert "pip exited with status 1" in result.stderr.splitlines()[-1]
    (installed_clone.root / "requirements.txt").write_text("toy==1\n")
    assert installed_clone.run_command(installed_clone.script).stderr == ""


def test_pinned_package_takes_precedence_over_pythonpath(installed_clone):
    bundle, own_modules = installed_clone.home / "cluster bundle", installed_clone.home / "own"
    with zipfile.ZipFile(write_wheel(installed_clone.home, "toy", 0)) as wheel:
        wheel.extractall(bundle)
    for directory, origin in ((bundle, "cluster"), (installed_clone.site_packages, "venv")):
        (directory / "mpi4py").mkdir()
        (directory / "mpi4py/__init__.py").write_text(f"ORIGIN = {origin!r}")
    own_modules.mkdir()
    (own_modules / "own_module.py").touch()
    (bundle / "bundled_module.py").touch()
    (installed_clone.root / "experiments/__main__.py").write_text(
        "import bundled_module, mpi4py, own_module, toy; print(toy.VERSION, mpi4py.ORIGIN)"
    )
    installed_clone.variables["PYTHONPATH"] = f"{bundle}:{own_modules}"
    result = installed_clone.run_command(installed_clone.script)
    assert (result.stdout, result.stderr) == ("1 cluster\n", "")


def test_script_rejects_old_glibc_before_installing(clone):
    (clone.bin / "getconf").write_text("#!/bin/sh\necho glibc 2.17\n")
    (clone.bin / "getconf").chmod(0o755)
    assert "has glibc 2.17, expected 2.27 or later (2.28 with MPI)" in clone.get_error_line()
    assert not clone.venv.exists()


def test_require_rejects_mpich_on_old_glibc(monkeypatch):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.27"))
    monkeypatch.setattr("experiments.environment._get_installed_version", lambda pin: None)
    with pytest.raises(UserError, match=r"has glibc 2\.27, expected 2\.28 or later for mpich"):
        require("mpi")


def test_venv_of_an_older_python_is_replaced(clone, older_python):
    create_empty_venv(older_python, clone.venv)
    assert clone.run_script()["python"] == [3, 14]
    assert [path.name for path in (clone.venv / "lib").iterdir()] == ["python3.14"]


def test_venv_symlink_is_replaced_without_modifying_its_target(clone, older_python):
    target = clone.home / "other environment"
    create_empty_venv(older_python, target)
    expected_paths = set(target.rglob("*"))
    clone.venv.symlink_to(target)
    assert clone.run_script()["python"] == [3, 14]
    assert set(target.rglob("*")) == expected_paths


def test_venv_is_repaired_after_an_interrupted_installation(installed_clone):
    write_wheel(installed_clone.wheels, "toy", 2)
    (installed_clone.root / "requirements.txt").write_text("toy==2\n")
    installed_clone.interrupt_pip()
    shutil.rmtree(installed_clone.site_packages / "toy-1.dist-info")
    installed_clone.write_partial_package("toy", 2)
    assert installed_clone.run_script()["toy"] == 2


def test_venv_is_installed_once_by_concurrent_runs(clone):
    processes = [clone.start_command(clone.script) for _ in range(2)]
    outputs = [process.communicate() for process in processes]
    assert [json.loads(stdout)["toy"] for stdout, _ in outputs] == [1, 1]
    assert sum(stderr.count("installing the requirements") for _, stderr in outputs) == 1


def test_require_installs_an_extra_once_for_concurrent_runs(installed_clone):
    processes = [installed_clone.start_command(installed_clone.script, "benchmark") for _ in range(2)]
    assert sorted(process.communicate()[1] for process in processes) == ["", "installing toy_extra==1\n"]
    assert [process.returncode for process in processes] == [0, 0]


def test_require_repairs_an_interrupted_extra(installed_clone):
    installed_clone.interrupt_pip("benchmark")
    installed_clone.write_partial_package("toy_extra", 1)
    installed_clone.run_script("benchmark")
    assert (installed_clone.site_packages / "toy_extra.py").read_text() == "VERSION = 1"


def test_install_makes_the_clone_importable_from_another_directory(installed_clone):
    wheel_path = write_wheel(installed_clone.home, "project", 1, {"project.pth": str(installed_clone.root)})
    (installed_clone.root / "backend.py").write_text(
        "import shutil\n"
        "def build_editable(wheel_directory, config_settings=None, metadata_directory=None):\n"
        f"    shutil.copy({str(wheel_path)!r}, wheel_directory)\n"
        f"    return {wheel_path.name!r}\n"
    )
    installed_clone.run_command(installed_clone.script, "install")
    result = installed_clone.run_command(installed_clone.venv / "bin/python", "-m", "experiments")
    assert json.loads(result.stdout)["toy"] == 1
