"""SyntaxGym: how often a model's surprisals satisfy a suite's predictions, summarised as in Hu et al. (2020)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np

from lmcore.data.formula import Reference
from lmcore.data.suites import Suite
from lmcore.errors import UserError
from lmcore.lm.regions import TokenScorer, align_regions, measure_words

EXCLUDED_SUITES = ("fgd-embed3", "fgd-embed4", "nn-nv-rpl")  # Hu et al. omit them from the score
CIRCUIT_PREFIXES = {
    "agreement": ("number",),
    "licensing": ("npi", "reflexive"),
    "garden_paths": ("npz", "mvrr"),
    "gross_syntactic_state": ("subordination",),
    "centre_embedding": ("center",),
    "long_distance_dependencies": ("fgd", "cleft"),
}
BOOTSTRAP_SAMPLE_COUNT = 10_000


@dataclass(frozen=True)
class ItemScore:
    """An item, the truth value of each prediction, and the token counts of all its conditions, excluding `<EOS>`."""

    suite: str
    item: str
    predictions: tuple[bool, ...]
    token_count: int
    unknown_count: int

    @property
    def correct(self) -> bool:
        """Whether the first prediction holds. Only that one counts towards a score."""
        return self.predictions[0]


def get_circuit(suite_name: str) -> str | None:
    """Return the circuit that the first word of `suite_name` denotes, if any."""
    prefix = re.split(r"[^a-z]", suite_name, maxsplit=1)[0]
    return next((circuit for circuit, prefixes in CIRCUIT_PREFIXES.items() if prefix in prefixes), None)


def score_items(model: TokenScorer, suites: Sequence[Suite], language: str | None = None) -> list[ItemScore]:
    """Score each item of `suites`. A condition is one sentence, and its `<EOS>` belongs to no region."""
    split = cache(lambda text: [model.text_pipeline.tokenise(text, language)])
    items, sentences = [(suite, item) for suite in suites for item in suite.items], []
    for _, item in items:
        for name, regions in item.conditions.items():
            if not (aligned := align_regions([*regions.values()], [item.location] * len(regions), split)):
                raise UserError(f"{item.location}: the condition {name!r} has no words; expected a sentence")
            sentences += aligned
    measures = measure_words(model, [sentence.words for sentence in sentences])
    tokens = zip(measures["surprisal"].tolist(), measures["unknown"].tolist(), strict=True)
    remaining_sentences, scores = iter(sentences), []
    for suite, item in items:
        surprisals, token_count, unknown_count = dict[Reference, float](), 0, 0
        for name, regions in item.conditions.items():
            indices, sums = next(remaining_sentences).region_indices, [0.0] * len(regions)
            for index, (bits, is_unknown) in zip(indices, islice(tokens, len(indices)), strict=True):
                sums[index] += bits
                unknown_count += int(is_unknown)
            token_count += len(indices)
            surprisals |= {Reference(number, name): bits for number, bits in zip(regions, sums, strict=True)}
            surprisals[Reference(None, name)] = sum(sums)
        truth_values = tuple(prediction.evaluate(surprisals) for prediction in suite.predictions)
        scores.append(ItemScore(suite.name, item.number, truth_values, token_count, unknown_count))
    return scores


def summarise_items(scores: Sequence[ItemScore], particles: int) -> dict[str, Any]:
    """Return what the `syntaxgym` command prints. Accuracies are in percent.

    `score` and `circuits` are means over suites. They omit `EXCLUDED_SUITES`, unless there are no others.
    """
    suites: dict[str, list[ItemScore]] = defaultdict(list)
    for score in scores:
        suites[score.suite].append(score)
    accuracies = {name: 100 * fmean(score.correct for score in items) for name, items in suites.items()}
    included = [name for name in suites if name not in EXCLUDED_SUITES] or list(suites)
    included_items = [score for name in included for score in suites[name]]
    circuits = {circuit: [name for name in included if get_circuit(name) == circuit] for circuit in CIRCUIT_PREFIXES}
    token_count = sum(score.token_count for score in included_items)
    unknown_count = sum(score.unknown_count for score in included_items)
    return {
        "score": fmean(accuracies[name] for name in included),
        "score_interval": _bootstrap_interval([suites[name] for name in included]),
        "items": len(included_items),
        "tokens": token_count,
        "unknown": unknown_count,
        "unknown_percent": 100 * unknown_count / token_count,
        "particles": particles,
        "circuits": {key: fmean(accuracies[name] for name in names) for key, names in circuits.items() if names},
        "suites": accuracies,
        "suite_items": {name: len(items) for name, items in suites.items()},
        "excluded_suites": [name for name in suites if name not in included],
        "predictions": {
            name: [100 * fmean(values) for values in zip(*(score.predictions for score in items), strict=True)]
            for name, items in suites.items()
            if len(items[0].predictions) > 1
        },
    }


def _bootstrap_interval(suites: Sequence[Sequence[ItemScore]]) -> list[float]:
    """Return the 95% percentile interval of the mean accuracy of `suites`, resampling the items within each suite."""
    sizes = np.array([len(items) for items in suites])
    accuracies = [fmean(score.correct for score in items) for items in suites]
    # The number of correct items in a resample has a binomial distribution.
    counts = np.random.default_rng(0).binomial(sizes, accuracies, (BOOTSTRAP_SAMPLE_COUNT, len(suites)))
    return np.percentile(100 * (counts / sizes).mean(axis=1), [2.5, 97.5]).round(6).tolist()
