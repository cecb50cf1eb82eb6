"""Truecase, tag and parse a stream of sentences in a process pool."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import batched, count
from pathlib import Path

from lmcore.data.moses import Truecaser
from lmcore.data.reader import Sentence
from lmcore.data.writer import build_sentence_comments, format_conllu_block
from preprocess.bist_parser import BISTParser
from preprocess.tagger import Tagger

CHUNK_SIZE = 2000  # in sentences; fixed, so that batches, and therefore trees, do not depend on the process count


@dataclass(frozen=True)
class AnnotationModels:
    """The paths of the truecaser, the tagger and the parser's run directory, and the option of `Truecaser`."""

    truecaser: Path
    tagger: Path
    parser: Path
    skips_opening_marks: bool = True


@cache
def _load_models(models: AnnotationModels) -> tuple[Truecaser, Tagger, BISTParser]:
    truecaser = Truecaser(models.truecaser, models.skips_opening_marks)
    return truecaser, Tagger(models.tagger), BISTParser.load(models.parser)


def _annotate_chunk(models: AnnotationModels, first_id: int, chunk: Iterable[list[str]]) -> list[str]:
    """Return the CoNLL-U block of each sentence in `chunk`, with sentence ids counted from `first_id`."""
    truecaser, tagger, parser = _load_models(models)
    sentences = [truecaser(words) for words in chunk]
    tags = [tagger(words) for words in sentences]
    trees = parser.parse_sentences(sentences, tags)
    return [
        format_conllu_block(
            Sentence(words), {"upos": upos, "head": heads, "deprel": labels}, build_sentence_comments(number, words)
        )
        for number, (words, upos, (heads, labels)) in enumerate(zip(sentences, tags, trees, strict=True), first_id)
    ]


def _initialise_worker() -> None:
    """Ignore SIGINT, which the parent handles, and exit with the parent: an orphaned worker would block forever."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def annotate_sentences(sentences: Iterable[list[str]], models: AnnotationModels, process_count: int) -> Iterator[str]:
    """Yield each sentence's CoNLL-U block, in order. About 2 * `process_count` chunks are in memory at a time."""
    first_ids, chunks = count(1, CHUNK_SIZE), batched(sentences, CHUNK_SIZE, strict=False)
    with ProcessPoolExecutor(process_count, multiprocessing.get_context("spawn"), _initialise_worker) as pool:
        for blocks in pool.map(partial(_annotate_chunk, models), first_ids, chunks, buffersize=2 * process_count):
            yield from blocks
