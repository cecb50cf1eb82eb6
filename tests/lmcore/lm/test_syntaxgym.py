import json

import pytest

from lmcore.data.suites import read_suites
from lmcore.errors import UserError
from lmcore.lm.syntaxgym import ItemScore, get_circuit, score_items, summarise_items
from lmcore.lm.syntaxgym_command import run_syntaxgym

CONDITIONS = {"a": ["Paris ", "", " sees yak", "."], "b": ["Paris", "sees", "elk", "of Paris of Paris run ."]}


def write_suite(path, formulas):
    conditions = [
        {"condition_name": name, "regions": [{"region_number": i, "content": text} for i, text in enumerate(texts, 1)]}
        for name, texts in CONDITIONS.items()
    ]
    path.write_text(json.dumps({"predictions": formulas, "items": [{"item_number": 7, "conditions": conditions}]}))


def build_scores(suite, correct_count, item_count):
    return [ItemScore(suite, str(i), (i < correct_count, i >= correct_count), 10, 1) for i in range(item_count)]


def test_score_items_sums_regions_and_ties_exactly(model, tmp_path):
    bits = [token.bits for token in model.surprisal(["Paris sees yak ."])[0]]
    expected = {
        f"(3;%a%) = {bits[1] + bits[2]}": True,
        f"(*;%a%) = {sum(bits[:-1])}": True,
        "(2;%a%) = 0": True,
        "(1;%a%) < (1;%b%) | (1;%a%) > (1;%b%)": False,
        "(3;%a%) - (2;%b%) < (3;%b%) | (3;%a%) - (2;%b%) > (3;%b%)": False,
    }
    write_suite(tmp_path / "own.json", list(expected))
    assert score_items(model, read_suites([tmp_path])) == [ItemScore("own", "7", tuple(expected.values()), 13, 2)]


def test_summarise_items_averages_first_predictions_over_included_suites():
    counts = {"fgd_object": (1, 4), "cleft": (30, 40), "numbers": (2, 10), "fgd-embed3": (5, 5)}
    summary = summarise_items([score for name in counts for score in build_scores(name, *counts[name])], 10)
    assert summary["score"] == pytest.approx((25 + 75 + 20) / 3)
    assert summary["circuits"] == {"long_distance_dependencies": 50}
    assert summary["suites"] == {"fgd_object": 25, "cleft": 75, "numbers": 20, "fgd-embed3": 100}
    assert summary["predictions"]["cleft"] == [75, 25]
    assert (summary["items"], summary["excluded_suites"], summary["unknown_percent"]) == (54, ["fgd-embed3"], 10)
    assert summarise_items(build_scores("fgd-embed3", 1, 4), 10)["score"] == 25


def test_score_interval_matches_normal_approximation():
    summary = summarise_items(build_scores("a", 200, 400) + build_scores("b", 7, 7), 1)
    assert summary["score_interval"] == pytest.approx([75 - 1.96 * 1.25, 75 + 1.96 * 1.25], abs=0.2)


def test_get_circuit_uses_name_prefix():
    assert list(map(get_circuit, ["number_orc", "npi_src_any", "mvrr", "subordination_pp-pp", "center_embed"])) == [
        *("agreement", "licensing", "garden_paths", "gross_syntactic_state", "centre_embedding")
    ]


def test_syntaxgym_writes_item_scores_and_protects_other_files(model, run_model_command, tmp_path):
    write_suite(tmp_path / "npz_own.json", ["(*;%a%) < (*;%b%)", "1 < 0"])
    for _ in range(2):
        summary = json.loads(run_model_command(run_syntaxgym, ".", "--item-scores", "items.csv"))
    assert summary == model.syntaxgym(tmp_path)
    assert (summary["score"], summary["circuits"]) == (100, {"garden_paths": 100})
    assert (tmp_path / "items.csv").read_text().splitlines() == [
        "suite,circuit,item,correct,all_correct,in_score,token_count,unknown_count",
        "npz_own,garden_paths,7,1,0,1,13,2",
    ]
    (tmp_path / "notes.txt").write_text("notes")
    for name, message in ("npz_own.json", "is an input"), ("notes.txt", "is not this command's own output"):
        with pytest.raises(UserError, match=message):
            run_model_command(run_syntaxgym, ".", "--item-scores", name)
