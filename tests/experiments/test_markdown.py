import re

from hypothesis import given
from hypothesis import strategies as st

from experiments.markdown import escape_markdown


@given(st.text())
def test_escape_markdown_leaves_no_markup(text):
    assert not re.search(r"[|*_`<$\[\n]", re.sub(r"\\.", "", escape_markdown(text)))
