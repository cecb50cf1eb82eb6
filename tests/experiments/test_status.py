"""The tables of `run_experiments.sh status`."""

import re


def test_status_lists_runs_that_have_not_started(harness):
    harness.write_recipe("""
        stage first/train -- false
        stage second/train -- true
        stage text/dev -- true
        stage text/train -- true
    """)
    harness.run_recipe(status=1)
    tables = harness.get_status().split("\n\n")
    runs, stages = ([re.split("  +", line)[:2] for line in table.splitlines()[1:]] for table in tables)
    assert runs == [["first", "failed"], ["second", "not started"]]
    assert stages == [["first/train", "failed"]]
