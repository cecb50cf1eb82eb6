import csv
import io

import pytest

from lmcore.errors import UserError
from lmcore.lm.surprisal_command import run_surprisal

TABLE = '\ufeffitem;zone;word;note\r\n01;3;"run.";=1+1\r\n2;1;Paris;"a;b"\r\n01;1; Paris  sees;\r\n01;2;yak;007\r\n'
TABLE_OPTIONS = "--column", "word", "--group", "item", "--order", "zone"
PREDICTORS = {"baseline": ["entropy"], "tlm": ["entropy", "action_count", "stack_depth", "reanalysis"]}


def parse_rows(text, delimiter):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def test_stimulus_table_keeps_cells_and_matches_token_table(model, run_model_command, tmp_path):
    (tmp_path / "t.csv").write_bytes(TABLE.encode())
    (tmp_path / "t.txt").write_text("Paris sees yak run .\nParis\n")
    output = run_model_command(run_surprisal, "t.csv", *TABLE_OPTIONS, "--predictors")
    for source, line in zip(TABLE.split("\r\n")[:-1], output.split("\r\n")[:-1], strict=True):
        assert line.startswith(source + ";")
    rows = parse_rows(output, ";")
    tokens = parse_rows(run_model_command(run_surprisal, "t.txt", "--predictors"), "\t")
    added = ["open_surprisal", *PREDICTORS[model.network.name]]
    assert list(rows[0])[4:] == ["surprisal", "token_count", "unknown_count", "sentence_id", *added]
    assert list(tokens[0]) == ["sentence_id", "token_id", "token", "surprisal", "unknown", *added]
    for row, indices in zip(rows, [[3, 4], [6], [0, 1], [2]], strict=True):
        assert (row["sentence_id"], row["token_count"]) == (tokens[indices[0]]["sentence_id"], str(len(indices)))
        for name in "surprisal", *added:
            values = [float(tokens[index][name]) for index in indices]
            expected = {"entropy": values[0], "stack_depth": values[-1]}.get(name, sum(values))
            assert float(row[name]) == pytest.approx(expected, abs=1e-4)
    assert [float(row["open_surprisal"]) > float(row["surprisal"]) for row in rows] == [False, False, False, True]
    from_python = model.surprisal_table(tmp_path / "t.csv", "word", "item", "zone", predictors=True)
    assert [row["note"] for row in from_python] == ["=1+1", "a;b", "", "007"]
    assert [round(row["entropy"], 6) for row in from_python] == [float(row["entropy"]) for row in rows]


def test_token_table_has_lm_zoo_columns_by_default(model, run_model_command, tmp_path):
    (tmp_path / "t.jsonl").write_text('{"text": "Paris yak"}\n')
    rows = [line.split("\t") for line in run_model_command(run_surprisal, "t.jsonl", "--column", "text").splitlines()]
    bits = [str(round(token.bits, 6)) for token in model.surprisal(["Paris yak"])[0]]
    assert rows == [
        ["sentence_id", "token_id", "token", "surprisal", "unknown"],
        ["1", "1", "Paris", bits[0], "0"],
        ["1", "2", "yak", bits[1], "1"],
        ["1", "3", "<EOS>", bits[2], "0"],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--column", "word", "--predictors"], "t.csv:1: the column 'entropy' already exists"),
        (["--group", "word"], "t.csv: --group and --order require a CSV or TSV table, and --column"),
        (["--column", "word", "--no-tokenise"], "t.csv: a table's cells are always raw text"),
    ],
)
def test_surprisal_rejects_invalid_table_options(run_model_command, tmp_path, options, message):
    (tmp_path / "t.csv").write_text("word,entropy\nrun,1\n")
    with pytest.raises(UserError, match=message):
        run_model_command(run_surprisal, "t.csv", *options)
