from experiments.report.document import render_files
from experiments.table import Table


def test_render_files_gives_tables_distinct_portable_names():
    files = render_files(Table(name, ["a"], []) for name in ("a/b", "A b", "a_b-2"))
    assert [name for name in files if name.endswith(".csv")] == [f"tables/{s}.csv" for s in ("a_b", "A_b-2", "a_b-2-2")]
