"""Reading monolingual text for back-translation."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from keras_nmt.data.readers.aligned import MonolingualFile
from keras_nmt.data.readers.dispatch import read_corpus_file
from keras_nmt.data.readers.language_detection import detect_sample_language
from keras_nmt.data.readers.records import SAMPLE_SIZE
from keras_nmt.data.readers.sources import open_corpus_files
from keras_nmt.errors import Parameter, UserError
from keras_nmt.text.languages import Language


def read_monolingual(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield the non-blank segments of `path`, which may have any format of an aligned file.

    Raises:
        UserError: If the file is unreadable or bilingual.
    """
    with open_corpus_files(path, encoding) as sources:
        for source in sources:
            content = read_corpus_file(source, [])
            if not isinstance(content, MonolingualFile):
                raise UserError(
                    t"{source.name} is a table. Give pairs to {Parameter('data')}, "
                    t"and plain text to {Parameter('monolingual')}."
                )
            yield from (text for _, text, _ in content.segments if text.strip())


def detect_file_language(path: Path, encoding: str | None = None) -> Language:
    """Detect the language of a monolingual file from its first segments.

    Raises:
        UserError: If it is neither Chinese nor English.
    """
    language = detect_sample_language(islice(read_monolingual(path, encoding), SAMPLE_SIZE))
    if language is None:
        raise UserError(f"{path} holds no Chinese or English text. Give a file with a sentence on each line.")
    return language
