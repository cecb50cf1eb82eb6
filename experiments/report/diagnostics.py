"""Additional evaluations of single runs: convergence in the particle count, and parsing accuracy."""

from collections.abc import Iterator

from experiments.comparison import GROUP_EXPLANATION, build_coverage_cells, group_comparable
from experiments.report.document import Block
from experiments.report.plots import LinePlot, set_particle_axis
from experiments.report.results import Results, RunResults, average_metric
from experiments.table import Number, Table

PARSING_TEST_SETS = {"parsing-wikitext": "WikiText-2, model-labelled", "parsing-ewt": "EWT, human-labelled"}
UAS_KEYS = "uas_thesis", "uas", "uas_beam"


def build_blocks(results: Results) -> list[Block]:
    """Return a section for each additional evaluation that has result files."""
    return [*_build_particle_blocks(results), *_build_parsing_blocks(results)]


def _build_particle_blocks(results: Results) -> Iterator[Block]:
    evaluations = [(run, path.stem) for run in results.runs for path in sorted(run.path.glob("particles-*.json"))]
    if not (groups := group_comparable(evaluations, lambda item: {"": item[0].read_coverage(item[1])})):
        return
    yield "## Perplexity by number of particles"
    yield "The thesis's metric uses one particle." + f" {GROUP_EXPLANATION}" * (len(groups) > 1)
    for group in groups:
        yield from _build_particle_group_blocks(group)


def _build_particle_group_blocks(evaluations: list[tuple[RunResults, str]]) -> Iterator[Block]:
    """Yield the plot and the table of comparable `evaluations`, each a run and the stem of its result file."""
    perplexities: dict[str, dict[int, float]] = {}  # by run name, then by particle count
    for run, stem in evaluations:
        perplexities.setdefault(run.name, {})[run.read_metric(stem, "particles")] = run.read_metric(stem, "perplexity")
    counts = sorted({count for by_count in perplexities.values() for count in by_count})
    coverage = evaluations[0][0].read_coverage(evaluations[0][1])
    curves = {name: [dict(sorted(by_count.items()))] for name, by_count in perplexities.items()}
    cells = build_coverage_cells({"": coverage})
    rows = [
        [name, *(Number(by_count.get(count)) for count in counts), *cells.values()]
        for name, by_count in perplexities.items()
    ]
    yield f"On {coverage.describe()}, from the development set:"
    description = "Perplexity against the number of particles"
    yield LinePlot("particles", description, curves, "particles", "perplexity", set_particle_axis, coverage.describe())
    yield Table("particles", ["particles", *counts, *cells], rows)


def _build_parsing_blocks(results: Results) -> Iterator[Block]:
    rows = [
        [run.name, label, *(average_metric([run], stem, key) for key in UAS_KEYS), run.read_metric(stem, "beam")]
        for run in results.runs
        for stem, label in PARSING_TEST_SETS.items()
        if run.read_json(stem)
    ]
    if rows:
        header = ["run", "test set", "sampled (the thesis's metric)", "greedy", "beam search", "beam size"]
        yield "## The TLM as a parser"
        yield "The table gives UAS by decoding method. EWT is the Universal Dependencies English Web Treebank."
        yield Table("parsing", header, rows)
