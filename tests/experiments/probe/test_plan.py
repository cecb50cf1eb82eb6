import json

import pytest

from experiments.probe.plan import plan_runs
from lmcore.errors import UserError


def write_run(directory, model="tlm", **settings):
    directory.mkdir(parents=True)
    description = {"format": 1, "model": model, "settings": {"wemb": 8} | settings, "data": {}}
    for name, content in {"run.json": description, "vocabulary.json": ["a"], "best.npz": 0}.items():
        (directory / name).write_text(json.dumps(content))
    return directory


@pytest.mark.parametrize(
    ("runs", "expected_names"),
    [
        ({"a/my run": {}, "a/tlm": {}}, ["my run", "tlm"]),
        ({"a/tlm": {}, "b/tlm": {}, "b/other": {}}, ["a-tlm", "b-tlm", "other"]),
        ({"a/m_seed=1": {"seed": 1}, "b/m_seed=2": {"seed": 2}}, ["m_seed=1", "m_seed=2"]),
        ({"a/m_seed=1": {}, "b/m_seed=2": {"wemb": 9}}, ["a-m_seed=1", "b-m_seed=2"]),
        ({"a/m_seed=1": {}, "a/m_seed=2": {}, "b/m_seed=1": {}}, ["a-m_seed=1", "a-m_seed=2", "b-m_seed=1"]),
        ({"a/raw": {}, "a/.hidden": {}}, ["a-raw", "a-.hidden"]),
    ],
)
def test_plan_runs_gives_distinct_names(tmp_path, runs, expected_names):
    paths = [write_run(tmp_path / name, **settings) for name, settings in runs.items()]
    assert [run.name for run in plan_runs(tmp_path / "out", paths)] == expected_names


def test_symbolic_link_resolves_name_conflict(tmp_path):
    paths = [write_run(tmp_path / parent / "runs/tlm") for parent in "ab"]
    with pytest.raises(UserError, match=r"the name 'runs-tlm' .* pass a symbolic link"):
        plan_runs(tmp_path / "out", paths)
    (tmp_path / "link").symlink_to(paths[1])
    assert [run.name for run in plan_runs(tmp_path / "out", [paths[0], tmp_path / "link"])] == ["tlm", "link"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["ctc"], "ctc: the model is ctc_tree"),
        (["."], "not a run directory"),
        (["missing"], "missing: not a run directory"),
        (["untrained"], "best.npz is missing"),
        (["tlm", "ctc/../tlm"], "given twice"),
        (["a\nb"], "control character"),
    ],
)
def test_plan_runs_rejects_unusable_run(tmp_path, names, message):
    write_run(tmp_path / "tlm")
    write_run(tmp_path / "ctc", "ctc_tree")
    (write_run(tmp_path / "untrained") / "best.npz").unlink()
    with pytest.raises(UserError, match=message):
        plan_runs(tmp_path / "out", [tmp_path / name for name in names])


@pytest.mark.parametrize("output_name", ["raw", "raw/tlm", "raw/tlm/probe", "other", ".", "linked"])
def test_plan_runs_rejects_output_in_a_run(tmp_path, output_name):
    run_directory = write_run(tmp_path / "raw/tlm")
    write_run(tmp_path / "other/tlm")
    (tmp_path / "linked").symlink_to(run_directory)
    with pytest.raises(UserError, match="would write into it; use another --out"):
        plan_runs(tmp_path / output_name, [run_directory])
