"""Classifying the pairs of a corpus as dropped, held out or kept for training.

The text is streamed to disk. Memory holds one status byte and three 64-bit hashes per pair.
"""

import hashlib
import random
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from keras_nmt.config import DataConfig
from keras_nmt.data.cleaning import RULES, clean_pair, normalize_pair
from keras_nmt.data.parallel import WorkerPool
from keras_nmt.data.readers import Pair
from keras_nmt.data.storage import PairFile, Spool, TextPair

PAIR_STATUSES = ("train", "dev", "test", *RULES)
_SPLIT_SEED = 0  # not the run's seed: runs that differ in seed must be scored on the same sentences
_NON_WORD_CHARACTERS = re.compile(r"\W+")

_Record = tuple[str, str, str, int]  # a Pair as a plain tuple, which pickles several times faster


class CorpusFilter:
    """Applies the cleaning rules, removes duplicates and holds out evaluation pairs.

    Args:
        pairs: The raw pairs. They are cleaned on construction, in parallel if there are many.
        config: Provides the length limits.
        output_path: The file to which all pairs are written, normalized.
        scratch_directory: Holds the raw pairs. It must exist as long as `iterate_excluded` is used.
    """

    def __init__(self, pairs: Iterable[Pair], config: DataConfig, output_path: Path, scratch_directory: Path) -> None:
        self._raw_chunks = Spool[Sequence[_Record]](scratch_directory / "raw")
        statuses, hashes = bytearray(), array("Q")

        def classify_and_normalize(workers: WorkerPool) -> Iterator[TextPair]:
            records = ((pair.zh, pair.en, pair.file, pair.line) for pair in pairs)
            for raw_chunk, (texts, chunk_statuses, chunk_hashes) in workers.map(
                partial(_classify_pairs, config), records, "Cleaning"
            ):
                self._raw_chunks.append(raw_chunk)
                statuses.extend(chunk_statuses)
                hashes.frombytes(chunk_hashes)
                yield from texts

        with WorkerPool() as workers:
            self.pairs = PairFile.write(output_path, classify_and_normalize(workers))
        self._statuses = np.frombuffer(statuses, np.uint8)
        self._pair_hashes, self._zh_hashes, self._en_hashes = np.asarray(hashes).reshape(-1, 3).T
        indices = self.get_indices("train")
        self._statuses[indices] = PAIR_STATUSES.index("duplicate")
        self._statuses[indices[np.unique(self._pair_hashes[indices], return_index=True)[1]]] = PAIR_STATUSES.index(
            "train"
        )

    def get_indices(self, status: str) -> np.ndarray:
        """Return the indices of the pairs with `status`, one of `PAIR_STATUSES`."""
        return np.flatnonzero(self._statuses == PAIR_STATUSES.index(status))

    def count_dropped_pairs(self) -> dict[str, int]:
        """Return the number of pairs that each cleaning rule dropped."""
        return {rule: len(self.get_indices(rule)) for rule in RULES}

    def drop_overlap(self, held_out: Iterable[Pair]) -> None:
        """Drop the training pairs that share a sentence with `held_out`."""
        sentences = (sentence for pair in held_out for sentence in normalize_pair(pair)[:2])
        held_out_hashes = np.frombuffer(b"".join(map(_hash_sentence, sentences)), np.uint64)
        overlap_mask = np.isin(self._zh_hashes, held_out_hashes) | np.isin(self._en_hashes, held_out_hashes)
        self._statuses[overlap_mask & (self._statuses == PAIR_STATUSES.index("train"))] = PAIR_STATUSES.index(
            "held_out"
        )

    def hold_out(self, split: str, pair_count: int) -> None:
        """Move up to `pair_count` random training pairs to `split`, and drop the pairs that overlap them."""
        indices = self.get_indices("train")
        sampled_indices = indices[random.Random(_SPLIT_SEED).sample(range(len(indices)), min(pair_count, len(indices)))]
        self._statuses[sampled_indices] = PAIR_STATUSES.index(split)
        self.drop_overlap(self.pairs.select(sampled_indices))

    def iterate_excluded(self) -> Iterator[tuple[str, Pair]]:
        """Yield the status and text of each non-training pair: normalized if held out, raw if dropped."""
        chunk_offset = 0
        for chunk in self._raw_chunks:
            for index in np.flatnonzero(self._statuses[chunk_offset : chunk_offset + len(chunk)]).tolist():
                status, pair = PAIR_STATUSES[self._statuses[chunk_offset + index]], Pair(*chunk[index])
                yield status, pair if status in RULES else normalize_pair(pair)
            chunk_offset += len(chunk)


def hash_sentences(sentences: Iterable[str]) -> np.ndarray:
    """Return a uint64 hash of each normalized sentence. Model directories store them, so they must not change."""
    return np.fromiter((int.from_bytes(_hash_sentence(sentence), "little") for sentence in sentences), np.uint64)


def _classify_pairs(config: DataConfig, records: Sequence[_Record]) -> tuple[list[TextPair], bytes, bytes]:
    """Return the normalized texts, the status bytes, and the hashes of each pair and of its two sides."""
    cleaned_pairs = [clean_pair(Pair(*record), config) for record in records]
    texts = [(pair.zh, pair.en) for pair, _ in cleaned_pairs]
    statuses = bytes(PAIR_STATUSES.index(rule or "train") for _, rule in cleaned_pairs)
    return (
        texts,
        statuses,
        b"".join(_hash_text(f"{zh}\t{en}") + _hash_sentence(zh) + _hash_sentence(en) for zh, en in texts),
    )


def _hash_sentence(sentence: str) -> bytes:
    """Hash `sentence`, ignoring case, spacing and punctuation."""
    return _hash_text(_NON_WORD_CHARACTERS.sub("", sentence).lower())


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()
