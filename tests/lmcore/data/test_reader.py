import gzip
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmcore.data.reader import convert_sentence, convert_sentences, read_sentences, split_words
from lmcore.errors import UserError
from lmcore.syntax.trees import build_chain_tree
from tests.helpers import format_conllu
from tests.lmcore.data.strategies import corpora

ENCODING_VARIANTS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "blank lines": lambda text: "\n" + text.replace("\n\n", "\n\n \n\t\n\n"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
}
EMPTY_COLUMNS = "\t_" * 8
CONLLU_VARIANTS = {
    "comments": lambda text: "# only a comment\n\n# a = b\n" + text.replace("\n\n", "\n\n#\tx\n"),
    "ranges and empty nodes": lambda text: text.replace(
        "\n2\t", f"\n1.1\te{EMPTY_COLUMNS}\n2-3\tr{EMPTY_COLUMNS}\n2\t"
    ),
    "malformed unused columns": lambda text: text.replace("\tdep\t_\t_\n", "\t \t1:::|\t=|=\n"),
} | ENCODING_VARIANTS
VALID_BLOCK = format_conllu(["a", "b"], [2, 0])


def write_and_read(directory, name, content, heads="optional"):
    path = directory / name
    data = content if isinstance(content, bytes) else content.encode()
    path.write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
    return list(read_sentences(path, heads))


@given(corpora, st.sets(st.sampled_from([*CONLLU_VARIANTS])), st.sampled_from(["a.conllu", "é b.CONLL", "a.conllu.GZ"]))
def test_read_sentences_normalises_conllu_variants(tmp_path, sentences, variants, name):
    expected = [(words, build_chain_tree(len(words))) for words in sentences]
    text = "".join(format_conllu(words, heads) for words, heads in expected)
    for variant, transform in CONLLU_VARIANTS.items():
        text = transform(text) if variant in variants else text
    assert [(sentence.words, sentence.heads) for sentence in write_and_read(tmp_path, name, text)] == expected


@given(corpora, st.sets(st.sampled_from([*ENCODING_VARIANTS])), st.sampled_from([" ", "\t", " \t  "]))
def test_read_sentences_normalises_plain_text_variants(tmp_path, sentences, variants, separator):
    sentences = [
        ["w", *(word for word in sentence if " " not in word and word == word.strip())] for sentence in sentences
    ]
    text = "".join(separator + separator.join(sentence) + "\n\n" for sentence in sentences)
    for variant in sorted(variants):
        text = ENCODING_VARIANTS[variant](text)
    assert [sentence.words for sentence in write_and_read(tmp_path, "a.txt", text)] == sentences


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.conllu", "", "a.conllu: the file has no sentences"),
        ("a.conllu", "# nothing\n\n", "a.conllu: the file has no sentences"),
        ("a.txt", " \n", "a.txt: the file has no sentences"),
        ("a.txt", "é".encode("latin-1"), "a.txt:1: not UTF-8"),
        ("a.conllu", VALID_BLOCK.encode("utf-16"), "a.conllu:1: not UTF-8"),
        ("a.conllu", VALID_BLOCK + VALID_BLOCK.replace("\t_\n", "\n"), "a.conllu:4: found 9 columns, expected 10"),
        ("a.conllu", VALID_BLOCK + VALID_BLOCK.replace("\t", "  "), "a.conllu:4: columns are separated by spaces"),
        ("a.conllu", VALID_BLOCK[:-1] + VALID_BLOCK, "a.conllu:3: word id is '1', expected 3; is a blank line missing"),
        ("a.conllu", VALID_BLOCK + format_conllu(["a", "b"], [0, "_"]), "a.conllu:5: the head is missing"),
        ("a.conllu", VALID_BLOCK + format_conllu(["a"]), "a.conllu:4: the head is missing"),
        ("a.conllu", format_conllu(["a"]) + VALID_BLOCK, "a.conllu:1: the head is missing"),
        ("a.conllu", format_conllu(["a", "b"], [0, "x"]), "a.conllu:2: the head 'x' is not a non-negative integer"),
        ("a.conllu", format_conllu(["a", "b"], [0, 3]), "a.conllu:2: head 3 is out of range; expected 0 to 2"),
        ("a.conllu", format_conllu(["a", "b", "c"], [0, 3, 2]), "a.conllu:2: the heads form a cycle"),
        ("a.conllu", format_conllu(["a", "b"], [2, 1]), "a.conllu:1: .* no root"),
        ("a.conllu", format_conllu(["a", "b"], [0, 0]), "a.conllu:2: the sentence has 2 roots, expected 1"),
        ("a.conllu", format_conllu(["a"], ["9" * 5000]), "a.conllu:1: the head '9+' is not"),
        ("a.conllu", "\n" + format_conllu(["_", "_"], [2, 0]), "a.conllu:2: the file has no words"),
        ("a.conllup", "# global.columns = ID HEAD\n1\t0\n", "a.conllup:1: .* expected a FORM column"),
        ("a.conllup", "# global.columns = ID FORM\n1\ta\tb\n", "a.conllup:2: found 3 .* expected the 2"),
        ("a.txt", "# text = a b\n" + VALID_BLOCK, "a.txt:2: found CoNLL-U in place of plain text"),
        ("a.txt", "a\n" + "a " * 2001, "a.txt:2: a sentence of 2,001 words exceeds the maximum of 2,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_read_sentences_reports_location_and_cause_of_invalid_input(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        write_and_read(tmp_path, name, content)


@pytest.mark.parametrize("name", ["missing.txt", "truncated.txt.gz"])
def test_read_sentences_names_unreadable_file(tmp_path, name):
    (tmp_path / "truncated.txt.gz").write_bytes(gzip.compress(b"a b\n" * 99)[:-9])
    with pytest.raises(UserError, match=name):
        list(read_sentences(tmp_path / name))


def test_read_sentences_skips_invalid_heads_when_ignored(tmp_path):
    assert write_and_read(tmp_path, "a.conllu", format_conllu(["a", "b"], ["x", 7]), "ignore")[0].heads is None


def test_read_sentences_accepts_missing_heads_when_optional(tmp_path):
    assert write_and_read(tmp_path, "a.conllu", format_conllu(["a", "b"]), "optional")[0].heads is None


def test_read_sentences_rejects_plain_text_when_heads_are_required(tmp_path):
    with pytest.raises(UserError, match="plain text has no trees"):
        write_and_read(tmp_path, "a.txt", "a b", "required")


@pytest.mark.parametrize("space", ["\u00a0", "\u2009", "\u202f", "\u3000", "\u2028"])
def test_read_sentences_drops_unicode_space_except_inside_word(tmp_path, space):
    (sentence,) = write_and_read(tmp_path, "a.txt", f"{space}\n{space}the {space} 10{space}000{space} dogs{space}\n")
    assert sentence.words == ["the", f"10{space}000", "dogs"]


def test_split_words_keeps_zero_width_tokens_of_wikitext():
    assert split_words("a \u200b b \ufeff c") == ["a", "\u200b", "b", "\ufeff", "c"]


@pytest.mark.parametrize("text", ["the dogs\n", "\ufeffthe dogs\r\n", ["the", "dogs\n"], ["", "the", "dogs", "\n"]])
def test_convert_sentence_drops_line_terminator(text):
    assert convert_sentence(text).words == ["the", "dogs"]


def test_convert_sentences_reads_open_text_file():
    assert [s.words for s in convert_sentences(io.StringIO("the dogs\nsleep\n"))] == [["the", "dogs"], ["sleep"]]


def test_read_sentences_keeps_wordless_sentence_before_words(tmp_path):
    sentences = write_and_read(tmp_path, "a.conllu", format_conllu(["_", "_"], [2, 0]) + VALID_BLOCK * 2)
    assert [sentence.words for sentence in sentences] == [["_", "_"], ["a", "b"], ["a", "b"]]
