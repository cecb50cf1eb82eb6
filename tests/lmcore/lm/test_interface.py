import pytest


def test_surprisal_table_scores_ungrouped_records_separately(model):
    rows = model.surprisal_table(
        ({"id": index, "text": text} for index, text in enumerate(["of", None, "run"])), "text"
    )
    first_bits, last_bits = (sentence[0].bits for sentence in model.surprisal(["of", "run"]))
    assert [row["surprisal"] for row in rows] == pytest.approx([first_bits, 0, last_bits], abs=1e-5)
    assert [(row["id"], row["sentence_id"]) for row in rows] == [(0, 1), (1, None), (2, 2)]


def test_pairs_accepts_tuples_and_files(model, tmp_path):
    good, bad = "of Paris", "Paris Paris of of of of"
    (tmp_path / "pairs.csv").write_text(f"good,bad\n{good},{bad}\n")
    assert model.pairs(str(tmp_path / "pairs.csv"), "good", "bad")["accuracy"] == 100
    summary = model.pairs([(good, bad), (bad, good), ("yak", "elk"), tmp_path], "good", "bad")
    assert (summary["pairs"], summary["accuracy"], summary["ties"]) == (4, 50, 1)
