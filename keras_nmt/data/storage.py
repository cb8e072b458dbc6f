"""On-disk storage of sentence pairs, with only their byte offsets in memory."""

import pickle
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Self, overload

import numpy as np

from keras_nmt.data.readers import Pair

TextPair = tuple[str, str]  # Chinese, English


class PairFile(Sequence[Pair]):
    """A lazily read selection of lines from a TSV file of normalized pairs.

    Args:
        path: The file. Its sentences contain no tab or line break.
        offsets: The byte offset of each selected line, shape (N,).
    """

    def __init__(self, path: Path, offsets: np.ndarray) -> None:
        self.path = path
        self.offsets = offsets  # (N,), the byte offset of each line

    @classmethod
    def write(cls, path: Path, pairs: Iterable[TextPair]) -> Self:
        """Write `pairs` to `path`, and return a view of all of them."""
        with path.open("wb") as stream:
            return cls._from_line_sizes(path, (stream.write(f"{zh}\t{en}\n".encode()) for zh, en in pairs))

    @classmethod
    def open(cls, path: Path) -> Self:
        """Index a file that `write` created."""
        with path.open("rb") as stream:
            return cls._from_line_sizes(path, map(len, stream))

    @classmethod
    def _from_line_sizes(cls, path: Path, line_sizes: Iterable[int]) -> Self:
        return cls(path, np.asarray(array("q", accumulate(line_sizes, initial=0)))[:-1])

    def select(self, indices: Sequence[int] | np.ndarray) -> Self:
        """Return a view of the pairs at `indices`, in that order."""
        return type(self)(self.path, self.offsets[np.asarray(indices, np.int64)])

    def iterate_texts(self) -> Iterator[TextPair]:
        """Yield the Chinese and the English text of each pair."""
        with self.path.open("rb") as stream:
            for offset in self.offsets.data:
                stream.seek(offset)
                zh, en = stream.readline()[:-1].decode().split("\t")
                yield zh, en

    def __len__(self) -> int:
        return len(self.offsets)

    def __iter__(self) -> Iterator[Pair]:
        file = str(self.path)
        return (Pair(zh, en, file, 0) for zh, en in self.iterate_texts())

    @overload
    def __getitem__(self, index: int) -> Pair: ...
    @overload
    def __getitem__(self, index: slice) -> list[Pair]: ...
    def __getitem__(self, index: int | slice) -> Pair | list[Pair]:
        indices = range(len(self))[index]
        return list(self.select(indices)) if isinstance(indices, range) else list(self.select([indices])).pop()


class Spool[Item]:
    """An append-only sequence pickled to the scratch file `path`, which only the writing process reads."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._item_count = 0

    def append(self, item: Item) -> None:
        with self._path.open("ab") as stream:
            pickle.dump(item, stream)
        self._item_count += 1

    def __iter__(self) -> Iterator[Item]:
        if self._item_count:
            with self._path.open("rb") as stream:
                yield from (pickle.load(stream) for _ in range(self._item_count))
