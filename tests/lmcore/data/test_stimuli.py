import math
import re

import pytest

from lmcore.data.formats import read_table
from lmcore.data.stimuli import Stimuli, StimulusColumns
from lmcore.errors import UserError

ORDERED = StimulusColumns("word", ["item"], "zone")


def read_stimuli(directory, text, columns=ORDERED):
    (directory / "t.csv").write_text(text)
    return Stimuli.from_table(read_table(directory / "t.csv"), columns)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (StimulusColumns("word"), [[0], [1], [2], [3]]),
        (StimulusColumns("word", ["item"]), [[0, 2, 3], [1]]),
        (StimulusColumns("word", ["item"], "zone"), [[3, 2, 0], [1]]),
        (StimulusColumns("word", ["item", "condition"], "zone"), [[3, 0], [1], [2]]),
    ],
)
def test_stimuli_group_and_order_rows(tmp_path, columns, expected):
    text = "item;condition;zone;word\n1;a;10;w\n2;a;10;x\n1 ;;9;y\n\uff11;a;1,5;z\n"
    assert read_stimuli(tmp_path, text, columns).texts == expected


def test_stimuli_accept_rows_of_empty_cells(tmp_path):
    assert read_stimuli(tmp_path, "item,zone,word\n1,2,a\n,,\n1,1,\n,,\n").texts == [[2, 0], []]


def test_stimuli_read_only_missing_values_as_empty(tmp_path):
    assert read_stimuli(tmp_path, '"","item","zone","word"\n"1",1,1,NA\n"2",1,2,"NA"\n').regions == ["", "NA"]
    assert read_stimuli(tmp_path, '"item","zone","word"\n1,1,NA\n1,2,"a"\n').regions == ["", "a"]
    assert read_stimuli(tmp_path, "item,zone,word\n1,1,NA\n1,2,null\n").regions == ["NA", "null"]
    records = [{"word": None}, {"word": math.nan}, {}, {"word": 0}, {"word": "nan"}]
    assert Stimuli.from_records(records, StimulusColumns("word")).regions == ["", "", "", "0", "nan"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "item,zone,words\n1,1,a\n",
            "t.csv:1: found no 'word' among 'item', 'zone', 'words'; select one",
        ),
        ("story,zone,word\n1,1,a\n", "select one with --group"),
        ("item,word\n1,a\n", "select one with --order"),
        ("item,zone,word\n1,1,a\n2,1,b\n1,1.0,c\n", "t.csv:4: the --order value '1.0' repeats that of"),
        ("item,zone,word\n1,first,a\n", "t.csv:2: the --order cell is 'first'"),
        ("item,zone,word\n1,nan,a\n", "t.csv:2: the --order cell is 'nan'"),
        ("item,zone,word\n1,,a\n", "t.csv:2: the --order cell is ''"),
        ('item,zone,word\n1,"1,000",a\n', "t.csv:2: the --order cell is '1,000'"),
        ("item,zone,word\n1,1,a\n,2,b\n", "t.csv:3: the --group cell 'item' is empty"),
        ("item,zone,word\n", "t.csv:1: the column 'word' has no text"),
    ],
)
def test_stimuli_reject_invalid_table(tmp_path, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read_stimuli(tmp_path, text)


def test_stimulus_columns_reject_order_without_group():
    with pytest.raises(UserError, match="--order zone requires --group"):
        StimulusColumns("word", (), "zone")
