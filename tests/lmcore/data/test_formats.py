import gzip
import io
import sys
from itertools import count, islice

import pytest

from lmcore.data.formats import SAMPLE_LINE_COUNT, InputFormat, classify_lines
from lmcore.data.lines import STDIN
from lmcore.data.reader import convert_sentences, read_raw_texts, read_sentences
from lmcore.data.vocabulary import Vocabulary
from lmcore.errors import UserError
from tests.helpers import format_conllu

SENTENCES = [["the", "dogs", "sleep", "."], ["a", "cat", ",", "too"]]
# Each has SENTENCES in the column or key `text`.
STRUCTURED_INPUTS = {
    "CSV": 'item,text\n1,the dogs sleep .\n2,"a cat , too"\n',
    "CSV without numbers": 'kind,text\nx,the dogs sleep .\ny,"a cat , too"\n',
    "pandas": ',text\n0,the dogs sleep .\n1,"a cat , too"\n',
    "R write.csv": '"","text"\n"1","the dogs sleep ."\n"2","a cat , too"\n',
    "R write.table": '"item" "text"\n"1" 7 "the dogs sleep ."\n"2" 8 "a cat , too"\n',
    "R write.table with tabs": '"item"\t"text"\n"1"\t7\t"the dogs sleep ."\n"2"\t8\t"a cat , too"\n',
    "Excel": '\ufefftext;rt\r\n"the dogs\r\nsleep .";1,5\r\n;\r\na cat , too;2,5\r\n',
    "TSV": "text\tlabel\nthe dogs sleep .\tx\n\na cat , too\ty\n",
    "pipes": "item|text\n1|the dogs sleep .\n2|a cat , too\n",
    "one column": "text\nthe dogs sleep .\na cat , too\n",
    "JSON Lines": '{"text":""}\n{"text":" the dogs sleep . \\n"}\n{"text":null}\n{"text": "a cat , too"}\n',
    "JSON document": '{"text": "the dogs sleep .\\na cat , too"}',
    "JSON tokens": '{"text": ["the", "dogs", "sleep", "."]}\n{"text": ["a", "cat", ",", "too"]}\n',
    "JSON array": '[{"text": "the dogs sleep ."}, {"text": "a cat , too"}]',
    "indented JSON array": '[\n {\n  "text" : "the dogs sleep ."\n },\n {\n  "text" : "a cat , too"\n }\n]\n',
}
OTHER_STRUCTURED_INPUTS = {
    "SyntaxGym suite": '{\n "meta": {"name": "x"},\n "items": []\n}\n',
    "JSON strings": '["the dogs sleep .", "a cat"]\n',
    "JSON after a comment": '// exported\n{"text": "the dogs"}\n',
    "Python dictionaries": "{'text': 'the dogs'}\n",
    "numbered sentences": "1\tthe dogs sleep .\n2\ta cat sings .\n",
    "headerless pairs": "The dogs sleep.\tThe dogs sleeps.\nA cat sings.\tA cat sing.\n",
    "headerless CSV": "1,1,The\n1,2,keys\n",
    "padded CSV": "item, zone, word\n1, 1, The\n1, 2, keys\n",
    "title row": "Experiment 1\nitem,word\n1,The\n2,keys\n",
    "tagged words": "the\tDET\ndogs\tNOUN\n\nrun\tVERB\n",
    "CoNLL-2003": "EU NNP B-NP\nrejects VBZ B-VP\nit PRP B-NP\n",
    "CoNLL-U with spaces": format_conllu(["a", "b"], [2, 0]).replace("\t", " "),
    "eleven columns": format_conllu(["a"], [0]).replace("_\n", "_\t*\n"),
}
PROSE_INPUTS = {
    "WikiText": " \n = Title = \n \n It cost 1 @,@ 000 , or more . \n",
    "Penn Treebank": " N shares , <unk> said \n N bonds , <unk> said \n",
    "tab-separated words": "the\tdogs\tsleep\t.\na\tcat\tsings\t.\n" * 20,
    "tab-separated words without stops": "the\tdogs\tsleep\na\tcat\tsings\n" * 20,
    "tab-separated numbers": "2\tdogs\tsleep\t.\n3\tcats\tsing\t.\n",
    "ten tab-separated words": "1990\twas\ta\tyear\tin\twhich\tthe\tdogs\tslept\t.\n",
    "indentation": "\tthe dogs sleep\n\ta cat sings\n",
    "tokenised braces": '{ " a " : 1 }\n{ }\n',
    "JSON in a sentence": '{"a": 1} is an object.\n',
    "brackets": "[ 1 ]\n[ 2 ]\n",
    "tokenised commas": "yes , dogs sleep\nno , cats sing\n" * 5,
    "raw commas": "Food good, service poor\nYes, dogs sleep\n" * 5,
    "thousands": "1,000 dogs sleep .\n2,500 cats sing .\n" * 5,
    "leading numbers": "1990 , a year\n1991 , another\n" * 5,
    "entities": "he &apos;s here\nshe &apos;s there\n" * 5,
    "numbered lines": "1 dog sleeps\n2 dogs sleep\n3 dogs sleep\n",
    "unbalanced quotes": '" the dogs , \n" a cat , \n',
    "hash tags": "# 1 is here\n#tag it\n",
    "one word on each line": "the\ndogs\n",
}


@pytest.fixture(params=["a.txt", "a.gz", "-"])
def write_input(request, tmp_path, monkeypatch):
    """A function that provides its argument as a file without a telling name, a gzipped one or stdin."""

    def write_content(content):
        data = content if isinstance(content, bytes) else content.encode()
        if request.param == "-":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
            return STDIN
        (tmp_path / request.param).write_bytes(gzip.compress(data) if request.param == "a.gz" else data)
        return tmp_path / request.param

    return write_content


def read_words(path, **options):
    return [sentence.words for sentence in read_sentences(path, input_format=InputFormat(**options))]


@pytest.mark.parametrize("content", STRUCTURED_INPUTS.values(), ids=STRUCTURED_INPUTS)
def test_read_sentences_requires_and_reads_column(write_input, content):
    with pytest.raises(UserError, match=r":[12]: found .*'text'.*--column NAME.*--format text"):
        read_words(write_input(content))
    assert read_words(write_input(content), column="text") == SENTENCES


@pytest.mark.parametrize("content", OTHER_STRUCTURED_INPUTS.values(), ids=OTHER_STRUCTURED_INPUTS)
def test_read_sentences_rejects_structured_input_unless_format_is_text(write_input, content):
    with pytest.raises(UserError, match=r":1: .*(--format text|global.columns)"):
        read_words(write_input(content))
    assert read_words(write_input(content), format="text") == [line.split() for line in content.split("\n") if line]


@pytest.mark.parametrize("content", PROSE_INPUTS.values(), ids=PROSE_INPUTS)
def test_read_sentences_accepts_prose(write_input, content):
    assert read_words(write_input(content)) == [line.split() for line in content.split("\n") if line.strip()]


@pytest.mark.parametrize(
    "content",
    [
        "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE\n"
        + format_conllu(["Owls", "#"], [2, 0]).replace("_\n", "_\t*\n"),
        "# global.columns = ID HEAD FORM\n1\t2\tOwls\n2\t0\t#\n",
        "# global.columns = FORM HEAD\n# text = Owls #\nOwls\t2\n#\t0\n",
    ],
    ids=["extra", "reordered", "no ID"],
)
def test_read_sentences_reads_conllu_plus(write_input, content):
    (sentence,) = read_sentences(write_input(content), "required")
    assert (sentence.words, sentence.heads) == (["Owls", "#"], [2, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("the dogs\n".encode("utf-16-le"), r":1: not UTF-8 text \(found a NUL byte"),
        ("the dogs\n".encode("utf-16-be"), r":1: not UTF-8 text \(found a NUL byte"),
        (b"a\n" * 9999 + b"caf\xe9\n", r":10000: not UTF-8 text \(found byte 0xE9"),
    ],
    ids=["UTF-16LE", "UTF-16BE", "Latin-1"],
)
def test_read_sentences_reports_line_of_invalid_byte(write_input, content, message):
    with pytest.raises(UserError, match=message):
        read_words(write_input(content))


@pytest.mark.parametrize("name", ["a.CSV", "a.tsv"])
def test_read_sentences_rejects_table_by_name_unless_it_lists_sentences(tmp_path, name):
    (tmp_path / name).write_text("subject\tverb\ndogs\tsleep\n")
    with pytest.raises(UserError, match="'subject', 'verb'; select the text with --column"):
        read_words(tmp_path / name)
    (tmp_path / name).write_text("the dogs sleep .\na cat , too\n")
    assert read_words(tmp_path / name) == SENTENCES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,Text\n", r"a:1: found no 'text' among 'item', 'Text'; select one with --column$"),
        ("text,text\na,b\n", "a:1: 2 columns are named 'text'"),
        ("item,text\n1,a\n2,b, c\n", "a:3: found 3 cells, expected 2"),
        ("item,text\n1,Yes, he said\n2,b\n", "a:2: found 3 cells, expected 2"),
        ('{"text": "a"}\n\n{"text": 5}\n', "a:3: 'text' is 5, expected text"),
        ('{"text": "\\ud800"}\n', "a:1: 'text' is .*, expected text"),
        ('{"text": "a"}\n{"text": "b"\n', "a:2: invalid JSON"),
        ('[\n{"text": "a"},\n{"word": "b"}\n]', "a:3: found no 'text' among 'word'"),
        ('{"text": ' + "[" * 200_000 + "}", "a:1: "),
        ('{"text": ' + "1" * 5000 + "}", "a:1: .* a number is too long"),
    ],
    ids=lambda value: value[:30],
)
def test_read_sentences_reports_line_of_invalid_record(tmp_path, content, message):
    (tmp_path / "a").write_text(content)
    with pytest.raises(UserError, match=message):
        read_words(tmp_path / "a", column="text")


def test_read_sentences_reads_conllu_under_any_name_if_format_is_given(write_input):
    assert read_words(write_input(format_conllu(["a", "b"])), format="conllu") == [["a", "b"]]


def test_read_raw_texts_yields_line_numbers(write_input):
    path = write_input('item,text\n1,"Yes,\nit is."\n2,\n3,No.\n')
    assert list(read_raw_texts(path, InputFormat(column="text"))) == [(2, "Yes, it is."), (5, "No.")]


def test_classify_lines_reads_bounded_sample():
    numbers = count(1)
    source = classify_lines(STDIN, ((number, "the dogs sleep\n") for number in numbers))
    assert [number for number, _ in islice(source.lines, 2)] == [1, 2]
    assert next(numbers) == SAMPLE_LINE_COUNT + 1


@pytest.mark.parametrize("content", [STRUCTURED_INPUTS["CSV"], STRUCTURED_INPUTS["JSON Lines"], format_conllu(["a"])])
def test_convert_sentences_rejects_open_file_that_is_not_text(content):
    with pytest.raises(UserError, match="not text; pass `read_sentences"):
        convert_sentences(io.StringIO(content))


@pytest.mark.parametrize("options", [{"format": "xml"}, {"format": "text", "column": "a"}])
def test_input_format_rejects_invalid_options(options):
    with pytest.raises(UserError, match="--format"):
        InputFormat(**options)


def test_read_sentences_keeps_json_token_with_space_whole(write_input):
    path = write_input('{"words": ["10 000", "dogs"]}\n')
    (sentence,) = read_sentences(path, input_format=InputFormat(column="words"))
    assert Vocabulary(["10 000", "dogs"]).encode(sentence.words) == [2, 3]


def test_read_sentences_names_gzip_data_without_suffix(tmp_path):
    (tmp_path / "a.txt").write_bytes(gzip.compress(b"the dogs"))
    with pytest.raises(UserError, match=r"a\.txt:1: found gzip data"):
        read_words(tmp_path / "a.txt")
