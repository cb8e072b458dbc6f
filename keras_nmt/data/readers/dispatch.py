"""Reading corpus files as one stream of pairs, with the reader selected by extension or by content."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path, PurePath

from keras_nmt.data.readers.aligned import (
    MonolingualFile,
    align_files,
    find_set_language,
    read_plain_segments,
    read_sgml_segments,
    read_talk_segments,
    read_xml_segments,
)
from keras_nmt.data.readers.columns import parse_columns
from keras_nmt.data.readers.language_detection import is_bilingual
from keras_nmt.data.readers.localization import read_po, read_tmx, read_xliff
from keras_nmt.data.readers.records import SAMPLE_SIZE, Pair
from keras_nmt.data.readers.sources import CorpusFile, open_corpus_files
from keras_nmt.data.readers.tabular import read_csv, read_json, read_tsv, read_xlsx
from keras_nmt.data.readers.xml_elements import read_root_name
from keras_nmt.errors import UserError

_READERS_BY_SUFFIX = {
    ".tsv": read_tsv,
    ".csv": read_csv,
    ".po": read_po,
    **dict.fromkeys((".xlsx", ".xlsm"), read_xlsx),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
}
_XML_SUFFIXES = {".xml", ".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff"}
_READERS_BY_XML_ROOT = {"tmx": read_tmx, "xliff": read_xliff}
_SEGMENT_ROOTS = {"mteval", "srcset", "refset", "tstset"}
_UNSUPPORTED_SUFFIXES = {".xls", ".ods", ".doc", ".docx", ".pdf", ".parquet", ".arrow", ".mo", ".zip"}
_TALK_FIRST_LINE = re.compile(r"\s*<(url>|doc )")


def read_corpora(
    paths: Sequence[str | Path], encoding: str | None = None, columns: str | None = None, reader_version: int = 2
) -> Iterator[Pair]:
    """Read the sentence pairs of corpus files lazily, in order.

    Args:
        paths: The files. Each monolingual file is aligned with the next one.
        encoding: The text encoding. By default text is UTF-8, and XML follows its declaration.
        columns: `"ZH,EN"`: the Chinese and the English column, by name or by number from 1. By default they are
            detected.
        reader_version: See `DataConfig.reader_version`.

    Yields:
        The pairs as written, without normalization.

    Raises:
        UserError: If a file is missing, malformed, empty, misaligned or in another language.
    """
    requested_columns = parse_columns(columns)
    unpaired_file: MonolingualFile | None = None
    for path in map(Path, paths):
        with open_corpus_files(path, encoding, reader_version == 1) as sources:
            for source in sources:
                content = read_corpus_file(source, requested_columns)
                if not isinstance(content, MonolingualFile):
                    _reject_unpaired_file(unpaired_file)
                    yield from _require_pairs(source.name, content)
                elif unpaired_file:
                    yield from _require_pairs(source.name, align_files(unpaired_file, content, requested_columns))
                    unpaired_file = None
                else:
                    unpaired_file = content
            if path.suffix.lower() == ".zip":  # its members are unreadable once it is closed
                _reject_unpaired_file(unpaired_file)
    _reject_unpaired_file(unpaired_file)


def _require_pairs(file: str, pairs: Iterator[Pair]) -> Iterator[Pair]:
    """Raise UserError for an empty file, which would be unnoticed among several corpora."""
    first_pair = next(pairs, None)
    if first_pair is None:
        raise UserError(f"{file} holds no pairs. Check that it is complete and has both languages.")
    return chain([first_pair], pairs)


def _reject_unpaired_file(unpaired_file: MonolingualFile | None) -> None:
    if unpaired_file:
        raise UserError(
            f"{unpaired_file.source.name} holds no Chinese–English pairs by itself. Give the file of its translations "
            "next to it, or separate the languages with a tab (with commas, name it .csv)."
        )


def read_corpus_file(source: CorpusFile, columns: list[str]) -> Iterator[Pair] | MonolingualFile:
    """Return the pairs of a bilingual file, or the segments of a monolingual one.

    Args:
        source: The file.
        columns: The result of `parse_columns`.

    Raises:
        UserError: If the format is not supported.
    """
    if source.suffix in _READERS_BY_SUFFIX:
        return _READERS_BY_SUFFIX[source.suffix](source, columns)
    if source.suffix in _XML_SUFFIXES:
        return _read_xml(source, columns)
    if source.suffix in (".sgm", ".sgml"):
        return MonolingualFile(source, read_sgml_segments(source), find_set_language(source))
    if source.suffix in _UNSUPPORTED_SUFFIXES:
        raise UserError(f"{source.name}: {source.suffix} files are not supported. Save it as TSV, CSV or xlsx.")
    return _read_text(source, columns)


def _read_xml(source: CorpusFile, columns: list[str]) -> Iterator[Pair] | MonolingualFile:
    root = read_root_name(source)
    if root in _READERS_BY_XML_ROOT:
        return _READERS_BY_XML_ROOT[root](source, columns)
    if root in _SEGMENT_ROOTS:
        return MonolingualFile(source, read_xml_segments(source), find_set_language(source))
    raise UserError(
        f"{source.name}: XML with the root element <{root}> is not supported. Give TMX, XLIFF or IWSLT XML."
    )


def _read_text(source: CorpusFile, columns: list[str]) -> Iterator[Pair] | MonolingualFile:
    sample = [line for line in islice(source.iterate_lines(), SAMPLE_SIZE) if line.strip()]
    if PurePath(source.name).name.startswith("train.tags.") or (sample and _TALK_FIRST_LINE.match(sample[0])):
        return MonolingualFile(source, read_talk_segments(source))
    # A stray tab in one side of a corpus does not make it a table.
    rows = [line.split("\t") for line in sample if "\t" in line]
    if len(rows) * 2 >= len(sample) and (any(map(is_bilingual, rows)) or (rows and columns)):
        return read_tsv(source, columns)
    return MonolingualFile(source, read_plain_segments(source))
