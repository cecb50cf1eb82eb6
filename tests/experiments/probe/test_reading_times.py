import json
import math

import numpy as np
import pytest

from experiments.probe.reading_times import read_reading_times, summarise_run
from lmcore.errors import UserError

STORY_COUNT, STORY_LENGTH, NOISE = 4, 1000, 10
WORD_COUNTS = {"q": 40, "zz": 3, "xqx": 17, "qqqq": 0, "zxzxz": 8}


def write_table(path, columns, order):
    rows = [list(columns), *([column[index] for column in columns.values()] for index in order)]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def columns():
    """Reading times with known effects of surprisal, the previous word's surprisal and action_count."""
    rng, size = np.random.default_rng(0), STORY_COUNT * STORY_LENGTH
    words = rng.choice(list(WORD_COUNTS), size)
    surprisal, action_count, entropy = rng.normal(8, 2, (3, size))
    effects = 3 * surprisal + 4 * np.roll(surprisal, 1) + 5 * action_count + 2 * np.strings.str_len(words)
    stories, zones = np.divmod(np.arange(size), STORY_LENGTH)
    return {
        "word": words,
        "item": stories,
        "zone": zones + 1,
        "meanItemRT": 200 + effects + rng.normal(0, NOISE, size),
        "open_surprisal": surprisal,
        "surprisal": np.minimum(surprisal, 8),
        "unknown_count": 2 * (zones % 3 == 1),
        "entropy": entropy,
        "action_count": action_count,
        "stack_depth": np.ones(size),
        "reanalysis": 2 * surprisal,
    }


@pytest.fixture(scope="module")
def summary(columns, tmp_path_factory):
    """The summary of a shuffled table. With 10 particles, action_count has noise of its own variance."""
    directory, rng = tmp_path_factory.mktemp("reading-times"), np.random.default_rng(1)
    order = rng.permutation(len(columns["word"]))
    noisy = columns | {"action_count": columns["action_count"] + rng.normal(0, 2, len(order))}
    paths = {100: write_table(directory / "a.tsv", columns, order), 10: write_table(directory / "b.tsv", noisy, order)}
    (directory / "text").write_text(" ".join(f"{word} " * count for word, count in WORD_COUNTS.items()))
    return summarise_run(paths[100], directory / "text", paths)


def get_gain_per_word(summary, predictor):
    return sum(summary["estimates"][-1]["predictors"][predictor]["gains"]) / sum(summary["word_counts"])


def test_summary_recovers_known_coefficients(summary):
    predictors = summary["estimates"][-1]["predictors"]
    assert predictors["open_surprisal"]["coefficients"] == pytest.approx([3, 4], abs=0.3)
    assert predictors["action_count"]["coefficients"] == pytest.approx([5, 0], abs=0.3)


def test_gain_is_half_the_log_ratio_of_residual_variances(summary):
    with_surprisal = NOISE**2 + (5 * 2) ** 2
    with_controls = with_surprisal + (3 * 2) ** 2 + (4 * 2) ** 2
    assert get_gain_per_word(summary, "open_surprisal") == pytest.approx(
        math.log(with_controls / with_surprisal) / 2, rel=0.1
    )
    assert get_gain_per_word(summary, "action_count") == pytest.approx(math.log(with_surprisal / NOISE**2) / 2, rel=0.1)


@pytest.mark.parametrize("predictor", ["entropy", "stack_depth", "reanalysis"])
def test_irrelevant_constant_or_redundant_predictor_has_no_gain(summary, predictor):
    assert get_gain_per_word(summary, predictor) == pytest.approx(0, abs=0.001)


def test_gains_match_normal_equations(summary, columns):
    def compute_log_likelihood(held_out, names):
        rows = {True: [], False: []}
        for index in np.flatnonzero(columns["zone"] > 1):
            row = [columns["meanItemRT"][index], 1, columns["zone"][index]]
            for i in index, index - 1:
                word = columns["word"][i]
                row += [len(word), math.log(WORD_COUNTS[word] + 1), *(columns[name][i] for name in names)]
            rows[columns["item"][index] == held_out].append(row)
        training, test = np.array(rows[False]), np.array(rows[True])
        weights = np.linalg.solve(training[:, 1:].T @ training[:, 1:], training[:, 1:].T @ training[:, 0])
        variance = np.var(training[:, 0] - training[:, 1:] @ weights)
        return np.log(np.exp(-((test[:, 0] - test[:, 1:] @ weights) ** 2) / 2 / variance) / np.sqrt(variance)).sum()

    models = [], ["open_surprisal"], ["open_surprisal", "action_count"]
    predictors = summary["estimates"][-1]["predictors"]
    expected = np.diff([compute_log_likelihood(2, names) for names in models])
    assert [predictors[name]["gains"][2] for name in models[-1]] == pytest.approx(expected, abs=1e-3)


def test_proxy_for_punctuation_has_no_gain_after_punctuation(columns, tmp_path):
    rng, size = np.random.default_rng(2), len(columns["word"])
    is_final = rng.random(size) < 0.2
    changes = {
        "word": np.where(is_final, "x.", "xx"),
        "action_count": is_final + rng.normal(0, 0.2, size),
        "meanItemRT": 300 + 30 * is_final + rng.normal(0, NOISE, size),
    }
    path = write_table(tmp_path / "a.tsv", columns | changes, range(size))
    (tmp_path / "text").write_text("q")
    statistics = summarise_run(path, tmp_path / "text", {1: path})["estimates"][0]["predictors"]["action_count"]
    assert sum(statistics["gains"]) / size > 0.2
    assert sum(statistics["gains_after_punctuation"]) / size == pytest.approx(0, abs=0.002)


def test_known_word_fit_omits_unknown_words_and_their_successors(summary):
    assert summary["known_words"]["word_counts"] == [(STORY_LENGTH - 1) // 3] * STORY_COUNT
    assert min(summary["known_words"]["gains"]) > 0


def test_correlation_is_with_largest_particle_count(summary):
    fewer, more = (estimate["predictors"] for estimate in summary["estimates"])
    assert [estimate["particles"] for estimate in summary["estimates"]] == [10, 100]
    assert fewer["action_count"]["correlation"] == pytest.approx(math.sqrt(0.5), abs=0.03)
    assert (more["action_count"]["correlation"], more["stack_depth"]["correlation"]) == (1, None)


def test_summary_omits_only_first_words_and_holds_no_text(summary):
    assert summary["word_counts"] == [STORY_LENGTH - 1] * STORY_COUNT
    assert summary["unknown_percent"] == pytest.approx(100 / 3, abs=1e-3)
    assert "zxzxz" not in json.dumps(summary, allow_nan=False)


def write_small_table(path, **changes):
    columns = {"word": ["a"] * 60, "item": [1, 2] * 30, "zone": range(60), "meanItemRT": range(60)}
    return write_table(path, {name: cells for name, cells in (columns | changes).items() if cells}, range(60))


def test_word_without_reading_time_is_only_a_previous_word(tmp_path):
    data = read_reading_times(write_small_table(tmp_path / "a.tsv", meanItemRT=[0, 1, "NA", *range(3, 60)]))
    assert (data.rows[:2].tolist(), data.previous_rows[:2].tolist()) == ([4, 6], [2, 4])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"meanItemRT": None}, "a.tsv:1: found no 'meanItemRT'"),
        ({"meanItemRT": [1, "slow"] * 30}, "a.tsv:3: meanItemRT is 'slow'"),
        ({"meanItemRT": [5] * 60}, "meanItemRT is 5 in every row"),
        ({"item": [1] * 60}, "found 0 reading times outside the longest item"),
    ],
)
def test_read_reading_times_rejects_unusable_table(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        read_reading_times(write_small_table(tmp_path / "a.tsv", **changes))
