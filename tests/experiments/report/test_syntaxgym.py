import pytest

from experiments.report.syntaxgym import estimate_score
from lmcore.lm.syntaxgym import ItemScore, summarise_items
from tests.experiments.report.helpers import build_report, find_tables, write_probed_run


def build_evaluation(agreement_count, particles=1):
    """Return the output of `syntaxgym` with `agreement_count` of 20 items right, 10 of 10, and an excluded suite."""
    suites = {"number_prep": (agreement_count, 20), "npz_obj": (10, 10), "nn-nv-rpl": (0, 1)}
    items = [ItemScore(name, str(i), (i < correct,), 4, 1) for name, (correct, n) in suites.items() for i in range(n)]
    return summarise_items(items, particles)


def test_estimate_of_one_seed_equals_that_of_the_command():
    estimate = estimate_score([evaluation := build_evaluation(7)])
    assert [estimate.value, *estimate.interval] == pytest.approx([67.5, *evaluation["score_interval"]])


def test_interval_widens_only_if_seeds_disagree():
    one, equal, different = (estimate_score([*map(build_evaluation, counts)]) for counts in ([10], [10, 10], [2, 18]))
    assert (equal.value, equal.interval, different.value) == (75, one.interval, 75)
    assert different.interval[0] < one.interval[0] - 5


def test_report_averages_seeds_at_each_particle_count(tmp_path):
    for seed, counts in (1, {1000: 8, 20: 0}), (2, {1000: 12, 20: 4}):
        results = {f"syntaxgym-{particles}": build_evaluation(count, particles) for particles, count in counts.items()}
        write_probed_run(tmp_path / f"tlm_seed={seed}", results)
    write_probed_run(tmp_path / "baseline", {"syntaxgym": build_evaluation(20)}, "baseline")
    report = build_report(tmp_path)
    assert "| agreement | 100.0 (100.0 to 100.0) | 50.0 (" in report
    assert "| number\\_prep | 20 | 100.0 | 50.0 ± 14.1 |" in report
    header, _, baseline, tlm = find_tables(report, "tlm")[-1].split("\n")
    assert header == "| model | 20 particles | 1000 particles |"
    assert [[cell.split()[0] for cell in row.split("|")[2:4]] for row in (baseline, tlm)] == [
        ["100.0"] * 2,
        ["55.0", "75.0"],
    ]
    assert not any(text in report for text in ("nn-nv-rpl", "RNNG"))
