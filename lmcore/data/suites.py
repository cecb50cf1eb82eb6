"""SyntaxGym's test suites, read from JSON and validated."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lmcore.data.formats import open_input
from lmcore.data.formula import Formula
from lmcore.data.lines import get_format_suffix
from lmcore.data.reader import check_raw_sentence_length
from lmcore.data.records import Record, read_records
from lmcore.data.tables import format_column_names
from lmcore.errors import UserError

_INTEGER = re.compile(r"(\d{1,9})(\.0)?")  # R and pandas may export an integer as a string or a float
_TYPE_NAMES = {list: "a non-empty array", str: "a string", int: "an integer"}


@dataclass(frozen=True)
class Item:
    """An item's `item_number`, its location for error messages, and each condition's regions by ascending number."""

    number: str
    location: str
    conditions: dict[str, dict[int, str]]


@dataclass(frozen=True)
class Suite:
    """A test suite. Every item has each region that the `predictions` refer to."""

    name: str
    predictions: list[Formula]
    items: list[Item]


def find_suite_files(paths: Iterable[Path]) -> list[Path]:
    """Return the distinct files of `paths`, in which a directory stands for its .json and .json.gz files."""
    files: dict[Path, Path] = {}
    for path in paths:
        members = [path]
        if path.is_dir():
            members = sorted(file for file in path.glob("[!.]*") if get_format_suffix(file) == ".json")
            if not members:
                raise UserError(f"{path}: the directory has no .json file; expected SyntaxGym test suites")
        files |= {file.resolve(): file for file in members}
    return list(files.values())


def read_suites(paths: Iterable[Path]) -> list[Suite]:
    """Read the suites of `find_suite_files(paths)`, sorted by name; raise `UserError` if one is malformed."""
    suites: dict[str, Suite] = {}
    locations: dict[str, str] = {}
    for path in find_suite_files(paths):
        if not (records := list(read_records(open_input(path, "json")))):
            raise UserError(f"{path}: the file is empty; expected a SyntaxGym test suite")
        for record in records:
            suite = _parse_suite(record)
            if suite.name in suites:
                cause = f"the suite's name {suite.name!r} repeats that of {locations[suite.name]}"
                raise UserError(f"{record.location}: {cause}; change its meta.name")
            suites[suite.name], locations[suite.name] = suite, record.location
    if not suites:
        raise UserError("the suite count is 0; expected at least 1")
    return [suites[name] for name in sorted(suites)]


def _parse_suite(record: Record) -> Suite:
    content, path = dict(zip(record.names, record.values, strict=True)), record.path
    meta = content["meta"] if isinstance(content.get("meta"), dict) else {}
    name = str(meta.get("name") or Path(path.name.removesuffix(".gz")).stem).strip()
    metric = meta.get("metric") or "sum"
    if metric not in ("sum", "all") and not (isinstance(metric, list) and "sum" in metric):
        raise UserError(f"{path}: meta.metric is {metric!r:.40}; expected 'sum', the only supported metric")
    predictions = []
    for number, prediction in enumerate(_get_field(content, "predictions", list, str(path)), 1):
        location = f"{path}: prediction {number}"
        text = prediction if isinstance(prediction, str) else _get_field(prediction, "formula", str, location)
        predictions.append(Formula.parse(text, location))
    items = [_parse_item(item, i, path) for i, item in enumerate(_get_field(content, "items", list, str(path)), 1)]
    for number, prediction in enumerate(predictions, 1):
        for region, condition in prediction.references:
            for item in items:
                if condition not in item.conditions:
                    cause = f"the condition {condition!r}, which is not among {format_column_names([*item.conditions])}"
                    raise UserError(f"{item.location}: prediction {number} refers to {cause}")
                if region is not None and region not in item.conditions[condition]:
                    cause = f"region {region}, which the condition {condition!r} lacks; add it, with empty content"
                    raise UserError(f"{item.location}: prediction {number} refers to {cause}")
    return Suite(name, predictions, items)


def _parse_item(content: Any, default_number: int, path: Path) -> Item:
    number = content.get("item_number", default_number) if isinstance(content, dict) else default_number
    item = Item(str(number), f"{path}: item {number!r:.40}", {})
    for condition in _get_field(content, "conditions", list, item.location):
        name = _get_field(condition, "condition_name", str, item.location).strip()
        location, regions = f"{item.location}: condition {name!r}", {}
        if name in item.conditions:
            raise UserError(f"{location} is repeated; expected distinct values of 'condition_name'")
        for region in _get_field(condition, "regions", list, location):
            if (region_number := _get_field(region, "region_number", int, location)) in regions:
                raise UserError(f"{location}: region {region_number} is repeated; expected distinct numbers")
            regions[region_number] = _get_field(region, "content", str, location)
        if not (sentence := " ".join(regions.values())).strip():
            raise UserError(f"{location}: every region is empty; expected a sentence")
        check_raw_sentence_length(sentence, location)
        item.conditions[name] = dict(sorted(regions.items()))
    return item


def _get_field[T](content: Any, key: str, value_type: type[T], location: str) -> T:
    """Return `content[key]`; raise `UserError` unless `content` is a JSON object that has a valid one."""
    if not isinstance(content, dict) or key not in content:
        raise UserError(f"{location}: found {content!a:.60}; expected an object with the key {key!r}")
    value = content[key]
    if value_type is int and (match := _INTEGER.fullmatch(str(value))):
        value = int(match[1])
    if not isinstance(value, value_type) or value == []:
        raise UserError(f"{location}: {key!r} is {value!a:.40}; expected {_TYPE_NAMES[value_type]}")
    return value
