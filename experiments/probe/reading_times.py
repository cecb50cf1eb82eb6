"""Fit reading times with the predictors that `surprisal --predictors` wrote, and print a summary as JSON.

A gain is the increase in log likelihood, in nats, on a story that the regression was not fitted to. That of surprisal
is over length, log frequency and position; that of any other predictor is over those and open_surprisal. Each variable
but position enters for the word and for the previous word. The summary contains no word and no reading time.
"""

import json
import math
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from experiments.probe.frequencies import compute_log_frequencies
from experiments.probe.regression import cross_validate, fit_coefficients
from lmcore.arrays import Floats, Ints
from lmcore.cli.command import CommandParser, run_command
from lmcore.data.formats import read_table
from lmcore.data.tables import Table
from lmcore.errors import UserError
from lmcore.runtime.files import compute_sha256

# `surprisal` gives an unknown word only the cost of <UNK>, which is not that word's probability. Omitting such words
# would make the rows depend on the vocabulary. So the regression keeps every word, and controls for `open_surprisal`.
SURPRISAL_COLUMNS = "open_surprisal", "surprisal"
PREDICTOR_COLUMNS = "entropy", "action_count", "stack_depth", "reanalysis"
MIN_TRAINING_ROW_COUNT = 24  # twice the number of parameters of the largest regression
_OPTION = "--reading-times"


@dataclass(frozen=True)
class ReadingTimes:
    """The words to fit: those that have a reading time, and a previous word in their story.

    Attributes:
        cells: The `word` of every row of the table.
        rows: The index in the table of each word to fit. The following arrays have the same shape.
        previous_rows: The index in the table of its previous word.
        stories: The index of its story.
        positions: Its `zone`.
        milliseconds: Its reading time.
    """

    cells: list[str]
    rows: Ints
    previous_rows: Ints
    stories: Ints
    positions: Floats
    milliseconds: Floats

    def build_features(self, *columns: Floats) -> Floats:
        """Return two features for each of the table's `columns`: its value for the word and for the previous word."""
        return np.column_stack([column[rows] for column in columns for rows in (self.rows, self.previous_rows)])

    def build_controls(self, log_frequencies: Floats) -> Floats:
        """Return the features of position, length and `log_frequencies`, which has a value for each of `cells`."""
        lengths = np.array([len(cell.strip()) for cell in self.cells], dtype=float)
        return np.column_stack([self.positions, self.build_features(lengths, log_frequencies)])


def read_reading_times(path: Path) -> ReadingTimes:
    """Read a table in the format of Natural Stories' processed_wordinfo.tsv. `meanItemRT` may be empty or NA.

    Raises:
        UserError: A column or a number is missing, or there is too little data to cross-validate.
    """
    table = read_table(path)
    cells, story_names = table.get_column("word", _OPTION), table.get_column("item", _OPTION)
    positions, milliseconds = _read_numbers(table, "zone"), _read_numbers(table, "meanItemRT", allows_missing=True)
    stories = np.unique(story_names, return_inverse=True)[1]
    order = np.array([index for index in np.lexsort([positions, stories]) if cells[index].strip()], dtype=int)
    rows, previous_rows = order[1:], order[:-1]
    is_fitted = (stories[rows] == stories[previous_rows]) & ~np.isnan(milliseconds[rows])
    rows, previous_rows = rows[is_fitted], previous_rows[is_fitted]
    if (row_count := _count_training_rows(stories[rows])) < MIN_TRAINING_ROW_COUNT:
        cause = f"found {row_count} reading times outside the longest item, expected at least {MIN_TRAINING_ROW_COUNT}"
        raise UserError(f"{path}: {cause}, because each item is predicted from the others")
    if not np.ptp(milliseconds[rows]):
        raise UserError(f"{path}: meanItemRT is {milliseconds[rows[0]]:g} in every row, expected it to vary")
    return ReadingTimes(cells, rows, previous_rows, stories[rows], positions[rows], milliseconds[rows])


def _count_training_rows(stories: Ints) -> int:
    """Return the size of the smallest training set, which is that without the longest story."""
    return len(stories) - int(np.bincount(stories).max(initial=0))


def _read_numbers(table: Table, name: str, allows_missing: bool = False) -> Floats:
    numbers = []
    for row, cell in zip(table.rows, table.get_column(name, _OPTION), strict=True):
        try:
            number = float(cell)
        except ValueError:
            number = math.nan
        if not (math.isfinite(number) or (allows_missing and cell.strip() in ("", "NA"))):
            raise UserError(f"{table.path}:{row.line_number}: {name} is {cell!r}, expected a number")
        numbers.append(number)
    return np.array(numbers)


def read_predictors(path: Path) -> dict[str, Floats]:
    """Return the model's columns in the output of `surprisal --predictors`. A row without tokens has zeros."""
    table = read_table(path)
    names = [*SURPRISAL_COLUMNS, "unknown_count", *(name for name in PREDICTOR_COLUMNS if name in table.header.cells)]
    return {name: np.nan_to_num(_read_numbers(table, name, allows_missing=True)) for name in names}


def summarise_predictors(
    data: ReadingTimes, controls: Floats, columns: Mapping[str, Floats], reference: Mapping[str, Floats]
) -> dict[str, dict[str, Any]]:
    """Return the statistics of each predictor in `columns`.

    They are its `gains` by story, also with a control for a word's final punctuation; its `coefficients` for the word
    and for the previous word in a regression on all stories; its `mean`; and its `correlation` with the same column of
    `reference`, which is None if one is constant.
    """
    with_surprisal = np.column_stack([controls, data.build_features(columns["open_surprisal"])])
    is_punctuated = [bool(cell) and unicodedata.category(cell[-1])[0] == "P" for cell in map(str.strip, data.cells)]
    punctuation = data.build_features(np.array(is_punctuated, dtype=float))
    summaries = {}
    for name in filter(columns.__contains__, (*SURPRISAL_COLUMNS, *PREDICTOR_COLUMNS)):
        reduced = controls if name in SURPRISAL_COLUMNS else with_surprisal
        added = data.build_features(columns[name])
        values = np.stack([columns[name][data.rows], reference[name][data.rows]])
        summaries[name] = {
            "gains": _compute_gains(reduced, added, data.milliseconds, data.stories),
            "gains_after_punctuation": _compute_gains(
                np.hstack([reduced, punctuation]), added, data.milliseconds, data.stories
            ),
            "coefficients": fit_coefficients(np.hstack([reduced, added]), data.milliseconds)[-2:].round(4).tolist(),
            "mean": values[0].mean().round(6),
            "correlation": np.corrcoef(values)[0, 1].round(6) if np.ptp(values, axis=1).all() else None,
        }
    return summaries


def summarise_known_words(data: ReadingTimes, controls: Floats, columns: Mapping[str, Floats]) -> dict[str, Any]:
    """Return surprisal's `gains` by story, fitted only to known words that follow one, or {} if there are too few."""
    is_known = ~data.build_features(columns["unknown_count"]).any(1)
    if _count_training_rows(stories := data.stories[is_known]) < MIN_TRAINING_ROW_COUNT:
        return {}
    surprisal = data.build_features(columns["surprisal"])
    gains = _compute_gains(controls[is_known], surprisal[is_known], data.milliseconds[is_known], stories)
    return {"word_counts": np.unique_counts(stories).counts.tolist(), "gains": gains}


def _compute_gains(features: Floats, added_features: Floats, milliseconds: Floats, stories: Ints) -> list[float]:
    before, after = (
        cross_validate(x, milliseconds, stories) for x in (features, np.hstack([features, added_features]))
    )
    return (after - before).round(4).tolist()


def summarise_run(table_path: Path, text_path: Path, predictor_paths: Mapping[int, Path]) -> dict[str, Any]:
    """Return what the command prints. `predictor_paths` are the outputs of `surprisal`, by particle count."""
    data = read_reading_times(table_path)
    controls = data.build_controls(np.array(compute_log_frequencies(data.cells, text_path)))
    columns = {count: read_predictors(path) for count, path in sorted(predictor_paths.items())}
    reference = columns[max(columns)]
    return {
        "data_sha256": compute_sha256(table_path),
        "frequency_text_sha256": compute_sha256(text_path),
        "word_counts": np.unique_counts(data.stories).counts.tolist(),
        "unknown_percent": (100 * (reference["unknown_count"][data.rows] > 0).mean()).round(4),
        "known_words": summarise_known_words(data, controls, reference),
        "estimates": [
            {"particles": count, "predictors": summarise_predictors(data, controls, columns[count], reference)}
            for count in columns
        ],
    }


def main() -> None:
    """Run the command."""
    parser = CommandParser(prog="python -m experiments.probe.reading_times", description=__doc__)
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help="a table with the columns word, item, zone and meanItemRT")
    add("text", type=Path, metavar="TEXT", help="the text in which word frequencies are counted")
    add("predictors", type=Path, nargs="+", metavar="FILE", help="the output of `surprisal --predictors` on TABLE")
    add("--particles", type=int, nargs="+", default=[1], metavar="N", help="the particle count of each FILE")
    options = parser.parse_args()
    if len(options.particles) != len(options.predictors):
        parser.error(f"--particles has {len(options.particles)} values, expected {len(options.predictors)}")
    paths = dict(zip(options.particles, options.predictors, strict=True))
    print(json.dumps(summarise_run(options.table, options.text, paths), indent=1))


if __name__ == "__main__":
    run_command(main)
