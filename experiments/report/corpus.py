"""Corpus sizes (the thesis's Table 3), and the accuracy of the tagger and the parser that annotated the corpus."""

from collections.abc import Iterator

from experiments.markdown import escape_markdown
from experiments.report import thesis_values
from experiments.report.document import Block
from experiments.report.results import Results
from experiments.table import Number, Table


def build_blocks(results: Results) -> Iterator[Block]:
    """Yield the corpus section, if the recipe preprocessed a corpus."""
    if not results.corpus_statistics:
        return
    sizes, treebank = results.corpus_statistics["corpus"], results.corpus_statistics["treebank"]
    is_wikitext = thesis_values.is_wikitext(sizes["test"]["tokens"])
    sources = {"": sizes} | ({", thesis": thesis_values.CORPUS_SIZES} if is_wikitext else {})
    rows: list[list[object]] = [
        [unit + label, *(Number(source[split][unit], ",") for split in sizes)]
        for unit in ("sentences", "tokens")
        for label, source in sources.items()
    ]
    yield "## Corpus" + " (Table 3)" * is_wikitext
    yield Table("corpus", ["count", *sizes], rows)
    yield (
        "The corpus's part-of-speech tags and dependency trees are model-labelled, by a tagger and a parser trained on "
        f"{escape_markdown(treebank['name'])}. Of that file's trees, {treebank['lifted']:,} were projectivised to "
        "remove crossing arcs. The scores below are on that treebank. Labelled attachment score (LAS) is the "
        "percentage of words with both the correct head and the correct relation."
    )
    columns = [(tags, metric) for tags in ("gold", "predicted") for metric in ("uas", "las")]
    header = ["split", "tagger accuracy", *(f"{metric.upper()}, {tags} tags" for tags, metric in columns)]
    rows = []
    for split in "dev", "test":
        scores = [treebank[split][f"{tags}_tags"][metric] for tags, metric in columns]
        rows.append([split, *(Number(score, ".2f") for score in (treebank[split]["tagger_accuracy"], *scores))])
    yield Table("annotation", header, rows)
    if is_wikitext:
        yield f"The thesis's parser has a test UAS of {thesis_values.PARSER_TEST_UAS}."
