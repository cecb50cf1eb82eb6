"""A conditional random field (CRF) tagger for UPOS, which replaces the thesis's MarMoT."""

import re
import struct
import tempfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import pycrfsuite

from lmcore.data.reader import Sentence
from lmcore.errors import CommandError, UserError
from lmcore.runtime.files import atomic_write

CRF_PARAMETERS = {"c1": 0.05, "c2": 0.01, "max_iterations": 100}
_MODEL_HEADER = struct.Struct("<4sI20x5I")  # the magic number, the file size, and the offset of each section
_SECTION_HEADER = struct.Struct("<4sI")  # the section's name and size
_SECTION_NAMES = (b"FEAT", b"CQDB", b"CQDB", b"LFRF", b"AFRF")


def _compute_shape(word: str) -> str:
    """Return the character classes of `word`, with runs shortened to two: `Xxx99` for `Paris2024`."""
    classes = "".join("X" if c.isupper() else "x" if c.isalpha() else "9" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1\1", classes)


@lru_cache(maxsize=2**16)
def _extract_word_features(word: str) -> tuple[list[str], str, str, str]:
    """Return the features of `word`, then the lower-cased form, suffix and shape that its neighbours' features use."""
    lower, shape = word.lower(), _compute_shape(word)
    affixes = [f"p{n}={lower[:n]}" for n in range(1, 5)] + [f"s{n}={lower[-n:]}" for n in range(1, 6)]
    return ["bias", f"w={word}", f"l={lower}", f"h={shape}", *affixes], lower, lower[-3:], shape


def extract_features(words: Sequence[str]) -> list[list[str]]:
    """Return the CRF features of each of `words`, from a window of two words on each side."""
    padding: tuple[list[str], str, str, str] = ([], "", "", "")
    padded = [padding, padding, *map(_extract_word_features, words), padding, padding]
    rows = []
    for index in range(len(words)):
        far_left, left, word, right, far_right = padded[index : index + 5]
        neighbours = [f"l-2={far_left[1]}", f"l-1={left[1]}", f"l+1={right[1]}", f"l+2={far_right[1]}"]
        neighbours += [f"s-1={left[2]}", f"s+1={right[2]}", f"h-1={left[3]} {word[3]}", f"h+1={word[3]} {right[3]}"]
        rows.append([*word[0], *neighbours, f"b-1={left[1]} {word[1]}", f"b+1={word[1]} {right[1]}"])
    return rows


def is_complete_model(model: bytes) -> bool:
    """Return whether `model` has every section. CRFsuite ignores write errors, and crashes on a truncated model."""
    try:
        magic, size, *offsets = _MODEL_HEADER.unpack_from(model)
        names, sizes = zip(*(_SECTION_HEADER.unpack_from(model, offset) for offset in offsets), strict=True)
    except struct.error:
        return False
    return bool(magic == b"lCRF" and names == _SECTION_NAMES and size == len(model) == offsets[-1] + sizes[-1])


def train_tagger(sentences: Sequence[Sentence], path: Path) -> None:
    """Train a tagger on the UPOS column of `sentences`, and write its model to `path`."""
    trainer = pycrfsuite.Trainer(params=CRF_PARAMETERS, verbose=False)
    for sentence in sentences:
        trainer.append(extract_features(sentence.words), sentence.get_column("upos"))
    with tempfile.TemporaryDirectory() as temporary_directory, atomic_write(path) as stream:
        model_file = Path(temporary_directory, "tagger")
        trainer.train(str(model_file))
        if not is_complete_model(model := model_file.read_bytes()):
            cause = f"the model was truncated in {model_file.parent.parent}"
            raise CommandError(f"{path}: {cause}; free space there, set TMPDIR, or raise `ulimit -f`, and run again")
        stream.write(model)


class Tagger:
    """Maps a sentence's words to UPOS tags, with the model that `train_tagger` wrote to `path`."""

    def __init__(self, path: Path) -> None:
        self._model = path.read_bytes()  # CRFsuite reads from this buffer for as long as the tagger is open
        if not is_complete_model(self._model):
            raise UserError(f"{path}: damaged: not a complete CRFsuite model; run preprocess again")
        self._crf = pycrfsuite.Tagger()
        self._crf.open_inmemory(self._model)

    def __call__(self, words: Sequence[str]) -> list[str]:
        """Return the UPOS tag of each of `words`."""
        return list(self._crf.tag(extract_features(words)))
