import shutil

import nltk.data
import pytest

from lmcore.errors import UserError
from preprocess.clean import RawText
from preprocess.split import Splitter, load_punkt, load_splitter, save_splitter, train_punkt


@pytest.fixture
def split_text(tmp_path):
    def split(text, method="trained", tokenise=False, language="en"):
        (tmp_path / "raw").write_bytes(text.encode())
        save_splitter(train_punkt(RawText(tmp_path / "raw")), tmp_path / "model")
        splitter = Splitter(method, load_splitter(tmp_path / "model"), language, tokenise)
        return [" ".join(words) for words in splitter.split_sentences(RawText(tmp_path / "raw"))]

    return split


@pytest.mark.parametrize(
    "sentences",
    [
        ["猫 が 寝 て いる 。", "犬 は 外 に 出 た ！", "「 雨 だ 。 」 と 言っ た 。"],
        ["कुत्ता सोता है ।", "هل نام ؟", "وہ سویا ۔", "ውሻው ተኛ ።", "Շունը քնեց ։", "Τι κάνεις ;", "Καλά ."],
        ["The cat sings .", "“ The birds wait . ”", "A pilot laughs ."],
        ["The cat sings .", '" The birds wait . "', '" Go ! " he said .', "( It rains . )", "¿ Qué ?"],
        ["' Why ? ' I asked .", "“ Stop ! ”", "A pilot laughs ."],
        ["2 dogs saw Paris ?", "yes !", "the end ."],
        ["Er geht .", "„ Sie bleibt . “", "» Gut . «", "« Oui . »", "Ende ."],
        ["What ? ! ?", "Wait . . .", "No ! ! ! ...", "Yes ."],
        ["we use Yahoo!'s site .", "Mr. Brown asks why?not .", "the answer is x ="],
    ],
)
@pytest.mark.parametrize("method", ["trained", "english"])
def test_split_sentences_finds_boundaries(split_text, sentences, method):
    assert split_text(" ".join(sentences), method) == sentences


@pytest.mark.parametrize("method", ["trained", "english", "lines"])
def test_split_sentences_ends_sentence_at_line_end(split_text, method):
    assert split_text("A title\nThe dog sleeps .\n", method) == ["A title", "The dog sleeps ."]


def test_split_sentences_keeps_published_wikitext_boundaries(split_text):
    text = '\ufeff = Title = \r\n \r\n A list \r\n ends . " Go . " \r\n q = \r\n'
    assert split_text(text, "english") == ["Title", 'A list ends . "', 'Go . "', "q"]


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("Mr. Li didn’t return. “Why?” she asked.", "en", ["Mr. Li didn 't return .", '" Why ? " she asked .']),
        ("the dog sleeps. the cat runs.", "en", ["the dog sleeps .", "the cat runs ."]),
        ("L’homme dit : « Oui. » Il part.", "fr", ['L\' homme dit : " Oui . "', "Il part ."]),
    ],
)
def test_split_sentences_tokenises_raw_text(split_text, text, language, expected):
    assert split_text(text, tokenise=True, language=language) == expected


@pytest.mark.parametrize("layout", ["group-writable", "linked", "zipped"])
def test_load_punkt_reads_shared_directory(tmp_path, monkeypatch, layout):
    directory = tmp_path / "shared/tokenizers/punkt_tab/english"
    directory.mkdir(parents=True)
    tables = {"abbrev_types.txt": "inc\nco", "collocations.tab": "a\tb\n", "ortho_context.tab": "the\t34\n"}
    for name, content in (tables | {"sent_starters.txt": ""}).items():
        (directory / name).write_text(content)
    for path in (tmp_path / "shared", *(tmp_path / "shared").rglob("*")):
        path.chmod(0o775)
    (tmp_path / "data/tokenizers").mkdir(parents=True)
    if layout == "linked":
        (tmp_path / "data/tokenizers/punkt_tab").symlink_to(directory.parent)
    elif layout == "zipped":
        shutil.make_archive(tmp_path / "data/tokenizers/punkt_tab", "zip", directory.parent.parent)
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path / ("shared" if layout == "group-writable" else "data"))])
    parameters = load_punkt()
    assert (parameters.abbrev_types, parameters.collocations) == ({"inc", "co"}, {("a", "b")})
    assert parameters.ortho_context["the"] == 34


def test_load_punkt_reports_missing_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    with pytest.raises(UserError, match="splitter is missing"):
        load_punkt()
