"""Loading corpus files as cleaned training, dev and test pairs, cached by content and settings."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from keras_nmt.cache import get_or_create_entry
from keras_nmt.config import DataConfig
from keras_nmt.data.corpus_filter import CorpusFilter
from keras_nmt.data.downloads import resolve_corpus
from keras_nmt.data.readers import Pair, read_corpora
from keras_nmt.data.readers.records import INVALID_CHARACTER, record_warnings, restore_warning
from keras_nmt.data.storage import PairFile
from keras_nmt.errors import UserError
from keras_nmt.files import compute_file_hash

logger = logging.getLogger(__name__)

STARTER_CORPUS = Path(__file__).with_name("starter.tsv")
CLEANING_SETTINGS = {"encoding", "columns", "reader_version", "max_length", "max_ratio", "held_out"}
_HELD_OUT_FRACTION = 0.04


class DroppedPair(NamedTuple):
    rule: str
    pair: Pair  # as it was read


@dataclass(frozen=True)
class DroppedPairs:
    """The pairs that cleaning dropped, read lazily from `path`."""

    path: Path  # JSON Lines, since dropped text may hold anything
    counts: dict[str, int]  # by cleaning rule

    def __len__(self) -> int:
        return sum(self.counts.values())

    def __iter__(self) -> Iterator[DroppedPair]:
        with self.path.open("rb") as lines:
            yield from (DroppedPair(rule, Pair(*pair)) for rule, pair in map(json.loads, lines))


@dataclass(frozen=True)
class Corpus:
    """A cleaned corpus, split into training, dev and test pairs.

    Attributes:
        train: The normalized training pairs.
        dev: The validation pairs. Those from dev files are not normalized, so that scores match other tools'.
        test: The test pairs, likewise.
        read_count: The number of pairs in the training files.
        dropped: The pairs that cleaning removed.
        fingerprint: The SHA-256 hex digest of `train`.
        chinese_character_count: The total length of the Chinese side of `train`.
        files: The training files.
    """

    train: PairFile
    dev: list[Pair]
    test: list[Pair]
    read_count: int
    dropped: DroppedPairs
    fingerprint: str
    chinese_character_count: int
    files: list[Path]

    def get_counts(self) -> dict:
        """Return the number of pairs read, kept, dropped by each rule, and in each split."""
        return {
            "read": self.read_count,
            "kept": self.read_count - len(self.dropped),
            "dropped": dict(self.dropped.counts),
            "train": len(self.train),
            "dev": len(self.dev),
            "test": len(self.test),
        }


def resolve_corpus_files(names: list[str]) -> list[Path]:
    """Resolve file paths and corpus names to files, downloading named corpora if necessary.

    Raises:
        UserError: If a name cannot be resolved, or `names` is one unquoted path that contains spaces.
    """
    joined_name = " ".join(names)  # may exceed the file name limit, at which Path.is_file raises
    if len(names) > 1 and os.path.isfile(joined_name) and not Path(names[0]).is_file():  # noqa: PTH113
        raise UserError(f'A path with a space needs quotes: "{joined_name}".')
    return [resolve_corpus(name) for name in names]


def _resolve_training_files(config: DataConfig) -> list[Path]:
    return resolve_corpus_files(config.train) or [STARTER_CORPUS]


def is_scorable(*texts: str) -> bool:
    """Whether every text is non-blank and free of invalid characters."""
    return all(text.strip() and INVALID_CHARACTER not in text for text in texts)


def report_unscorable(name: str, read_count: int, kept_count: int) -> None:
    """Log a warning if pairs of the dataset `name` were skipped."""
    if kept_count < read_count:
        skipped_count = read_count - kept_count
        logger.warning(f"{name}: left out {skipped_count:,} of {read_count:,} pairs with a blank or invalid side.")


def read_held_out(
    names: list[str], encoding: str | None = None, columns: str | None = None, reader_version: int = 2
) -> list[Pair]:
    """Read evaluation pairs without normalizing them. Only pairs that fail `is_scorable` are skipped.

    Args:
        names: File paths or corpus names. If empty, so is the result.
        encoding: See `read_corpora`.
        columns: See `read_corpora`.
        reader_version: See `read_corpora`.

    Raises:
        UserError: If the files are unreadable or contain no scorable pair.
    """
    if not names:
        return []
    all_pairs = list(read_corpora(resolve_corpus_files(names), encoding, columns, reader_version))
    pairs = [pair for pair in all_pairs if is_scorable(pair.zh, pair.en)]
    if not pairs:
        raise UserError(f"{' and '.join(names)} holds no sentence pairs.")
    report_unscorable(" and ".join(names), len(all_pairs), len(pairs))
    return pairs


def load_corpus(config: DataConfig) -> Corpus:
    """Read, clean and split the corpus of `config`. The result is cached on disk.

    If `config.dev` is empty, dev pairs are held out of the training files, and so are test pairs if `config.test` is
    empty too. A cache hit logs the warnings of the original read again.

    Raises:
        UserError: If a file is missing or unreadable.
    """
    dev, test = (
        read_held_out(names, config.encoding, config.columns, config.reader_version)
        for names in (config.dev, config.test)
    )
    files = _resolve_training_files(config)
    cache_inputs = [
        [(str(path), compute_file_hash(path)) for path in files],  # the name selects the reader and is stored
        config.model_dump(include=CLEANING_SETTINGS),
        [[pair[:2] for pair in pairs] for pairs in (dev, test)],
    ]

    def write_entry(directory: Path) -> None:
        metadata = _write_cleaned_corpus(files, config, dev, test, directory) | {
            "warnings": [warning.parts for warning in warnings]
        }
        (directory / "metadata.json").write_text(json.dumps(metadata), encoding="ascii")

    with record_warnings() as warnings:
        directory = get_or_create_entry("cleaned", cache_inputs, ["config", "files", "text", "data"], write_entry)
    metadata = json.loads((directory / "metadata.json").read_bytes())
    for cached_parts in metadata["warnings"][len(warnings) :]:
        logger.warning(restore_warning(cached_parts))
    return Corpus(
        PairFile(directory / "pairs.tsv", np.fromfile(directory / "train.offsets", np.int64)),
        dev or [Pair(*pair) for pair in metadata["dev"]],
        test or [Pair(*pair) for pair in metadata["test"]],
        metadata["read"],
        DroppedPairs(directory / "dropped.jsonl", metadata["dropped"]),
        metadata["fingerprint"],
        metadata["chinese_characters"],
        files,
    )


def _write_cleaned_corpus(
    files: list[Path], config: DataConfig, dev: list[Pair], test: list[Pair], directory: Path
) -> dict[str, Any]:
    """Write the kept and the dropped pairs into `directory`, and return their metadata."""
    with TemporaryDirectory(dir=directory) as scratch_directory:
        corpus_filter = CorpusFilter(
            read_corpora(files, config.encoding, config.columns, config.reader_version),
            config,
            directory / "pairs.tsv",
            Path(scratch_directory),
        )
        held_out_count = min(config.held_out, int(_HELD_OUT_FRACTION * len(corpus_filter.get_indices("train"))))
        corpus_filter.drop_overlap(dev + test)
        if not dev and not test:
            corpus_filter.hold_out("test", held_out_count)
        if not dev:
            corpus_filter.hold_out("dev", held_out_count)

        held_out: dict[str, list[Pair]] = {"dev": [], "test": []}
        with (directory / "dropped.jsonl").open("w", encoding="ascii") as dropped_file:
            for status, pair in corpus_filter.iterate_excluded():
                if status in held_out:
                    held_out[status].append(pair)
                else:
                    print(json.dumps([status, pair]), file=dropped_file)

    train = corpus_filter.pairs.select(corpus_filter.get_indices("train"))
    # np.save would lose the errno of a failed write.
    (directory / "train.offsets").write_bytes(train.offsets.astype(np.int64).tobytes())
    return {
        "read": len(corpus_filter.pairs),
        "dropped": corpus_filter.count_dropped_pairs(),
        **held_out,
        **_compute_statistics(train),
    }


def _compute_statistics(train: PairFile) -> dict[str, Any]:
    digest, character_count, separator = hashlib.sha256(), 0, ""
    for zh, en in train.iterate_texts():
        digest.update(f"{separator}{zh}\t{en}".encode())
        character_count, separator = character_count + len(zh), "\n"
    return {"fingerprint": digest.hexdigest(), "chinese_characters": character_count}


def format_corpus_summary(corpus: Corpus) -> str:
    """Format `corpus.counts()` as two lines of text."""
    counts = corpus.get_counts()
    rule_labels = {rule: rule.replace("_", " ") for rule in counts["dropped"]} | {"held_out": "overlapping dev or test"}
    dropped_summary = ", ".join(f"{count:,} {rule_labels[rule]}" for rule, count in counts["dropped"].items() if count)
    return (
        f"Read {counts['read']:,} pairs and kept {counts['kept']:,}. Dropped: {dropped_summary or 'none'}.\n"
        f"Train {counts['train']:,}, dev {counts['dev']:,}, test {counts['test']:,}."
    )
