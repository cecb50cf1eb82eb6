"""The run directory: a model's settings, vocabulary, weights and checkpoint. docs/files.md specifies the format."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmcore.data.vocabulary import Vocabulary
from lmcore.errors import UserError
from lmcore.runtime.cpu import read_processor_name
from lmcore.runtime.files import atomic_write, compute_sha256, read_json, write_json
from lmcore.runtime.ownership import require_replaceable
from lmcore.settings import Settings, format_option_name
from lmcore.version import VERSION, read_git_commit

FORMAT_VERSION = 1
DESCRIPTION_FILE, VOCABULARY_FILE, TRUECASER_FILE = "run.json", "vocabulary.json", "truecase.model"
BEST_WEIGHTS_FILE, CHECKPOINT_FILE = "best.npz", "checkpoint.npz"
METRICS_FILE, PROGRESS_FILE = "metrics.jsonl", "progress.json"
_METADATA_ENTRY = "notes.json"  # the only entry of an archive that is not an array
_DESCRIPTION_TYPES = {"format": int, "model": str, "settings": dict, "data": dict}
_OPTIONAL_ENTRIES: dict[str, Any] = {"checksums": {}, "continuations": []}
_STOPPING_SETTINGS = {"epochs", "patience"}  # may change when a run is resumed

type Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class RunSpecification:
    """The model, settings and data that define a run.

    Attributes:
        model: The model's name, such as "tlm".
        settings: The hyperparameters.
        data: For "train" and "dev", the result of `describe_file` and any counts to record.
        files: Contents, by file name, to store in the run directory, such as the vocabulary.
    """

    model: str
    settings: Settings
    data: dict[str, dict[str, Any]]
    files: Mapping[str, bytes] = field(default_factory=dict)


def describe_file(path: Path) -> dict[str, Any]:
    """Return the name and SHA-256 checksum of a data file, as run.json records them."""
    return {"name": path.name, "sha256": compute_sha256(path)}


def collect_vocabulary_files(vocabulary: Vocabulary) -> dict[str, bytes]:
    """Return the serialised `vocabulary` under its file name."""
    return {VOCABULARY_FILE: json.dumps(vocabulary.words, indent=0).encode()}


def _describe_provenance() -> dict[str, Any]:
    return {"code": {"version": VERSION, "commit": read_git_commit()}, "processor": read_processor_name()}


class RunDirectory:
    """Reads and writes the files of one run. A missing, corrupt or mismatched file raises `UserError`."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    def exists(self) -> bool:
        """Return whether the directory has a run.json."""
        return (self.path / DESCRIPTION_FILE).exists()

    def read_description(self, model: str | None = None) -> dict[str, Any]:
        """Read run.json, checking its format version and, if `model` is given, that it describes a run of it."""
        path = self.path / DESCRIPTION_FILE
        if not path.exists():
            raise UserError(f"{self.path}: not a run directory: {DESCRIPTION_FILE} is missing")
        description = content if isinstance(content := read_json(path), dict) else {}
        if isinstance(version := description.get("format"), int) and version > FORMAT_VERSION:
            raise UserError(f"{path}: format {version} is newer than the supported format {FORMAT_VERSION}; upgrade")
        if not all(isinstance(description.get(key), value_type) for key, value_type in _DESCRIPTION_TYPES.items()):
            raise UserError(f"{path}: corrupt: expected an object with valid {', '.join(_DESCRIPTION_TYPES)}")
        if not all(isinstance(description.get(key, empty), type(empty)) for key, empty in _OPTIONAL_ENTRIES.items()):
            raise UserError(f"{path}: corrupt: expected an object with valid {', '.join(_OPTIONAL_ENTRIES)}")
        if model and description["model"] != model:
            raise UserError(f"{path}: the model is {description['model']}, expected {model}")
        return description

    def read_settings[T: Settings](self, model: str, settings_type: type[T]) -> T:
        """Read the settings of a run of `model`. Fields missing from run.json take `unrecorded_start` or defaults."""
        recorded = self.read_description(model)["settings"]
        try:
            return settings_type(**settings_type.unrecorded_start | recorded)
        except (TypeError, UserError) as error:
            raise UserError(f"{self.path / DESCRIPTION_FILE}: corrupt, or from a newer version: {error}") from None

    def read_vocabulary(self) -> Vocabulary:
        """Read vocabulary.json, after verifying it and the run's other input files."""
        self._verify_checksums()
        words = read_json(self.path / VOCABULARY_FILE)
        if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
            raise UserError(f"{self.path / VOCABULARY_FILE}: corrupt: expected a list of strings")
        return Vocabulary(words)

    def create_or_verify(self, specification: RunSpecification) -> None:
        """Write the files of a new run, or verify that the existing run can be resumed under `specification`."""
        run_files = DESCRIPTION_FILE, BEST_WEIGHTS_FILE, METRICS_FILE, CHECKPOINT_FILE
        if any((self.path / name).exists() for name in run_files):
            self._verify_resumable(specification)
            return
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in specification.files.items()}
        for name in (*checksums, PROGRESS_FILE, TRUECASER_FILE):  # the run would use any truecaser that is there
            require_replaceable(self.path / name, "--outdir", [checksums.get(name)])
        for name, content in specification.files.items():
            with atomic_write(self.path / name) as stream:
                stream.write(content)
        description = {
            "format": FORMAT_VERSION,
            "model": specification.model,
            "settings": asdict(specification.settings),
            "data": specification.data,
            "checksums": checksums,
        }
        write_json(self.path / DESCRIPTION_FILE, description | _describe_provenance())

    def _verify_checksums(self) -> None:
        for name, expected in self.read_description().get("checksums", {}).items():
            if (found := compute_sha256(self.path / name)) != expected:
                cause = f"its SHA-256 is {found:.12}, but {DESCRIPTION_FILE} records {expected!s:.12}"
                raise UserError(f"{self.path / name}: corrupt or edited: {cause}")

    def _read_identity(self) -> dict[str, Any]:
        """Return the settings and checksums that never change. Each archive's comment repeats them."""
        description = self.read_description() if self.exists() else {"settings": {}}
        identity = description["settings"] | description.get("checksums", {})
        return {name: value for name, value in identity.items() if name not in _STOPPING_SETTINGS}

    def _verify_resumable(self, specification: RunSpecification) -> None:
        description, settings = self.read_description(specification.model), specification.settings
        recorded = asdict(self.read_settings(specification.model, type(settings)))
        exempt_names = settings.unrecorded_start.keys() - description["settings"].keys() | {"patience"}
        has_more_epochs = settings.epochs > recorded["epochs"]
        if has_more_epochs and not settings.has_schedule:
            exempt_names.add("epochs")
        mismatches = [
            f"{format_option_name(name)} is {requested}, but {DESCRIPTION_FILE} records {recorded[name]}"
            for name, requested in asdict(settings).items()
            if requested != recorded[name] and name not in exempt_names
        ]
        if has_more_epochs and settings.has_schedule:
            mismatches.append("the schedule depends on --epochs")
        mismatches += [
            f"--{split} has SHA-256 {file['sha256']:.12}, but {DESCRIPTION_FILE} records {checksum!s:.12}"
            for split, file in specification.data.items()
            if (checksum := description["data"].get(split, {}).get("sha256")) != file["sha256"]
        ]
        column, recorded_column = (
            data.get("train", {}).get("column") for data in (specification.data, description["data"])
        )
        if column != recorded_column:
            mismatches.append(f"--column is {column}, but {DESCRIPTION_FILE} records {recorded_column}")
        if mismatches:
            advice = "restore the recorded values or use a new --outdir"
            raise UserError(f"{self.path}: cannot resume: {'; '.join(mismatches)}; {advice}")
        self._verify_checksums()
        if (self.path / BEST_WEIGHTS_FILE).exists() and not (self.path / CHECKPOINT_FILE).exists():
            raise UserError(f"{self.path}: cannot resume: {CHECKPOINT_FILE} is missing; use a new --outdir")

    def record_continuation(self, specification: RunSpecification, will_train: bool) -> None:
        """Update run.json for a resumed run. Call this only after the checkpoint has loaded successfully.

        Args:
            specification: Supplies the new --epochs and --patience.
            will_train: Whether training continues. If so, another code version or processor is recorded.
        """
        original, provenance = self.read_description(), _describe_provenance()
        stopping_settings = {name: getattr(specification.settings, name) for name in _STOPPING_SETTINGS}
        description = original | {"settings": original["settings"] | stopping_settings}
        continuations = original.get("continuations", [])
        if will_train and not provenance.items() <= [original, *continuations][-1].items():
            description["continuations"] = [*continuations, provenance]
        if description != original:
            write_json(self.path / DESCRIPTION_FILE, description)

    def save_arrays(self, name: str, arrays: Arrays, metadata: Any = None) -> None:
        """Write `arrays` and the JSON value `metadata` to the archive `name`, which `numpy.load` can read.

        The archive has no timestamps, so equal contents give identical bytes.
        """
        with atomic_write(self.path / name) as stream, zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_METADATA_ENTRY), json.dumps(metadata))
            archive.comment = json.dumps(self._read_identity()).encode()
            for key, array in arrays.items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)

    def load_arrays(self, name: str, targets: Arrays) -> Any:
        """Fill `targets` in place from the archive `name`, and return its metadata. Zip checksums detect corruption."""
        path = self.path / name
        if not path.exists():
            raise UserError(f"{self.path}: {name} is missing; has training finished an epoch?")
        identity = self._read_identity()
        try:
            with zipfile.ZipFile(path) as archive:
                for key, saved_value in json.loads(archive.comment or "{}").items():
                    if identity.get(key, saved_value) != saved_value:
                        raise ValueError(f"it has {key} {saved_value}, but {DESCRIPTION_FILE} has {identity[key]}")
                for key, target in targets.items():
                    with archive.open(f"{key}.npy") as entry:
                        saved = np.lib.format.read_array(entry, allow_pickle=False)
                    if saved.shape != target.shape:
                        raise ValueError(f"{key} has shape {saved.shape}; settings and vocabulary need {target.shape}")
                    target[...] = saved
                return json.loads(archive.read(_METADATA_ENTRY))
        except MemoryError:
            raise
        except Exception as error:  # a corrupt archive can raise almost any exception type
            raise UserError(f"{path}: corrupt: {error}") from None
