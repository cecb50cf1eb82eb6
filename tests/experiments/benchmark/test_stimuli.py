from experiments.benchmark import stimuli
from lmcore.data.pairs import read_pairs
from lmcore.data.suites import read_suites


def test_write_inputs_gives_each_command_same_sentences(tmp_path):
    texts = ["Dogs run.", "The cat sees the dogs run."]
    assert stimuli.write_inputs([text.split() for text in texts], tmp_path) == 8
    assert (tmp_path / "sentences.txt").read_text().splitlines() == texts
    assert [line.split(",")[2] for line in (tmp_path / "table.csv").read_text().split()[1:]] == " ".join(texts).split()
    (pair,), (suite,) = read_pairs([tmp_path / "pairs.jsonl"]), read_suites([tmp_path / "suite.json"])
    assert [pair.good, pair.bad] == texts
    assert [" ".join(regions.values()).strip() for regions in suite.items[0].conditions.values()] == texts


def test_stimuli_section_reports_cost_relative_to_surprisal():
    timings = {name: {"work": [100], "seconds": [3 if name == "pairs" else 2]} for name in stimuli.CASES}
    table = stimuli.format_stimuli_section({"baseline": timings})[-1]
    assert "1.50 (1.50 to 1.50)" in next(line for line in table.splitlines() if "cost of pairs" in line)
