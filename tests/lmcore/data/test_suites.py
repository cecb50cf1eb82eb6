import gzip
import json
import re

import pytest

from lmcore.data.suites import read_suites
from lmcore.errors import UserError

REGIONS = [{"region_number": 2.0, "content": "run"}, {"region_number": "1", "content": "dogs"}]
SUITE = json.dumps(
    {
        "meta": {"name": "own", "metric": "sum"},
        "predictions": [{"type": "formula", "formula": "(2;%a%) < (*;%b%)"}],
        "items": [{"item_number": 7, "conditions": [{"condition_name": name, "regions": REGIONS} for name in "ab"]}],
    }
)


def test_read_suites_reads_each_file_once(tmp_path):
    (tmp_path / "a.json").write_text("\ufeff" + SUITE)
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(SUITE.replace('"name"', '"comment"').encode()))
    (tmp_path / "LICENSE").write_text("MIT")
    suites = read_suites([tmp_path, tmp_path / "a.json"])
    assert [suite.name for suite in suites] == ["b", "own"]
    assert list(suites[1].items[0].conditions["a"].items()) == [(1, "dogs"), (2, "run")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("< (*", "<< (*", ": prediction 1: found '< (*;%b%)' at character 10"),
        ("%b%", "%c%", ": item 7: prediction 1 refers to the condition 'c', which is not among 'a', 'b'"),
        ("(2;", "(3;", ": item 7: prediction 1 refers to region 3, which the condition 'a' lacks"),
        ('"b"', '"a"', ": item 7: condition 'a' is repeated"),
        ('"region_number": 2.0', '"region_number": 1', ": item 7: condition 'a': region 1 is repeated"),
        ('"dogs"', "null", ": item 7: condition 'a': 'content' is None; expected a string"),
        ('"sum"', '"mean"', ": meta.metric is 'mean'; expected 'sum'"),
        ('"items"', '"rows"', "; expected an object with the key 'items'"),
        ('"meta":', '"meta"', ":1: invalid JSON"),
        pytest.param(SUITE, "", ": the file is empty", id="empty"),
        pytest.param(SUITE, f"{SUITE}\n{SUITE}", ":2: the suite's name 'own' repeats", id="repeated"),
    ],
)
def test_read_suites_rejects_malformed_suite(tmp_path, old, new, message):
    (tmp_path / "s.json").write_text(SUITE.replace(old, new))
    with pytest.raises(UserError, match=rf"s\.json.*{re.escape(message)}"):
        read_suites([tmp_path])
