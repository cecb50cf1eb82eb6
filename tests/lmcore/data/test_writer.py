import conllu
import pytest
from hypothesis import given

from lmcore.data.reader import Sentence, read_sentences
from lmcore.data.writer import build_tree_columns, format_conllu_block, format_parse
from lmcore.syntax.trees import build_chain_tree
from tests.lmcore.data.strategies import corpora


def format_chain_trees(sentences):
    return "".join(
        format_conllu_block(Sentence(words), build_tree_columns(build_chain_tree(len(words))), ["sent_id = 1"])
        for words in sentences
    )


@given(corpora)
def test_format_conllu_block_round_trips_through_read_sentences(tmp_path, sentences):
    path = tmp_path / "a.conllu"
    path.write_bytes(format_chain_trees(sentences).encode())
    expected = [(words, build_chain_tree(len(words))) for words in sentences]
    assert [(sentence.words, sentence.heads) for sentence in read_sentences(path, "optional")] == expected


@given(corpora)
def test_format_conllu_block_round_trips_through_conllu_library(sentences):
    assert [[token["form"] for token in tokens] for tokens in conllu.parse(format_chain_trees(sentences))] == sentences


def format_rows(*rows):
    return "".join((row if row.startswith("#") else row.replace(" ", "\t")) + "\n" for row in rows) + "\n"


def read_block(directory, *rows):
    (directory / "a.conllu").write_text(format_rows(*rows))
    return next(read_sentences(directory / "a.conllu"))


@pytest.mark.parametrize("heads", [[0, 1], None])
def test_format_parse_fills_required_columns_and_comments(heads):
    rows = "1 a _ X _ _ 0 root _ _", "2 b _ X _ _ 1 dep _ _"
    expected = format_rows("# sent_id = 3", "# text = a b", "# note = x", *rows)
    assert format_parse(Sentence(["a", "b"]), 3, heads, ["note = x"]) == expected


def test_format_parse_drops_enhanced_graph_and_keeps_other_annotation(tmp_path):
    comments = "# sent_id = s1", "# text = a b"
    rows = "1 a A DET DT F=1 2 det 2:det M=1", "1.1 e _ VERB _ _ _ _ 2:conj _", "2 b B NOUN NN _ 0 root 0:root _"
    expected = format_rows(*comments, "1 a A DET DT F=1 0 root _ M=1", "2 b B NOUN NN _ 1 dep _ _")
    assert format_parse(read_block(tmp_path, *comments, "# too_long = yes", *rows), 9, [0, 1]) == expected


def test_format_parse_builds_text_from_multiword_tokens_and_moves_other_tags(tmp_path):
    token_row = "1-2 isn't _ _ _ _ _ _ _ SpaceAfter=No"
    rows = "1 is _ VBZ _ _ _ _ _ _", "2 n't _ _ _ _ _ _ _ _", "3 ! _ PUNCT _ _ _ _ _ _"
    expected_rows = "1 is _ X VBZ _ 0 root _ _", "2 n't _ X _ _ 1 dep _ _", "3 ! _ PUNCT _ _ 1 dep _ _"
    expected = format_rows("# sent_id = 1", "# text = isn't!", token_row, *expected_rows)
    assert format_parse(read_block(tmp_path, token_row, *rows), 1, [0, 1, 1]) == expected


def test_format_parse_writes_empty_sentence_as_row_that_reader_skips(tmp_path):
    block = format_parse(Sentence([]), 1, [])
    assert block == format_rows("# sent_id = 1", "# text = _", "1 _ _ X _ _ 0 root _ EmptySentence=Yes")
    (tmp_path / "a.conllu").write_text(block + format_parse(Sentence(["a"]), 2, [0]))
    assert [sentence.words for sentence in read_sentences(tmp_path / "a.conllu")] == [["a"]]
