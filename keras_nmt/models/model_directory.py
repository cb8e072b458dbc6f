"""A model directory: all that translation needs, readable without TensorFlow.

config.yaml         the run's configuration, with directory names redacted, and the format version
model.json          the dictionaries' hashes, the length limits and the corpus fingerprint
training-hashes.bin truncated hashes of the training sentences, for evaluation
dicts/              BPE codes and pickled token dictionaries
best.weights.h5     the weights with the best dev BLEU, which translation uses
last.weights.h5     the latest weights
checkpoints/        the weights at recent and best validations, for averaging and ensembles
state.npz           the variables for resuming the run; state.previous.npz is its predecessor
state/              the inputs for resuming the run: full paths and augmentation data. Private, as is logs/
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import yaml

from keras_nmt.compat.keras_internals import write_hdf5
from keras_nmt.config import FORMAT_VERSION, build_config, migrate_settings, read_settings
from keras_nmt.config.paths import redact_settings
from keras_nmt.console import format_cli_command
from keras_nmt.errors import Parameter, UserError
from keras_nmt.files import create_directory_atomically, write_atomically
from keras_nmt.models.model_spec import ModelSpec
from keras_nmt.text.dictionaries import Dictionaries

if TYPE_CHECKING:
    from keras_nmt.models.base import Seq2SeqModel

STATE_FILE = "state.npz"
STATE_DIRECTORY = "state"
_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# A wheel has the pretrained model inside the package; a clone has it next to the package.
PRETRAINED_DIRECTORY = (
    _PACKAGE_DIRECTORY / "pretrained"
    if (_PACKAGE_DIRECTORY / "pretrained").is_dir()
    else _PACKAGE_DIRECTORY.parent / "checkpoints/pretrained"
)


@dataclass(frozen=True)
class _Directory:
    """As the last base class of a dataclass, it makes `path` the first field."""

    path: Path


@dataclass(frozen=True)
class ModelDirectory(ModelSpec, _Directory):
    """A `ModelSpec` that is stored in a directory, with its weights.

    Args:
        path: The directory, which need not exist before `create`.
        config, dictionaries, longest: See `ModelSpec`.
        corpus_fingerprint: The hash of the training corpus, or `""` for an imported model.
        checkpoint: A weights file to use instead of the best weights.
    """

    corpus_fingerprint: str
    checkpoint: Path | None = None

    @classmethod
    def open(cls, path: str | Path | None = None) -> Self:
        """Read all but the weights.

        Args:
            path: A model directory, or a `.weights.h5` file in it or in its `checkpoints/`. Defaults to the
                pretrained model.

        Raises:
            UserError: If `path` is not a model directory, has a newer format, or has another run's dictionaries.
        """
        directory, checkpoint = _split_model_path(PRETRAINED_DIRECTORY if path is None else Path(path).expanduser())
        _require_model_directory(directory)
        settings = migrate_settings(read_settings(directory / "config.yaml"), same_run=True)
        if settings.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise UserError(f"{directory} was written by a newer keras-nmt. Upgrade to use it.")
        metadata = read_settings(directory / "model.json")  # JSON is a subset of YAML
        dictionaries = Dictionaries.load(directory / "dicts", metadata["dictionary_sha256"])
        config = build_config(settings)
        return cls(directory, config, dictionaries, metadata["longest"], metadata["corpus_sha256"], checkpoint)

    def create(self) -> None:
        """Write all but the weights. The directory is created atomically, and never replaces an existing one."""
        metadata = {
            "dictionary_sha256": self.dictionaries.compute_hashes(),
            "longest": self.max_source_lengths,
            "corpus_sha256": self.corpus_fingerprint,
        }
        with create_directory_atomically(self.path) as temporary_directory:
            self.dictionaries.save(temporary_directory / "dicts")
            (temporary_directory / "model.json").write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")
            self.write_config(temporary_directory)

    def write_config(self, directory: Path) -> None:
        """Write `config.yaml` into `directory`, with the directory names of input files redacted."""
        with write_atomically(directory / "config.yaml") as temporary_path:
            settings = redact_settings(self.config.model_dump()) | {"format_version": FORMAT_VERSION}
            temporary_path.write_bytes(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode())

    def get_weights_path(self, name: str = "best") -> Path:
        """Return the path of the `"best"` or `"last"` weights, which need not exist."""
        return self.path / f"{name}.weights.h5"

    def find_trained_weights(self) -> Path:
        """Return the path of `checkpoint`, or else of the best weights, or before the first validation the last.

        Raises:
            FileNotFoundError: If a run has pruned `checkpoint` since the directory was opened.
            UserError: If the directory has no weights.
        """
        if self.checkpoint:
            return self.checkpoint.resolve(strict=True)
        for path in (self.get_weights_path("best"), self.get_weights_path("last")):
            if path.is_file():
                return path
        resume_command = format_cli_command("train", "--resume", "--out", self.path)
        raise UserError(f"{self.path} has no weights yet. Resume training with: {resume_command}")

    def compute_content_hash(self) -> str:
        """Return a SHA-256 hex digest of the weights, the architecture and the dictionaries."""
        with self.find_trained_weights().open("rb") as weights_file:
            digest = hashlib.file_digest(weights_file, "sha256")
        digest.update(json.dumps(self.get_architecture_key()).encode())
        return digest.hexdigest()

    def load_network(self, dtype: str = "float32") -> Seq2SeqModel:
        """Return the trained network, with the Keras dtype policy `dtype`.

        Raises:
            UserError: If the weights are missing or corrupt, or do not match the configuration.
        """
        network, weights_path = self.build_network(dtype), self.find_trained_weights()
        try:
            network.load_weights(weights_path)
        except OSError, ValueError, KeyError:
            raise UserError(f"{weights_path} is damaged, or does not match the model's config.yaml.") from None
        return network

    def save_weights(self, network: Any, name: str) -> None:
        """Atomically write the weights of `network` as the `"best"` or `"last"` weights."""
        with write_atomically(self.get_weights_path(name)) as temporary_path:
            write_hdf5(network.save_weights, temporary_path)


def open_ensemble(paths: Sequence[str | Path | None]) -> list[ModelDirectory]:
    """Open the members of an ensemble. The first determines the directions and the text preprocessing.

    Raises:
        UserError: If a member differs from the first in its vocabulary or `copy_words`, or lacks one of its directions.
    """
    first, *other_members = (ModelDirectory.open(path) for path in paths or [None])
    for member in other_members:
        if member.dictionaries.compute_hashes() != first.dictionaries.compute_hashes():
            raise UserError(
                t"{first.path} and {member.path} have different vocabularies, so their predictions cannot be "
                t"averaged. Train the second with {Parameter('dicts', str(first.path / 'dicts'))}"
            )
        if not set(first.config.targets) <= set(member.config.targets):
            directions = f"{first.path} translates {first.config.direction} and {member.path} {member.config.direction}"
            raise UserError(f"{directions}. Each model of an ensemble must have the directions of the first.")
        if member.config.model.copy_words != first.config.model.copy_words:
            raise UserError(f"Only one of {first.path} and {member.path} has copy_words, so their outputs differ.")
    return [first, *other_members]


def _split_model_path(path: Path) -> tuple[Path, Path | None]:
    """Return the model directory, and `path` itself if it is a weights file."""
    if not (path.name.endswith(".weights.h5") and path.is_file()):
        return path, None
    parent = path.absolute().parent
    return parent if (parent / "model.json").is_file() else parent.parent, path


def _require_model_directory(path: Path) -> None:
    if _is_export(path):
        raise UserError(
            t"{path} is an export for other applications, without the settings that translation needs. "
            t"Set {Parameter('model')} to the directory that it was exported from, or omit it for the shipped model."
        )
    if not (path / "model.json").is_file() or not (path / "config.yaml").is_file():
        raise UserError(f"{path} is not a model directory. Use a directory that training or `keras-nmt import` wrote.")


def _is_export(path: Path) -> bool:
    if path.is_dir():
        return any(path.glob("saved_model.pb")) or any(path.glob("??-??/model.bin"))
    return path.suffix in (".h5", ".keras") and not path.name.endswith(".weights.h5")
