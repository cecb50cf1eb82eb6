"""Bootstrap confidence intervals that resample both the test data and the training seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from experiments.table import Number
from lmcore.arrays import Floats, Ints
from lmcore.lm.syntaxgym import BOOTSTRAP_SAMPLE_COUNT

RESAMPLE_COUNT = 2000


@dataclass(frozen=True)
class Estimate:
    """A statistic with its bootstrap distribution. Differences between estimates are paired by resample.

    Attributes:
        value: The statistic on the full data.
        resampled: The statistic on each resample, shape [resamples], or a scalar for a constant.
    """

    value: float
    resampled: Floats

    @classmethod
    def from_constant(cls, value: float) -> Estimate:
        """Create an estimate with no sampling error."""
        return cls(value, np.array(value))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% percentile interval."""
        low, high = np.percentile(self.resampled, [2.5, 97.5])
        return float(low), float(high)

    @property
    def sign(self) -> int:
        """1 if the interval is above zero, -1 if it is below, and 0 if it contains zero."""
        low, high = self.interval
        return (low > 0) - (high < 0)

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def compute_percent_change(self, reference: Estimate) -> Estimate:
        """Return the difference from `reference` as a percentage of `reference`."""
        return Estimate(100 * (self.value / reference.value - 1), 100 * (self.resampled / reference.resampled - 1))

    def to_cell(self, spec: str = ".1f") -> Number:
        """Return the value with its interval, both in the format `spec`."""
        return Number(self.value, spec, interval=self.interval)

    def to_percent_cell(self) -> Number:
        """Return a percentage with its interval, which prints as in `-0.5% (-0.8 to +0.2)`."""
        return Number(self.value, "+.1f", "%", interval=self.interval)


def estimate_perplexities(token_counts: Floats, log_probs: Sequence[Floats], seed: int = 0) -> list[Estimate]:
    """Estimate each model's perplexity, averaged over its training seeds.

    Args:
        token_counts: Tokens per sentence, shape [sentences].
        log_probs: For each model, the sentence log probabilities, shape [training seeds, sentences].
        seed: Seed of the resampling.

    Returns:
        One estimate per model. All use the same resampled sentences, so their differences are paired.
    """
    return _run_bootstrap(token_counts, log_probs, lambda mean: np.exp(-mean), seed)


def estimate_accuracy(token_counts: Floats, correct_counts: Floats) -> Estimate:
    """Estimate the percentage of correct tokens, averaged over training seeds.

    Args:
        token_counts: Tokens per sentence, shape [sentences].
        correct_counts: Correct tokens per sentence, shape [training seeds, sentences].
    """
    return estimate_rate(token_counts, correct_counts, 100)


def estimate_rate(counts: Floats, sums: Floats, scale: float) -> Estimate:
    """Estimate a sum per `scale` words, averaged over training seeds.

    Args:
        counts: Words per text, shape [texts]. Whole texts are resampled.
        sums: The sum over each text, shape [training seeds, texts].
        scale: The number of words.
    """
    return _run_bootstrap(counts, [sums], lambda mean: scale * mean, 0)[0]


def estimate_mean_accuracy(item_counts: Ints, accuracies: Floats) -> Estimate:
    """Estimate the mean accuracy of several tests, averaged over training seeds, by resampling each test's items.

    The seeds share the items, so averaging them does not reduce the variance that is due to the items.

    Args:
        item_counts: Items per test, shape [tests].
        accuracies: In percent, shape [training seeds, tests].
    """
    seed_indices = np.random.default_rng(1).integers(len(accuracies), size=(BOOTSTRAP_SAMPLE_COUNT, len(accuracies)))
    correct_counts = np.random.default_rng(0).binomial(item_counts, accuracies[seed_indices].mean(1) / 100)
    return Estimate(float(accuracies.mean()), 100 * (correct_counts / item_counts).mean(1))


def _run_bootstrap(
    token_counts: Floats, model_sums: Sequence[Floats], metric: Callable[[Floats], Floats], seed: int
) -> list[Estimate]:
    """Bootstrap `metric`, a function of each training seed's per-token mean, for each array of per-sentence sums."""
    rng, sentence_count = np.random.default_rng(seed), len(token_counts)
    resampled = np.empty((len(model_sums), RESAMPLE_COUNT))
    for resample_index in range(RESAMPLE_COUNT):
        weights = np.bincount(rng.integers(sentence_count, size=sentence_count), minlength=sentence_count).astype(float)
        for index, sums in enumerate(model_sums):
            seed_indices = rng.integers(len(sums), size=len(sums))
            resampled[index, resample_index] = metric((sums @ weights)[seed_indices] / (token_counts @ weights)).mean()
    values = [float(metric(sums.sum(1) / token_counts.sum()).mean()) for sums in model_sums]
    return list(map(Estimate, values, resampled, strict=True))
