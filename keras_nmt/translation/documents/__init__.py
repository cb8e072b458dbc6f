"""Translating the text of a document while preserving its markup.

Each format's module has `parse_file(text, path)`, which splits the file into translatable passages and the
source text between them. `passages` translates the passages and serializes the file.
"""

from keras_nmt.translation.documents.document import Document, translate_document
from keras_nmt.translation.documents.formats import is_document
from keras_nmt.translation.documents.passages import Translate

__all__ = ["Document", "Translate", "is_document", "translate_document"]
