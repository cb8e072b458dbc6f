"""Reading Chinese–English corpora. docs/corpus-formats.md describes the formats."""

from keras_nmt.data.readers.dispatch import read_corpora
from keras_nmt.data.readers.records import Pair

__all__ = ["Pair", "read_corpora"]
