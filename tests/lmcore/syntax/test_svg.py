from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from lmcore.syntax.svg import render_svg
from lmcore.syntax.trees import build_chain_tree

NAMESPACE = "{http://www.w3.org/2000/svg}"


@given(st.lists(st.text(st.characters(exclude_categories=["C"]), min_size=1), min_size=1))
def test_render_svg_keeps_words_as_text(words):
    words = [*words, "<script>&"]
    root = ElementTree.fromstring(render_svg(words, build_chain_tree(len(words))))
    assert [text.text for text in root.iter(f"{NAMESPACE}text")] == words
    assert [path.get("d").count("M") for path in root.iter(f"{NAMESPACE}path")] == [len(words)] * 2
