import json
import re
import resource
import shutil
import signal
import sys

import conllu
import pytest

from experiments import grammar
from lmcore.data.reader import read_sentences
from lmcore.data.text import Conventions
from lmcore.errors import UserError
from preprocess.__main__ import main
from tests.helpers import (
    has_crossing_arcs,
    is_tree,
    read_checkpoint_step,
    run_module,
    start_command,
    wait_until,
)


def build_arguments(raw_directory, output_directory):
    splits = [part for split in ("train", "dev", "test") for part in (f"--{split}", raw_directory / f"{split}.txt")]
    options = ["--outdir", output_directory, "--splitter", "trained", "--parser-epochs", 10]
    return ["preprocess", *splits, "--treebank", raw_directory / "treebank", *options]


@pytest.fixture
def assert_refused(monkeypatch, tmp_path):
    """Asserts that the command, run in process, raises a matching `UserError` and changes nothing in `tmp_path`."""

    def read_tree():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def assert_refusal(pattern, *arguments):
        monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
        before = read_tree()
        with pytest.raises(UserError, match=pattern):
            main()
        assert read_tree() == before

    return assert_refusal


def list_executed_steps(result):
    return [line.removesuffix(" ...") for line in result.stderr.splitlines() if line.endswith(" ...")]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """A directory with the input in raw/, and the finished preprocessing in corpus/."""
    directory = tmp_path_factory.mktemp("preprocessed")
    grammar.write_dataset(directory, 1500, seed=1)
    run_module(*build_arguments(directory / "raw", directory / "corpus"))
    return directory


@pytest.fixture(scope="module")
def statistics(dataset):
    return json.loads((dataset / "corpus" / "statistics.json").read_text())


@pytest.fixture(scope="module")
def corpus(dataset):
    paths = {split: dataset / "corpus" / f"{split}.conllu" for split in ("train", "dev", "test")}
    return {split: conllu.parse(path.read_text()) for split, path in paths.items()}


@pytest.fixture
def rerun_arguments(dataset, tmp_path):
    """The command that preprocesses a copy of `dataset` in `tmp_path` again."""
    shutil.copytree(dataset, tmp_path, dirs_exist_ok=True)
    return build_arguments(tmp_path / "raw", tmp_path / "corpus")


def test_corpus_preserves_words(dataset, corpus):
    for split, sentences in corpus.items():
        forms = [token["form"].lower() for tokens in sentences for token in tokens]
        assert forms == (dataset / "raw" / f"{split}.txt").read_text().lower().split()


def test_corpus_has_labelled_projective_trees(corpus):
    for sentences in corpus.values():
        for tokens in sentences[:100]:
            heads = [token["head"] for token in tokens]
            assert is_tree(heads)
            assert not has_crossing_arcs(heads)
            assert all((token["deprel"] == "root") == (token["head"] == 0) for token in tokens)


def test_statistics_match_corpus_sizes(corpus, statistics):
    for split, sentences in corpus.items():
        assert statistics["corpus"][split] == {"sentences": len(sentences), "tokens": sum(map(len, sentences))}


def test_models_learn_grammar(statistics):
    scores = statistics["treebank"]["test"]
    assert scores["tagger_accuracy"] > 99
    assert scores["predicted_tags"]["las"] > 90


def test_rerun_skips_finished_steps(rerun_arguments):
    assert list_executed_steps(run_module(*rerun_arguments)) == []


def test_rerun_executes_steps_with_changed_input(rerun_arguments, tmp_path):
    (tmp_path / "raw" / "dev.txt").write_text("the dog sleeps .\n")
    assert list_executed_steps(run_module(*rerun_arguments)) == ["split dev", "annotate dev"]
    assert [s.words for s in read_sentences(tmp_path / "corpus" / "dev.conllu")] == [["the", "dog", "sleeps", "."]]


def test_rerun_archives_parser_with_changed_settings(dataset, rerun_arguments, tmp_path):
    run_module(*rerun_arguments, "--parser-epochs", 1)
    assert (tmp_path / "corpus/parser.old1/best.npz").read_bytes() == (dataset / "corpus/parser/best.npz").read_bytes()


def test_resumed_parallel_run_matches_uninterrupted_run(dataset, tmp_path):
    arguments = *build_arguments(dataset / "raw", tmp_path), "--threads", 2, "--checkpoint-every", 0
    process = start_command(*arguments)
    wait_until(lambda: read_checkpoint_step(tmp_path / "parser") > 3, process)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert "continuing at" in run_module(*arguments).stderr
    for name in ("parser/best.npz", "train.conllu", "test.conllu", "statistics.json"):
        assert (tmp_path / name).read_bytes() == (dataset / "corpus" / name).read_bytes()


def test_rerun_archives_edited_corpus(dataset, rerun_arguments, tmp_path):
    (tmp_path / "corpus/dev.conllu").write_text("edited")
    assert "dev.conllu.old1, because it changed" in run_module(*rerun_arguments).stderr
    assert (tmp_path / "corpus/dev.conllu.old1").read_text() == "edited"
    assert (tmp_path / "corpus/dev.conllu").read_bytes() == (dataset / "corpus/dev.conllu").read_bytes()


def test_rerun_rebuilds_tagger_after_truncated_write(dataset, rerun_arguments, tmp_path):
    (tmp_path / "corpus/tagger.crfsuite").unlink()
    result = run_module(
        *rerun_arguments, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))
    )
    assert "tagger.crfsuite: the model was truncated" in result.stderr
    assert list_executed_steps(run_module(*rerun_arguments)) == ["train the tagger"]
    assert (tmp_path / "corpus/tagger.crfsuite").read_bytes() == (dataset / "corpus/tagger.crfsuite").read_bytes()


def test_tokenise_option_reproduces_tokenised_corpus(dataset, rerun_arguments, assert_refused, tmp_path):
    for path in (tmp_path / "raw").glob("*.txt"):
        path.write_text(re.sub(" ([.,])", r"\1", path.read_text()))
    assert_refused(r"train\.txt:1: .*--tokenise", *rerun_arguments)
    run_module(*rerun_arguments, "--tokenise", "--language", "german")
    assert (tmp_path / "corpus/train.conllu").read_bytes() == (dataset / "corpus/train.conllu").read_bytes()
    assert Conventions.read(tmp_path / "corpus/language.json").language == "de"


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("empty", " \n", "empty: the file has no text"),
        ("text", "1\ta\t_\tX\t_\t_\t0\troot\t_\t_\n", "text:1: found CoNLL-U"),
        ("table.csv", "item,sentence\n1,a dog sleeps .\n", "table.csv:1: .*--column"),
        ("records.jsonl", '{"text": "a dog sleeps ."}\n', "records.jsonl:1: .*--column"),
    ],
)
def test_preprocess_rejects_invalid_text(dataset, assert_refused, tmp_path, name, content, pattern):
    (tmp_path / name).write_text(content)
    assert_refused(pattern, *build_arguments(dataset / "raw", tmp_path / "out"), "--dev", tmp_path / name)


def test_preprocess_rejects_treebank_without_tags(rerun_arguments, assert_refused, tmp_path):
    (tmp_path / "raw/treebank/demo-dev.conllu").write_text("# sent_id = 1\n1\ta\t_\t_\tDT\t_\t0\troot\t_\t_\n")
    assert_refused(r"demo-dev\.conllu:2: the UPOS column is `_` for 1 of 1 words", *rerun_arguments)


@pytest.mark.parametrize(
    "name",
    [
        *("train.conllu", "dev.split.txt", "truecase.model", "tagger.crfsuite", "parser/model.py", "parser/run.json"),
        *("statistics.json", "splitter.json", "steps.json", "language.json"),
    ],
)
def test_preprocess_preserves_foreign_file(dataset, assert_refused, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{\n "mine": 1\n}')
    assert_refused(name.split("/")[0], *build_arguments(dataset / "raw", tmp_path))


def test_preprocess_rejects_output_as_input(rerun_arguments, assert_refused, tmp_path):
    assert_refused("both an input and an output", *rerun_arguments, "--dev", tmp_path / "corpus/dev.split.txt")
