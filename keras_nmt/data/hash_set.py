"""A compact set of 64-bit hashes, with false positives and no false negatives: a Golomb-Rice coded set.

Hashes are reduced modulo `hash_range` and sorted. Each gap between neighbours is stored as a remainder of
`remainder_bits` bits and a quotient in unary, which takes about `remainder_bits + 2` bits per hash.
"""

import struct
from dataclasses import dataclass
from io import BytesIO
from typing import Self

import numpy as np

_TARGET_BITS = 8 * 4 * 2**20
_MIN_REMAINDER_BITS, _MAX_REMAINDER_BITS = 9, 24  # false positive rates of 1 in 768 and 1 in 25 million
_QUOTIENT_BITS = 2.06  # the mean, when the mean gap is 1.5 << remainder_bits
_HEADER = struct.Struct("<QQBQ")  # hash_range, value count, remainder_bits, bytes of quotients


@dataclass(frozen=True)
class HashSet:
    values: np.ndarray  # sorted and distinct, uint64
    hash_range: int
    remainder_bits: int

    @classmethod
    def from_hashes(cls, hashes: np.ndarray) -> Self:
        """Use the highest precision that fits in 4 MiB. Beyond 3 million hashes, the size grows instead."""
        hashes = _sort_unique(hashes)
        hash_count = max(len(hashes), 1)
        remainder_bits = int(_TARGET_BITS / hash_count - _QUOTIENT_BITS)
        remainder_bits = min(max(remainder_bits, _MIN_REMAINDER_BITS), _MAX_REMAINDER_BITS)
        hash_range = 3 * hash_count << (remainder_bits - 1)
        return cls(_sort_unique(hashes % np.uint64(hash_range)), hash_range, remainder_bits)

    @property
    def false_positive_rate(self) -> float:
        return len(self.values) / self.hash_range

    def contains(self, hashes: np.ndarray) -> np.ndarray:
        """A boolean array with the shape of `hashes`."""
        reduced = hashes % np.uint64(self.hash_range)
        return np.searchsorted(self.values, reduced, "right") > np.searchsorted(self.values, reduced, "left")

    def to_bytes(self) -> bytes:
        gaps = np.diff(self.values, prepend=np.uint64(0))
        stop_indices = np.cumsum((gaps >> self.remainder_bits) + 1) - 1
        unary = np.zeros(int(stop_indices.max(initial=0)) + 1, bool)
        unary[stop_indices] = True
        quotients = np.packbits(unary).tobytes()
        bit_planes = (np.packbits((gaps >> bit & 1).astype(bool)).tobytes() for bit in range(self.remainder_bits))
        header = _HEADER.pack(self.hash_range, len(gaps), self.remainder_bits, len(quotients))
        return b"".join([header, quotients, *bit_planes])

    @classmethod
    def from_stream(cls, stream: BytesIO) -> Self:
        """Read what `to_bytes` wrote. Raises ValueError for anything else."""
        hash_range, value_count, remainder_bits, quotient_bytes = _HEADER.unpack(_read_exactly(stream, _HEADER.size))
        stop_indices = np.flatnonzero(np.unpackbits(_read_exactly(stream, quotient_bytes)))
        if len(stop_indices) != value_count or hash_range <= value_count or remainder_bits > _MAX_REMAINDER_BITS:
            raise ValueError("inconsistent header")
        gaps = (np.diff(stop_indices, prepend=-1) - 1).astype(np.uint64) << remainder_bits
        for bit in range(remainder_bits):
            bit_plane = np.unpackbits(_read_exactly(stream, (value_count + 7) // 8), count=value_count)
            gaps |= bit_plane.astype(np.uint64) << bit
        return cls(np.cumsum(gaps), hash_range, remainder_bits)


def _sort_unique(values: np.ndarray) -> np.ndarray:
    """np.unique uses a hash table, which is many times slower for millions of distinct values."""
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def _read_exactly(stream: BytesIO, byte_count: int) -> np.ndarray:
    data = stream.read(min(byte_count, 2**31 - 1))
    if len(data) != byte_count:
        raise ValueError(f"expected {byte_count} bytes, found {len(data)}")
    return np.frombuffer(data, np.uint8)
