from lmcore.syntax.rendering import render_dependencies
from tests.helpers import enumerate_trees, has_crossing_arcs


def test_render_dependencies_nests_arcs():
    assert render_dependencies(["She", "crossed", "the", "street", "."], [2, 0, 4, 2, 2]).split("\n") == [
        "    ┌─> She",
        "┌─┬─┴─• crossed",
        "│ │ ┌─> the",
        "│ └─┴─> street",
        "└─────> .",
    ]


def test_render_dependencies_distinguishes_every_projective_tree():
    trees = [heads for heads in enumerate_trees(5) if not has_crossing_arcs(heads)]
    assert len({render_dependencies(list("abcde"), heads) for heads in trees}) == len(trees)
