"""Run the preprocessing steps in order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from nltk.tokenize.punkt import PunktParameters

from lmcore.data.formats import AUTOMATIC
from lmcore.data.moses import TRUECASER_FILE, train_truecaser
from lmcore.data.reader import Sentence, read_lines, read_sentences
from lmcore.data.text import LANGUAGE_FILE, Conventions
from lmcore.data.text_language import DEFAULT_LANGUAGE, infer_language, normalise_language
from lmcore.data.treebank import SPLITS, find_parts, prepare_splits
from lmcore.errors import UserError
from lmcore.run_directory import BEST_WEIGHTS_FILE, CHECKPOINT_FILE, DESCRIPTION_FILE, PROGRESS_FILE, RunDirectory
from lmcore.runtime.files import atomic_write, compute_sha256, lock_directory, read_json, write_json, write_text
from lmcore.runtime.ownership import require_replaceable
from lmcore.runtime.progress import Progress
from preprocess.annotate import AnnotationModels, annotate_sentences
from preprocess.bist_parser import MODEL_NAME, BISTParser, ParserSettings
from preprocess.clean import RawText
from preprocess.split import Splitter, load_punkt, load_splitter, save_splitter, train_punkt
from preprocess.step_cache import StepCache, archive_path
from preprocess.tagger import Tagger, is_complete_model, train_tagger
from preprocess.train_parser import compute_attachment_scores, count_attachments, train_parser

STEPS_FILE, STATISTICS_FILE, SPLITTER_FILE = "steps.json", "statistics.json", "splitter.json"
_STATISTICS_HEADER = b'{\n "corpus": {\n  "train": {\n   "sentences": '


@dataclass
class Pipeline:
    """Converts raw text to a parsed corpus. The constructor reads all input, so that errors precede any work.

    Attributes:
        raw_texts: The raw text, by split.
        treebank_directory: The directory of the treebank's CoNLL-U files.
        output_directory: Receives the corpus and each step's model.
        splitter: `english`, `trained` or `lines`.
        tokenise: Whether the raw text is untokenised.
        language: The value of `--language`; None is the language in the treebank's file name, or else English.
        parser_settings: The parser's hyperparameters.
        process_count: The number of annotation processes.
        checkpoint_every: The value of `--checkpoint-every`.
    """

    raw_texts: Mapping[str, RawText]
    treebank_directory: Path
    output_directory: Path
    splitter: str
    tokenise: bool
    language: str | None
    parser_settings: ParserSettings
    process_count: int
    checkpoint_every: float

    def __post_init__(self) -> None:
        directory, parts = self.output_directory, find_parts(self.treebank_directory)
        self.treebank_name, inferred_language = parts["train"][0].name, infer_language(parts["train"][0])
        self.language_code = normalise_language(self.language or inferred_language or DEFAULT_LANGUAGE)
        for text in self.raw_texts.values():
            compute_sha256(text.path)  # rejects a pipe, which cannot be read twice
            text.check_tokens(self.tokenise)
        model_paths = directory / TRUECASER_FILE, directory / "tagger.crfsuite", directory / "parser"
        self.models = AnnotationModels(*model_paths, skips_opening_marks=not self.raw_texts["train"].is_wikitext)
        self.text_files = {split: directory / f"{split}.split.txt" for split in SPLITS}
        self.output_files = {split: directory / f"{split}.conllu" for split in SPLITS}
        treebank_paths = [path for paths in parts.values() for path in paths]
        for path in treebank_paths:
            _check_tags(path)
        if self.splitter == "english":
            load_punkt()
        self._check_outputs([*(text.path for text in self.raw_texts.values()), *treebank_paths])

    def run_steps(self) -> dict[str, Any]:
        """Run every step that is not cached, and return the contents of statistics.json."""
        with lock_directory(self.output_directory):
            self.treebank_files = prepare_splits(self.treebank_directory, self.output_directory / "treebank")
            self.treebank = {split: list(read_sentences(self.treebank_files[split], "required")) for split in SPLITS}
            cache, models = StepCache(self.output_directory / STEPS_FILE), self.models
            treebank, weights = list(self.treebank_files.values()), models.parser / BEST_WEIGHTS_FILE
            sizes = self._split_raw_files(cache)
            self._record_language(cache)
            cache.run_step("train the truecaser", [self.text_files["train"]], [models.truecaser], self._train_truecaser)
            if models.tagger.exists() and not is_complete_model(models.tagger.read_bytes()):
                archive_path(models.tagger, "it is not a complete model")
            cache.run_step("train the tagger", treebank[:1], [models.tagger], self._train_tagger)
            inputs: list[Path | str] = [*treebank[:2], str(self.parser_settings)]
            cache.run_step("train the parser", inputs, [weights], self._train_parser, resumes=True)
            inputs = [*treebank, models.tagger, weights]
            scores = cache.run_step("score the tagger and the parser", inputs, [], self._evaluate_models)
            for split, output_file in self.output_files.items():
                inputs = [self.text_files[split], models.truecaser, models.tagger, weights]
                annotate_split = partial(self._annotate_split, split, sizes[split]["sentences"])
                cache.run_step(f"annotate {split}", inputs, [output_file], annotate_split)
            statistics = {"corpus": sizes, "treebank": scores}
            write_json(self.output_directory / STATISTICS_FILE, statistics)
            return statistics

    def _check_outputs(self, input_paths: Sequence[Path]) -> None:
        """Raise `UserError` if an output would replace one of `input_paths`, or a file that no step wrote."""
        directory, models = self.output_directory, self.models
        outputs = {"train the truecaser": models.truecaser, "train the tagger": models.tagger}
        outputs |= {f"split {split}": path for split, path in self.text_files.items()}
        outputs |= {f"annotate {split}": path for split, path in self.output_files.items()}
        outputs["record the language"] = directory / LANGUAGE_FILE
        if self.splitter != "lines":
            outputs["make the splitter"] = directory / SPLITTER_FILE
        if not (models.parser / DESCRIPTION_FILE).exists():
            outputs["train the parser"] = models.parser
        else:
            RunDirectory(models.parser).read_description(MODEL_NAME)
        cache = StepCache(directory / STEPS_FILE)
        for name, path in outputs.items():
            if path.resolve() in map(Path.resolve, input_paths):
                raise UserError(f"{path}: is both an input and an output; use another --outdir")
            cache.check_output(name, path)
        require_replaceable(directory / STATISTICS_FILE, "--outdir", header=_STATISTICS_HEADER)

    def _read_split(self, split: str) -> Iterator[list[str]]:
        return (line.split(" ") for _, line in read_lines(self.text_files[split]))

    def _split_raw_files(self, cache: StepCache) -> dict[str, dict[str, int]]:
        """Write `text_files` with one sentence per line, and return each split's sentence and token counts."""
        model, train = self.output_directory / SPLITTER_FILE, self.raw_texts["train"]
        format_keys = [str(train.input_format)] if train.input_format != AUTOMATIC else []
        if self.splitter == "trained":
            keys: list[Path | str] = [train.path, *format_keys]
            cache.run_step("make the splitter", keys, [model], lambda: save_splitter(train_punkt(train), model))
        elif self.splitter == "english":
            cache.run_step("make the splitter", ["english"], [model], lambda: save_splitter(load_punkt(), model))
        by_lines = self.splitter == "lines"

        def write_split(split: str) -> dict[str, int]:
            parameters = PunktParameters() if by_lines else load_splitter(model)
            splitter = Splitter(self.splitter, parameters, self.language_code, self.tokenise)
            counts = {"sentences": 0, "tokens": 0}
            with atomic_write(self.text_files[split]) as stream:
                for words in splitter.split_sentences(self.raw_texts[split]):
                    stream.write((" ".join(words) + "\n").encode())
                    counts["sentences"] += 1
                    counts["tokens"] += len(words)
            return counts

        keys = ["lines" if by_lines else model, *format_keys]
        if self.tokenise or self.language:
            keys.append(f"tokenise={self.tokenise} language={self.language_code}")
        return {
            split: cache.run_step(
                f"split {split}", [text.path, *keys], [self.text_files[split]], partial(write_split, split)
            )
            for split, text in self.raw_texts.items()
        }

    def _record_language(self, cache: StepCache) -> None:
        """Write the language beside the corpus, where `train` reads it."""
        path, contents = self.output_directory / LANGUAGE_FILE, Conventions(self.language_code).serialise().decode()
        cache.run_step("record the language", [self.language_code], [path], partial(write_text, path, contents))

    def _train_truecaser(self) -> None:
        train_truecaser(self._read_split("train"), self.models.truecaser, self.models.skips_opening_marks)

    def _train_tagger(self) -> None:
        train_tagger(self.treebank["train"], self.models.tagger)

    def _train_parser(self) -> None:
        directory = self.models.parser
        if (directory / DESCRIPTION_FILE).exists() and not self._can_resume_parser():
            archive_path(directory, "the parser's treebank or settings changed, or its run is incomplete")
        train_parser(self.parser_settings, self.treebank_files, self.treebank, directory, self.checkpoint_every)

    def _can_resume_parser(self) -> bool:
        """Return whether the existing run is intact, with the same treebank and settings or a lower epoch limit."""
        run, new = RunDirectory(self.models.parser), self.parser_settings
        old, data = run.read_settings(MODEL_NAME, ParserSettings), run.read_description(MODEL_NAME)["data"]
        same_data = all(file["sha256"] == compute_sha256(self.treebank_files[split]) for split, file in data.items())
        progress_path = run.path / PROGRESS_FILE
        has_finished_epoch = progress_path.exists() and read_json(progress_path)["best_epoch"]
        if has_finished_epoch and not all((run.path / name).exists() for name in (BEST_WEIGHTS_FILE, CHECKPOINT_FILE)):
            return False
        return same_data and old.epochs <= new.epochs and replace(old, epochs=new.epochs) == new

    def _evaluate_models(self) -> dict[str, Any]:
        """Return the tagger's accuracy and the parser's attachment scores on the treebank's dev and test splits."""
        tagger, parser = Tagger(self.models.tagger), BISTParser.load(self.models.parser)

        def evaluate_split(sentences: list[Sentence]) -> dict[str, Any]:
            words, gold = [s.words for s in sentences], [s.get_column("upos") for s in sentences]
            predicted = [tagger(sentence) for sentence in words]
            matches = [a == b for pair in zip(gold, predicted, strict=True) for a, b in zip(*pair, strict=True)]
            return {"tagger_accuracy": 100 * sum(matches) / len(matches)} | {
                name: compute_attachment_scores(count_attachments(sentences, parser.parse_sentences(words, tags)))
                for name, tags in (("gold_tags", gold), ("predicted_tags", predicted))
            }

        return {
            "name": self.treebank_name,
            "lifted": RunDirectory(self.models.parser).read_description(MODEL_NAME)["data"]["train"]["lifted"],
            "best_epoch": read_json(self.models.parser / PROGRESS_FILE)["best_epoch"],
            "dev": evaluate_split(self.treebank["dev"]),
            "test": evaluate_split(self.treebank["test"]),
        }

    def _annotate_split(self, split: str, sentence_count: int) -> None:
        with atomic_write(self.output_files[split]) as stream, Progress(split, sentence_count, "sentences") as progress:
            for block in annotate_sentences(self._read_split(split), self.models, self.process_count):
                stream.write(block.encode())
                progress.advance()


def _check_tags(path: Path) -> None:
    """Raise `UserError` if the treebank file `path` has invalid trees, or most of its words have no UPOS tag."""
    word_count, untagged_lines = 0, []
    for sentence in read_sentences(path, "required"):
        word_count += len(sentence.words)
        rows = zip(sentence.word_lines, sentence.get_column("upos"), strict=True)
        untagged_lines += [sentence.line_number + index for index, tag in rows if tag in ("_", "")]
    if 2 * len(untagged_lines) > word_count:
        cause = f"the UPOS column is `_` for {len(untagged_lines):,} of {word_count:,} words, expected tags to train on"
        raise UserError(f"{path}:{untagged_lines[0]}: {cause}; fill it, for example from XPOS, or use another treebank")
