"""Rendering of a report's blocks as report.md, tables/*.{csv,tex} and plots in PNG and PDF."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path

from experiments.report.plots import IntervalPlot, LinePlot
from experiments.table import Table

type Block = str | Table | LinePlot | IntervalPlot  # a string is Markdown

REPORT_FILE = "report.md"


def render_files(blocks: Iterable[Block]) -> dict[str, bytes]:
    """Return the contents of the report's files by relative path. A repeated block name gets `-2`, `-3` and so on."""
    files: dict[str, bytes] = {}
    paragraphs: list[str] = []
    stems: set[str] = set()

    def allocate_stem(directory: str, name: str) -> str:
        stem = directory + re.sub(r"[^A-Za-z0-9=.-]", "_", name)[:100]
        candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        stem = next(candidate for candidate in candidates if candidate.lower() not in stems)
        stems.add(stem.lower())  # a copy may be on a case-insensitive file system
        return stem

    for block in blocks:
        match block:
            case Table():
                stem = allocate_stem("tables/", block.name)
                files |= {f"{stem}.csv": block.format_csv().encode(), f"{stem}.tex": block.format_latex().encode()}
                paragraphs.append(block.format_markdown())
            case LinePlot() | IntervalPlot():
                stem = allocate_stem("", block.name)
                files |= {f"{stem}.{suffix}": content for suffix, content in block.render_images().items()}
                paragraphs.append(f"![{block.description}]({stem}.png)")
            case _:
                paragraphs.append(block)
    return files | {REPORT_FILE: ("\n\n".join(paragraphs) + "\n").encode()}


def find_unrecorded_files(directory: Path) -> list[str]:
    """Return report.md and the plots that it shows, if its text is a generated report. Older ones have no manifest."""
    path = directory / REPORT_FILE
    content = path.read_bytes() if path.is_file() else b""
    if not re.fullmatch(
        rb"# Results: [^\n]*\n(\n\*\*Not run:[^\n]*\n|.*\| best epoch \| core-hours \|.*)", content, re.S
    ):
        return []
    plots = [name.decode() for name in re.findall(rb"^!\[.*\]\(([a-z-]+\.png)\)$", content, re.MULTILINE)]
    return [REPORT_FILE, *(name for name in plots if (directory / name).is_file())]
