"""End-to-end tests of the commands and the Python API of the baseline and the TLM."""

import csv
import io
import json
import math
import os
import shutil
import subprocess
import sys

import conllu
import numpy as np
import pytest

import baseline
import tlm
from lmcore.data.corpus import Corpus
from lmcore.data.moses import train_truecaser
from lmcore.data.reader import read_sentences
from lmcore.lm.metrics import Evaluation
from lmcore.syntax.trees import build_chain_tree
from tests.helpers import ROOT, TINY_OPTIONS, assert_usage_error, format_conllu, is_tree, run_module, start_command

PACKAGES = {"baseline": baseline, "tlm": tlm}
EDGE_CASE_WORDS = ["|", "$x$", "<b>", "=1+1", '"', "_", "#", "10 000", "a\u2028b", "<EOS>"]
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
ANNOTATED_LINES = [
    "# sent_id = 7",
    "#no value",
    "1-2\tcats" + "\t_" * 8,
    "1\tcat\tl\tN\tx\tA=B\t9\tobj\t2:x\tM=1",
    "2\tsees\t_\tV\t_\t_\tinvalid\t_\t_\t_",
    "2.1\te" + "\t_" * 8,
    "3\te\u0301" + "\t_" * 8,
]


def parse_tsv(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def run_json_command(*command, **options):
    return json.loads(run_module(*command, **options).stdout)


def read_progress(run_directory):
    return json.loads((run_directory / "progress.json").read_text())


def train_one_epoch(model_name, train_path, dev_path, run_directory, *extra_options, **options):
    path_options = "--train", train_path, "--dev", dev_path, "--outdir", run_directory
    return run_module(f"{model_name}.train", *path_options, *TINY_OPTIONS, "--epochs", 1, *extra_options, **options)


@pytest.fixture(scope="module", params=PACKAGES)
def model_name(request):
    return request.param


@pytest.fixture(scope="module")
def dev_words(toy):
    return [sentence.words for sentence in read_sentences(toy / "dev.conllu")]


@pytest.fixture(scope="module")
def scores_path(tmp_path_factory, model_name):
    """The file to which `conllu_summary` writes its per-sentence scores."""
    return tmp_path_factory.mktemp(model_name) / "scores.tsv"


@pytest.fixture(scope="module")
def conllu_summary(runs, toy, model_name, scores_path):
    """The output of `evaluate` on the development set, read as CoNLL-U."""
    arguments = runs[model_name], toy / "dev.conllu", "--sentence-scores", scores_path
    return run_json_command(f"{model_name}.evaluate", *arguments)


@pytest.fixture(scope="module")
def text_summary(runs, model_name, dev_words):
    """The output of `evaluate` on the development set, read as plain text from stdin."""
    text = "".join(" ".join(words) + "\n" for words in dev_words)
    return run_json_command(f"{model_name}.evaluate", runs[model_name], "-", stdin=text)


@pytest.fixture(scope="module")
def surprisal_rows(runs, toy, model_name):
    result = run_module(f"{model_name}.surprisal", runs[model_name], stdin=(toy / "dev.conllu").read_text())
    return parse_tsv(result.stdout)


def test_evaluate_counts_eos_as_token(conllu_summary, dev_words):
    assert (conllu_summary["sentences"], conllu_summary["tokens"]) == (20, sum(map(len, dev_words)) + 20)


def test_evaluate_perplexity_matches_log_prob(conllu_summary):
    expected_perplexity = math.exp(-conllu_summary["log_prob"] / conllu_summary["tokens"])
    assert conllu_summary["perplexity"] == pytest.approx(expected_perplexity)


def test_evaluate_perplexity_is_independent_of_gold_heads(conllu_summary, text_summary):
    assert conllu_summary["perplexity"] == text_summary["perplexity"]


def test_evaluate_uses_best_epoch(conllu_summary, runs, model_name):
    assert conllu_summary["epoch"] == read_progress(runs[model_name])["best_epoch"]


def test_evaluate_reports_uas_only_for_tlm_with_gold_heads(conllu_summary, text_summary, model_name):
    assert ("uas" in conllu_summary, "uas" in text_summary) == (model_name == "tlm", False)


def test_evaluate_sentence_scores_sum_to_log_prob(conllu_summary, scores_path):
    log_prob = sum(float(row["log_prob"]) for row in parse_tsv(scores_path.read_text()))
    assert log_prob == pytest.approx(conllu_summary["log_prob"], abs=0.02)


def test_surprisal_writes_one_row_per_token(surprisal_rows, dev_words):
    expected_rows = [
        (sentence_id, token_id, token)
        for sentence_id, words in enumerate(dev_words, 1)
        for token_id, token in enumerate([*words, "<EOS>"], 1)
    ]
    assert [(int(row["sentence_id"]), int(row["token_id"]), row["token"]) for row in surprisal_rows] == expected_rows


def test_surprisal_sums_to_evaluate_log_prob(surprisal_rows, conllu_summary):
    expected_bits = -conllu_summary["log_prob"] / math.log(2)
    assert sum(float(row["surprisal"]) for row in surprisal_rows) == pytest.approx(expected_bits, rel=1e-6)


@pytest.fixture(scope="module")
def summaries_by_particle_count(runs, toy):
    sentences = list(read_sentences(toy / "dev.conllu"))
    return {count: tlm.load(runs["tlm"], particles=count).evaluate(sentences).summary() for count in (1, 100)}


def test_one_sample_perplexity_equals_one_particle_perplexity(summaries_by_particle_count):
    one_particle, many_particles = summaries_by_particle_count.values()
    assert many_particles["perplexity_one_sample"] == pytest.approx(one_particle["perplexity"])
    assert many_particles["perplexity"] != one_particle["perplexity"]


def test_train_selects_best_epoch_by_one_particle_perplexity(summaries_by_particle_count, runs):
    assert summaries_by_particle_count[1]["perplexity"] == pytest.approx(read_progress(runs["tlm"])["best_score"])


@pytest.mark.parametrize(("min_count", "expects_warning"), [(1, True), (2, False)])
def test_train_warns_only_if_unk_is_never_trained(tmp_path, min_count, expects_warning):
    train_path, dev_path = tmp_path / "train.txt", tmp_path / "dev.txt"
    train_path.write_text("a b\na c\n")
    dev_path.write_text("a d\n")
    result = train_one_epoch("baseline", train_path, dev_path, tmp_path / "run", "--min-count", min_count)
    assert ("--min-count" in result.stderr) == expects_warning


def test_evaluation_summary_matches_worked_example():
    long_heads, short_heads = [11] * 10 + [0], [0, 1]
    gold_heads, predicted_heads = np.array([*long_heads, 0, *short_heads, 0]), np.array([*long_heads, 0, 2, 0, 0])
    corpus = Corpus(np.array([2] * 11 + [0, 1, 2, 0]), np.array([0, 12, 15]), gold_heads)
    log_probs = np.log([1 / 2] * 12 + [1 / 8] * 3)
    summary = Evaluation(corpus, {"": log_probs}, {"": predicted_heads, "_thesis": predicted_heads}).summary()
    assert (summary["uas"], summary["uas_thesis"]) == pytest.approx((100 * 11 / 13, 100 * 13 / 15))
    assert (summary["long"]["perplexity"], summary["short"]["perplexity"]) == pytest.approx((2, 8))
    assert (summary["unknown"], summary["short"]["uas"]) == (1, 0)
    assert [group["tokens"] for group in summary["by_head_distance"].values()] == [0, 0, 0, 0, 1, 1, 1, 2, 5, 1]


@pytest.fixture(scope="module")
def edge_case_run(tmp_path_factory):
    """The run directory and the training file of a TLM trained on EDGE_CASE_WORDS in an ASCII locale."""
    directory = tmp_path_factory.mktemp("edge_cases")
    data_path, run_directory = directory / "my é.conllu", directory / "my run"
    data_path.write_text(format_conllu(EDGE_CASE_WORDS, build_chain_tree(len(EDGE_CASE_WORDS))) * 9, encoding="utf-8")
    train_one_epoch("tlm", data_path, data_path, run_directory, env=ASCII_LOCALE, cwd=directory)
    return run_directory, data_path


def test_surprisal_preserves_edge_case_words_in_ascii_locale(edge_case_run, tmp_path):
    rows = parse_tsv(run_module("tlm.surprisal", *edge_case_run, env=ASCII_LOCALE, cwd=tmp_path).stdout)
    expected_rows = [("'=1+1" if word == "=1+1" else word, "0") for word in EDGE_CASE_WORDS]  # formulas are escaped
    assert [(row["token"], row["unknown"]) for row in rows[: len(EDGE_CASE_WORDS)]] == expected_rows


def test_generate_preserves_edge_case_words_in_ascii_locale(edge_case_run, tmp_path):
    run_directory, _ = edge_case_run
    result = run_module("tlm.generate", run_directory, "-n", 50, "--conllu", env=ASCII_LOCALE, cwd=tmp_path)
    assert {token["form"] for tokens in conllu.parse(result.stdout) for token in tokens} >= set(EDGE_CASE_WORDS)


@pytest.fixture(scope="module", params=[0, 4])
def beam(request):
    return request.param


@pytest.fixture(scope="module")
def parse_output(runs, tmp_path_factory, beam):
    """The output of `tlm.parse` on ANNOTATED_LINES."""
    input_path = tmp_path_factory.mktemp("parse") / "input.conllu"
    input_path.write_text("\n".join(ANNOTATED_LINES))
    return run_module("tlm.parse", runs["tlm"], input_path, "--beam", beam).stdout


def test_parse_preserves_annotations_outside_tree(parse_output):
    rows = [line.split("\t") for line in parse_output.split("\n")[:-2]]
    # The empty node and DEPS belong to the replaced tree. UD requires a text comment, NFC and its own UPOS tags.
    assert ["\t".join(cells[:6] + cells[8:]) for cells in rows] == [
        "# sent_id = 7",
        "#no value",
        "# text = cats é",
        "1-2\tcats\t_\t_\t_\t_\t_\t_",
        "1\tcat\tl\tX\tx\tA=B\t_\tM=1",
        "2\tsees\t_\tX\tV\t_\t_\t_",
        "3\té\t_\tX\t_\t_\t_\t_",
    ]


def test_parse_writes_same_tree_as_python_api(parse_output, runs, beam):
    heads = [token["head"] for token in conllu.parse(parse_output)[0] if isinstance(token["id"], int)]
    assert is_tree(heads)
    assert [heads] == tlm.load(runs["tlm"]).parse(["cat sees é"], beam)


@pytest.fixture
def model(runs, model_name):
    return PACKAGES[model_name].load(runs[model_name], seed=5)


def test_generate_matches_first_samples_of_python_api(model, runs, model_name):
    output = run_module(f"{model_name}.generate", runs[model_name], "-n", 9, "--seed", 5).stdout
    assert output == "".join(f"{sample}\n" for sample in model.sample(30)[:9])


def test_sample_depends_on_seed(model, runs, model_name):
    assert model.sample(9) != PACKAGES[model_name].load(runs[model_name], seed=6).sample(9)


def test_sample_starts_with_prefix(model):
    samples = model.sample(40, prefix="the unheard-of", max_length=4)
    assert all(sample.words[:2] == ["the", "unheard-of"] for sample in samples)


def test_sample_truncates_at_max_length(model):
    samples = model.sample(40, prefix="the unheard-of", max_length=4)
    assert all(len(sample.words) <= 4 for sample in samples)
    assert {sample.ended for sample in samples} == {True, False}


def test_sample_with_top_k_1_has_one_first_word(model):
    assert len({tuple(sample.words) for sample in model.sample(20, top_k=1, max_length=1)}) == 1


def test_tokenise_option_uses_truecaser_stored_in_run(toy, tmp_path):
    shutil.copy(toy / "dev.conllu", tmp_path)
    train_truecaser([["x", "the", "Paris", "hasn"]], tmp_path / "truecase.model")
    train_one_epoch("baseline", tmp_path / "dev.conllu", toy / "dev.conllu", tmp_path / "run")
    (tmp_path / "truecase.model").unlink()
    result = run_module("baseline.surprisal", tmp_path / "run", "--tokenise", stdin="The cat hasn't <b> paris.\n")
    expected_tokens = ["the", "cat", "hasn", "'t", "<", "b", ">", "Paris", ".", "<EOS>"]
    assert [row["token"] for row in parse_tsv(result.stdout)] == expected_tokens


@pytest.fixture
def cyclic_heads_path(tmp_path):
    (tmp_path / "a.conllu").write_text(format_conllu(["the", "cat"], [2, 1]))
    return tmp_path / "a.conllu"


def test_tlm_evaluate_rejects_cyclic_heads(runs, cyclic_heads_path):
    assert "a.conllu:1: the heads form a cycle" in assert_usage_error("tlm.evaluate", runs["tlm"], cyclic_heads_path)


def test_baseline_evaluate_ignores_cyclic_heads(runs, cyclic_heads_path):
    summary = run_json_command("baseline.evaluate", runs["baseline"], cyclic_heads_path)
    assert [summary["log_prob"]] == pytest.approx(baseline.load(runs["baseline"]).score(["the cat"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--hiden-gen", 4], "did you mean --hidden-gen?"),
        (["--generator", "lsmt"], "did you mean lstm?"),
        (["--dropout", 1], "--dropout must be at least 0 and at most 0.99"),
        (["--rate", "nan"], "--rate must be"),
        (["--threads", 0], "--threads: must be at least 1"),
        (["--tied", "--wemb", 7], "--tied needs --wemb and --hidden-gen to be equal"),
        (["--dev", "missing.conllu"], "missing.conllu: No such file"),
    ],
    ids=str,
)
def test_train_rejects_invalid_option_before_creating_run(toy, tmp_path, options, message):
    path_options = "--train", toy / "train.conllu", "--dev", toy / "dev.conllu", "--outdir", tmp_path / "run"
    assert message in assert_usage_error("tlm.train", *path_options, *options)
    assert not (tmp_path / "run").exists()


def test_train_help_shows_defaults_of_thesis_table_4():
    help_text = " ".join(run_module("tlm.train", "--help").stdout.split())
    expected_defaults = {"vocab": 33247, "wemb": 512, "batch": 16, "layers": 2}
    expected_defaults |= {"hidden-parse": 256, "stack": 2, "hidden-gen": 512}
    for option, default in expected_defaults.items():
        assert help_text.rpartition(f"--{option} N ")[2].partition("(default: ")[2].startswith(f"{default})")


def test_generate_exits_silently_on_broken_pipe(runs):
    process = start_command("baseline.generate", runs["baseline"], "-n", 5000)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_package_import_does_not_load_dynet():
    script = "import sys, baseline, tlm, ctc_tree, preprocess, lmcore; sys.exit('_dynet' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=False).returncode == 0


def test_load_preserves_stdout_encoding():
    script = "import sys, tlm; tlm.load('tests/format-1/tlm'); print('\\xe9', sys.stdout.errors)"
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, check=True)
    assert result.stdout == "é strict\n".encode("latin-1")
