"""Rebuilding a corpus from raw text and shipped annotations."""

import hashlib
import json
import lzma

import pytest

from lmcore.data.moses import train_truecaser
from lmcore.errors import UserError
from preprocess.published import ANNOTATION_DIRECTORY, RAW_FILES, rebuild_corpus
from tests.helpers import ROOT

RAW_TEXT = " = Cats = \n\n The well @-@ fed cat . See the cat\n"
SENTENCES = [["Cats"], ["The", "well-fed", "cat", "."], ["See", "the", "cat"]]
ANNOTATIONS = "NOUN 0 root\nDET 2 det\tADJ 1 amod\tNOUN 0 root\tPUNCT -1 punct\nVERB 0 root\tDET 1 det\tNOUN -2 obj\n"
EXPECTED_CONLLU = """# sent_id = 1
# text = Cats
1\tCats\t_\tNOUN\t_\t_\t0\troot\t_\t_

# sent_id = 2
# text = the well-fed cat .
1\tthe\t_\tDET\t_\t_\t3\tdet\t_\t_
2\twell-fed\t_\tADJ\t_\t_\t3\tamod\t_\t_
3\tcat\t_\tNOUN\t_\t_\t0\troot\t_\t_
4\t.\t_\tPUNCT\t_\t_\t3\tpunct\t_\t_

# sent_id = 3
# text = See the cat
1\tSee\t_\tVERB\t_\t_\t0\troot\t_\t_
2\tthe\t_\tDET\t_\t_\t3\tdet\t_\t_
3\tcat\t_\tNOUN\t_\t_\t1\tobj\t_\t_

"""


@pytest.fixture
def source(tmp_path):
    """One directory with both the raw files and their annotations."""
    train_truecaser(SENTENCES, tmp_path / "truecase.model", skips_opening_marks=False)
    expected = {"truecase.model": (tmp_path / "truecase.model").read_bytes(), "statistics.json": b"{}"}
    (tmp_path / "statistics.json").write_text("{}")
    for split, name in RAW_FILES.items():
        (tmp_path / name).write_text(RAW_TEXT)
        (tmp_path / f"{split}.tsv.xz").write_bytes(lzma.compress(ANNOTATIONS.encode()))
        expected[f"{split}.conllu"] = EXPECTED_CONLLU.encode()
    lines = [f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in expected.items()]
    (tmp_path / "SHA256SUMS").write_text("".join(lines))
    return tmp_path


def test_rebuild_corpus_joins_words_and_annotations(source):
    for _ in range(2):  # the second call finds the first one's files
        rebuild_corpus(source, source / "corpus", source)
        assert (source / "corpus/test.conllu").read_text() == EXPECTED_CONLLU


@pytest.mark.parametrize(
    ("text", "message"),
    [(RAW_TEXT + "more", "more words"), (RAW_TEXT[:-4], "fewer words"), (RAW_TEXT.replace("fed", "led"), "SHA-256")],
)
def test_rebuild_corpus_rejects_altered_text(source, text, message):
    (source / RAW_FILES["test"]).write_text(text)
    with pytest.raises(UserError, match=message):
        rebuild_corpus(source, source / "corpus", source)
    assert [path.name for path in (source / "corpus").iterdir()] == ["lock"]


def test_rebuild_corpus_preserves_another_corpus(source):
    (source / "dev.conllu").write_text("edited")
    with pytest.raises(UserError, match=r"dev\.conllu: exists"):
        rebuild_corpus(source, source, source)
    assert (source / "dev.conllu").read_text() == "edited"


def test_shipped_annotations_match_published_statistics():
    statistics = json.loads((ROOT / "experiments/results/quick/corpus/statistics.json").read_text())
    assert json.loads((ANNOTATION_DIRECTORY / "statistics.json").read_text()) == statistics
    for split, expected in statistics["corpus"].items():
        content = lzma.decompress((ANNOTATION_DIRECTORY / f"{split}.tsv.xz").read_bytes())
        sentence_count = content.count(b"\n")
        assert {"sentences": sentence_count, "tokens": sentence_count + content.count(b"\t")} == expected


def test_shipped_checksum_is_that_of_published_runs():
    run = json.loads((ROOT / "experiments/results/quick/tlm-mlp/run.json").read_text())
    assert f"{run['data']['train']['sha256']}  train.conllu" in (ANNOTATION_DIRECTORY / "SHA256SUMS").read_text()
