"""The training record of a model directory: truncated hashes of its training sentences, and no text.

The file holds a header, then one `HashSet` for the model's own corpus and one for each model that it was
fine-tuned from. Translation never reads it.
"""

import logging
import shutil
import struct
import zlib
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from keras_nmt.data.corpus_filter import hash_sentences
from keras_nmt.data.downloads import requires_download
from keras_nmt.data.hash_set import HashSet
from keras_nmt.data.storage import TextPair
from keras_nmt.errors import UserError
from keras_nmt.evaluation.provenance import find_training_corpus
from keras_nmt.files import write_atomically
from keras_nmt.models.input_paths import InputPaths
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.languages import LANGUAGES

logger = logging.getLogger(__name__)

RECORD_FILENAME = "training-hashes.bin"
_MAGIC = b"keras-nmt hashes 1\n"
_HEADER = struct.Struct(f"<{len(_MAGIC)}s?I")  # magic, is_complete, CRC-32 of the rest


class TrainingRecord(NamedTuple):
    hash_sets: list[HashSet]
    is_complete: bool  # false if the training data of the model, or of an ancestor, is unknown


_EMPTY_RECORD = TrainingRecord([], is_complete=True)
_UNKNOWN_RECORD = TrainingRecord([], is_complete=False)


def write_training_record(
    model_directory: Path, pairs: Iterable[TextPair], parent_record: TrainingRecord = _EMPTY_RECORD
) -> None:
    """Record the normalized (zh, en) `pairs`, which are iterated once, together with `parent_record`."""
    payload = b"".join(hash_set.to_bytes() for hash_set in [_hash_pairs(pairs), *parent_record.hash_sets])
    with write_atomically(model_directory / RECORD_FILENAME) as temporary_path:
        temporary_path.write_bytes(_HEADER.pack(_MAGIC, parent_record.is_complete, zlib.crc32(payload)) + payload)


def copy_training_record(source_directory: Path, output_directory: Path) -> None:
    if (source_directory / RECORD_FILENAME).is_file():
        shutil.copyfile(source_directory / RECORD_FILENAME, output_directory / RECORD_FILENAME)


def load_training_record(model: ModelDirectory, descendants: tuple[Path, ...] = ()) -> TrainingRecord:
    """Return the stored record or, if it is missing or corrupt, one built from the corpus files that still exist."""
    path = model.path / RECORD_FILENAME
    if path.is_file():
        try:
            return _parse_record(path.read_bytes())
        except ValueError, struct.error:
            logger.warning(f"{path} is corrupt or from a newer keras-nmt, and is ignored.")
    data_config = model.config.data
    corpus = (
        None
        if any(map(requires_download, [*data_config.train, *data_config.dev, *data_config.test]))
        else find_training_corpus(model)
    )
    parent_record = load_parent_record(model, descendants)
    if corpus is None:
        return parent_record._replace(is_complete=False)
    return parent_record._replace(hash_sets=[_hash_pairs(corpus.train.iterate_texts()), *parent_record.hash_sets])


def load_parent_record(model: ModelDirectory, descendants: tuple[Path, ...] = ()) -> TrainingRecord:
    """Return the record of the `config.init` model. `descendants` are the visited directories, for cycle detection."""
    if not model.config.init:
        return _EMPTY_RECORD
    visited_paths = (*descendants, model.path.resolve())
    for paths in InputPaths.load(model).iterate_candidates(model.path):
        with suppress(UserError, OSError):
            parent = ModelDirectory.open(str(paths.get("init", model.config.init)))
            if parent.path.resolve() not in visited_paths and _extends_vocabulary(model, parent):
                return load_training_record(parent, visited_paths)
    return _UNKNOWN_RECORD


def _extends_vocabulary(model: ModelDirectory, parent: ModelDirectory) -> bool:
    """Fine-tuning keeps every token id, so a mismatch means that another model has replaced the parent."""
    return all(
        parent.dictionaries[language].vocabulary.items() <= model.dictionaries[language].vocabulary.items()
        for language in LANGUAGES
    )


def _hash_pairs(pairs: Iterable[TextPair]) -> HashSet:
    return HashSet.from_hashes(hash_sentences(sentence for pair in pairs for sentence in pair[:2]))


def _parse_record(content: bytes) -> TrainingRecord:
    magic, is_complete, checksum = _HEADER.unpack_from(content)
    payload = content[_HEADER.size :]
    if magic != _MAGIC or checksum != zlib.crc32(payload):
        raise ValueError("wrong magic number or checksum")
    stream, hash_sets = BytesIO(payload), []
    while stream.tell() < len(payload):
        hash_sets.append(HashSet.from_stream(stream))
    return TrainingRecord(hash_sets, is_complete)
