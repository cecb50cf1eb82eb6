import pytest

from experiments.comparison import Coverage, group_comparable

CHECKSUMS = {"vocabulary_sha256": "v", "data_sha256": "d"}


def build_coverage(train=(), settings=(), score_name="perplexity", **metrics):
    train = {"sha256": "a", "sentences": 90, "tokens": 900, "unknown": 30} | dict(train)
    settings = {"vocab": 50, "min_count": 1} | dict(settings)
    description = {"settings": settings, "data": {"train": train, "dev": {"sha256": "b"}}}
    return Coverage({"sentences": 10, "tokens": 100, "unknown": 5} | metrics, description, score_name)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"train": {"sha256": "another parse"}}, True),
        ({"settings": {"vocab": 60}}, True),  # the limit is not reached
        ({"train": {"sentences": 80, "tokens": 700, "unknown": 20}}, True),  # long training sentences were left out
        (CHECKSUMS, True),
        ({"settings": {"min_count": 2}, "train": {"unknown": 40}}, False),
        ({"train": {"sha256": "another text", "tokens": 901}}, False),
        ({"unknown": 6}, False),
        ({"sentences": 9}, False),
        ({"settings": {"decoder": "dependency"}}, False),
        ({"score_name": "dev_loss"}, False),
    ],
)
def test_is_comparable_uses_counts_without_checksums(changes, expected):
    first, second = build_coverage(), build_coverage(**changes)
    assert first.is_comparable(second) == second.is_comparable(first) == expected


def test_is_comparable_rejects_different_files_without_unknown_words():
    first, second = (build_coverage({"sha256": checksum, "unknown": 0}, unknown=0) for checksum in "ab")
    assert not first.is_comparable(second)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"vocabulary_sha256": "w"}, False),
        ({"data_sha256": "e"}, False),
        ({"train": {"sha256": "c", "tokens": 1}}, True),
    ],
)
def test_is_comparable_prefers_checksums(changes, expected):
    assert build_coverage(**CHECKSUMS).is_comparable(build_coverage(**CHECKSUMS | changes)) == expected


def test_group_comparable_puts_fewest_unknown_and_left_out_tokens_first():
    coverages = {
        "shallow": build_coverage(sentences=1, tokens=2, unknown=0, too_long=9),
        "small vocabulary": build_coverage(unknown=50),
        "full": build_coverage(),
        "deep": build_coverage(sentences=9, tokens=80, unknown=1, too_long=1),
        "also full": build_coverage(),
    }
    groups = group_comparable(coverages, lambda name: {"dev": coverages[name]})
    assert groups == [["full", "also full"], ["deep"], ["small vocabulary"], ["shallow"]]


def test_group_comparable_checks_every_member():
    coverages = [build_coverage(), build_coverage(**CHECKSUMS), build_coverage(**CHECKSUMS | {"data_sha256": "e"})]
    assert group_comparable(range(3), lambda index: {"dev": coverages[index]}) == [[0, 1], [2]]
