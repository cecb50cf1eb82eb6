"""The commands' handling of their input and of the files that they write."""

import argparse
import json
import shlex
import subprocess
import sys

import conllu
import pytest

import baseline
import tlm
from lmcore.cli.input import read_input_chunks
from lmcore.errors import UserError
from tests.helpers import ROOT, TINY_OPTIONS, assert_usage_error, format_conllu, run_module, start_command


@pytest.mark.parametrize("destination", ["input.txt", "link.txt", "notes.tsv"])
def test_sentence_scores_preserves_file_of_user(runs, tmp_path, destination):
    for name in ("input.txt", "notes.tsv"):
        (tmp_path / name).write_text("the cat\n")
    (tmp_path / "link.txt").symlink_to("input.txt")
    arguments = runs["baseline"], tmp_path / "input.txt", "--sentence-scores", tmp_path / destination
    assert "use another --sentence-scores" in assert_usage_error("baseline.evaluate", *arguments)
    assert (tmp_path / destination).read_text() == "the cat\n"


def test_sentence_scores_replaces_earlier_scores(runs, tmp_path):
    for text in ("the cat\n", "the\ncat\n"):
        run_module("baseline.evaluate", runs["baseline"], "--sentence-scores", tmp_path / "scores.tsv", stdin=text)
    assert (tmp_path / "scores.tsv").read_text().count("\n") == 3


def test_sentence_scores_writes_to_process_substitution(runs):
    command = shlex.join([sys.executable, "-m", "baseline.evaluate", str(runs["baseline"]), "--sentence-scores"])
    script = f"exec 3>&1; echo the cat | {command} >(wc -l >&3) >/dev/null"
    assert subprocess.run(["bash", "-c", script], cwd=ROOT, capture_output=True, check=True).stdout == b"2\n"


def test_evaluate_reads_column_of_table(runs, tmp_path):
    (tmp_path / "items.csv").write_text("id,text\n1,the cat\n2,dogs run .\n")
    assert "--column" in assert_usage_error("baseline.evaluate", runs["baseline"], tmp_path / "items.csv")
    result = run_module("baseline.evaluate", runs["baseline"], tmp_path / "items.csv", "--column", "text")
    assert json.loads(result.stdout) == baseline.load(runs["baseline"]).evaluate(["the cat", "dogs run ."]).summary()


def test_generated_words_with_spaces_read_back_whole(tmp_path):
    (tmp_path / "a.conllu").write_text(format_conllu(["học sinh", "đọc", "tạp chí"]) * 2)
    data = "--train", tmp_path / "a.conllu", "--dev", tmp_path / "a.conllu", "--outdir", tmp_path / "run"
    run_module("baseline.train", *data, *TINY_OPTIONS, "--epochs", 1)
    lines = run_module("baseline.generate", tmp_path / "run").stdout.split("\n")[:-1]
    model = baseline.load(tmp_path / "run")
    expected = model.encode_sentences(sample.words for sample in model.sample(20))
    assert model.vocabulary.encode(["học sinh"])[0] in expected.tokens
    assert model.encode_sentences(lines).tokens.tolist() == expected.tokens.tolist()


@pytest.mark.parametrize(("command", "options"), [("parse", []), ("generate", ["--prefix", "the zebra"])])
def test_command_counts_unknown_words(runs, command, options):
    assert "1 of 2 words are unknown" in run_module(f"tlm.{command}", runs["tlm"], *options, stdin="the zebra").stderr


def test_generate_streams_unbounded_count(runs):
    with start_command("baseline.generate", runs["baseline"], "-n", 10**12, "--json") as process:
        assert "words" in json.loads(process.stdout.readline())
        process.stdout.close()
    assert process.returncode == 0


def read_chunks(model, path):
    options = argparse.Namespace(file=path, tokenise=False, truecase=False, format=None, column=None)
    return read_input_chunks(model, options)


def test_read_input_chunks_bounds_chunk_size(runs, tmp_path, monkeypatch):
    monkeypatch.setattr("lmcore.cli.input.CHUNK_WORD_COUNT", 4)
    (tmp_path / "a.txt").write_text("the cat\n" * 5)
    assert [len(chunk) for chunk in read_chunks(baseline.load(runs["baseline"]), tmp_path / "a.txt")] == [2, 2, 1]


def test_read_input_chunks_validates_file_before_first_chunk(runs, tmp_path, monkeypatch):
    monkeypatch.setattr("lmcore.cli.input.CHUNK_WORD_COUNT", 1)
    (tmp_path / "a.txt").write_text("the cat\n" * 5 + "cat " * 2001)
    with pytest.raises(UserError, match=r"a\.txt:6"):
        next(read_chunks(baseline.load(runs["baseline"]), tmp_path / "a.txt"))


def test_parse_prints_ranked_trees_and_writes_their_drawings(runs, tmp_path):
    result = run_module("tlm.parse", runs["tlm"], "--n-best", 3, "--svg", tmp_path, stdin="the cat sees dogs")
    blocks, (parses,) = conllu.parse(result.stdout), tlm.load(runs["tlm"]).parse_n_best(["the cat sees dogs"], 3)
    assert [[word["head"] for word in block] for block in blocks] == [parse.heads for parse in parses]
    assert [float(block.metadata["log_prob"]) for block in blocks] == pytest.approx([p.log_prob for p in parses])
    assert [block.metadata["rank"] for block in blocks] == ["1", "2", "3"]
    assert len({block.metadata["sent_id"] for block in blocks}) == 3  # UD requires distinct ids
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1-1.svg", "1-2.svg", "1-3.svg"]


def test_parse_preserves_drawing_of_user(runs, tmp_path):
    (tmp_path / "1.svg").write_text("<svg/>")
    assert "use another --svg" in assert_usage_error("tlm.parse", runs["tlm"], "--svg", tmp_path, stdin="the cat")


def test_predict_prints_top_tokens(runs):
    lines = run_module("tlm.predict", runs["tlm"], "--prefix", "the cat", "--top-k", 3).stdout.splitlines()
    expected = [f"{token}\t{probability:.6g}" for token, probability in tlm.load(runs["tlm"]).predict("the cat", 3)]
    assert lines == ["token\tprobability", *expected]


def test_parse_drops_ranks_of_replaced_trees(runs):
    ranked = run_module(
        "tlm.parse", runs["tlm"], "--n-best", 2, stdin="# sent_id = a\n" + format_conllu(["the", "cat"])
    ).stdout
    blocks = conllu.parse(run_module("tlm.parse", runs["tlm"], stdin=ranked).stdout)
    assert [block.metadata for block in blocks] == [{"sent_id": f"a-{rank}", "text": "the cat"} for rank in (1, 2)]


def test_surprisal_rejects_file_among_group_columns(runs, toy):
    arguments = runs["baseline"], "--column", "word", "--group", "item", toy / "dev.conllu"
    assert "put FILE directly after RUN" in assert_usage_error("baseline.surprisal", *arguments)
