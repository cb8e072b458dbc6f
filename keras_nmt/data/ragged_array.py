"""Variable-length id sequences stored in two flat arrays, which may be memory-mapped."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from keras_nmt.text.vocabulary import SpecialIds


class RaggedArray:
    """A sequence of variable-length rows of ids.

    Args:
        ids: All rows concatenated, shape (sum(lengths),).
        lengths: The length of each row, shape (N,).
    """

    def __init__(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.ids = ids
        self.lengths = lengths
        self._offsets = np.cumsum(lengths, dtype=np.int64) - lengths

    @classmethod
    def from_lists(cls, sequences: Sequence[Sequence[int]]) -> Self:
        return cls(np.fromiter(chain.from_iterable(sequences), np.int32), np.fromiter(map(len, sequences), np.int32))

    @classmethod
    def write(cls, path_prefix: Path, parts: Iterable[Self]) -> None:
        """Concatenate `parts` into the files `<path_prefix>.ids` and `<path_prefix>.lengths`."""
        with (
            Path(f"{path_prefix}.ids").open("wb") as ids_file,
            Path(f"{path_prefix}.lengths").open("wb") as lengths_file,
        ):
            for part in parts:
                ids_file.write(part.ids.astype(np.int32).tobytes())
                lengths_file.write(part.lengths.astype(np.int32).tobytes())

    @classmethod
    def open_memmap(cls, path_prefix: Path) -> Self:
        """Memory-map the files that `write` created, read-only."""
        return cls(*(np.asarray(np.memmap(f"{path_prefix}.{suffix}", np.int32, "r")) for suffix in ("ids", "lengths")))

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[int]]:
        ends = self._offsets + self.lengths
        return (self.ids[start:end].tolist() for start, end in zip(self._offsets.data, ends.data, strict=True))

    def take(self, indices: np.ndarray) -> Self:
        """Return the rows at `indices`."""
        lengths = self.lengths[indices]
        return type(self)(self.ids[np.repeat(self._offsets[indices], lengths) + concatenate_ranges(lengths)], lengths)

    def expand_ids(self, table: Self) -> Self:
        """Replace each id by that row of `table`, such as a word id by its token ids."""
        replacements = table.take(self.ids)
        boundaries = np.append(replacements._offsets, len(replacements.ids))
        return type(self)(replacements.ids, boundaries[self._offsets + self.lengths] - boundaries[self._offsets])

    def add_prefix(self, prefix: Sequence[int]) -> Self:
        """Prepend `prefix` to every row."""
        ids = np.insert(self.ids, np.repeat(self._offsets, len(prefix)), np.tile(prefix, len(self)))
        return type(self)(ids, self.lengths + len(prefix))

    def to_padded_matrix(
        self, indices: np.ndarray, special_ids: SpecialIds, shape: tuple[int, int] | None = None
    ) -> np.ndarray:
        """Gather rows into a padded matrix, each followed by the end token.

        Args:
            indices: The rows to gather, shape (B,).
            special_ids: Provides the end and padding ids.
            shape: The output shape. Default: (B, maximum length + 1).

        Returns:
            An int32 matrix.
        """
        lengths = self.lengths[indices]
        matrix = np.full(shape or (len(indices), lengths.max() + 1), special_ids.pad, np.int32)
        row, column = np.nonzero(np.arange(matrix.shape[1]) < lengths[:, None])
        matrix[row, column] = self.ids[self._offsets[indices][row] + column]
        matrix[np.arange(len(indices)), lengths] = special_ids.end
        return matrix


def pad_sequences(sequences: Sequence[Sequence[int]], special_ids: SpecialIds) -> np.ndarray:
    """Return `sequences` as an int32 matrix (B, maximum length + 1), with end tokens and padding."""
    return RaggedArray.from_lists(sequences).to_padded_matrix(np.arange(len(sequences)), special_ids)


def concatenate_ranges(lengths: np.ndarray) -> np.ndarray:
    """Concatenate `range(length)` for each of `lengths`: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
