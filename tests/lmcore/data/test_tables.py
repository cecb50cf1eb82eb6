import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmcore.data.formats import read_table
from lmcore.errors import UserError


def write_and_read(directory, content, name="a.csv"):
    (directory / name).write_bytes(content.encode())
    return read_table(directory / name)


def format_with_columns(table, columns):
    stream = io.StringIO()
    table.write_with_columns(stream, columns)
    return stream.getvalue()


def test_read_table_preserves_excel_file(tmp_path):
    table = write_and_read(tmp_path, '\ufeffword;rt\r\n" a\r\n""b"";";01,50\r\n;\r\n=1+1;NA')
    assert (table.delimiter, table.header.cells) == (";", ["word", "rt"])
    expected_rows = [(2, [' a\r\n"b";', "01,50"]), (4, ["", ""]), (5, ["=1+1", "NA"])]
    assert [(row.line_number, row.cells) for row in table.rows] == expected_rows
    expected = '\ufeffword;rt;bits\r\n" a\r\n""b"";";01,50;1.5\r\n;;\r\n=1+1;NA;2\r\n'
    assert format_with_columns(table, {"bits": [1.5, None, 2]}) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"","word"\n"1","a"\n', '"","word",n\n"1","a",7\n'),
        ('"word"\t"rt"\n"1"\t"a"\t5\n', '"word"\t"rt"\tn\n"1"\t"a"\t5\t7\n'),
        ("word\trt\n1\ta\t5\n", "word\trt\tn\n1\ta\t5\t7\n"),
    ],
)
def test_read_table_preserves_row_names(tmp_path, content, expected):
    table = write_and_read(tmp_path, content)
    assert (table.get_column(""), table.get_column("word")) == (["1"], ["a"])
    assert format_with_columns(table, {"n": [7]}) == expected


@pytest.mark.parametrize("words", [['"Go', "on,", 'now."', "'I", '"a"b'], ['"', "a", '"', "b"], ["a", '"b']])
@pytest.mark.parametrize("row_format", ["{word}\t{zone}\n", "{zone}\t{word}\n"])
def test_read_table_takes_unbalanced_quotes_in_tsv_literally(tmp_path, words, row_format):
    rows = [row_format.format(word=word, zone=zone) for zone, word in [("zone", "word"), *enumerate(words)]]
    assert write_and_read(tmp_path, "".join(rows), "a.tsv").get_column("word") == words


cells = st.text(st.sampled_from([*'ab ,;"\n\r\t\u2028é']), max_size=5)


@given(st.lists(st.tuples(st.just("1"), cells, cells), max_size=4), st.sampled_from(",;\t"), st.booleans())
def test_read_table_round_trips_csv_module_output(tmp_path, rows, delimiter, quote_all):
    stream, quoting = io.StringIO(), csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    csv.writer(stream, delimiter=delimiter, quoting=quoting).writerows([("item", "a", "b"), *rows])
    table = write_and_read(tmp_path, stream.getvalue())
    assert (table.delimiter, [tuple(row.cells) for row in table.rows]) == (delimiter, rows)
    output = io.StringIO(format_with_columns(table, {"n": [7] * len(rows)}), newline="")
    assert list(csv.reader(output, delimiter=delimiter))[1:] == [[*row, "7"] for row in rows]


def test_write_with_columns_rejects_existing_name(tmp_path):
    with pytest.raises(UserError, match=r"a\.csv:1: the column 'rt' already exists"):
        format_with_columns(write_and_read(tmp_path, "word,rt\na,1\n"), {"rt": [2]})


def test_read_table_rejects_json(tmp_path):
    with pytest.raises(UserError, match="the format is json"):
        write_and_read(tmp_path, '{"word": "a"}\n', "a.txt")
