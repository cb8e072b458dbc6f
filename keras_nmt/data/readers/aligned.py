"""Reading and aligning monolingual files: plain text, IWSLT's XML and train.tags, and WMT's SGML."""

import re
from collections import deque
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import count, repeat, zip_longest
from typing import NamedTuple

from keras_nmt.data.readers.language_detection import (
    COLUMNS_HINT,
    find_chinese_index,
    find_file_language,
    is_other_language_tag,
    require_english,
)
from keras_nmt.data.readers.records import Pair, peek_sample
from keras_nmt.data.readers.sources import CorpusFile
from keras_nmt.data.readers.xml_elements import iterate_elements
from keras_nmt.errors import UserError
from keras_nmt.files import strip_line_ending
from keras_nmt.text.languages import get_language_from_code

_TALK_METADATA = re.compile(r"\s*</?(doc|url|keywords|speaker|talkid|title|description|reviewer|translator)[\s/>]")
_SET_LANGUAGE = re.compile(r"""<(?:srcset[^<>]*srclang|(?:ref|tst)set[^<>]*trglang)\s*=\s*["']?([\w-]+)""", re.I)

Segment = tuple[int, str, str]  # line number, text, and "document id/segment id" or ""


class MonolingualFile(NamedTuple):
    """A file in one language, which yields pairs when aligned with its translation."""

    source: CorpusFile
    segments: Iterator[Segment]
    language_tag: str = ""  # as declared in its markup


def read_plain_segments(source: CorpusFile) -> Iterator[Segment]:
    """Yield one segment per line."""
    return zip(count(1), map(strip_line_ending, source.iterate_lines()), repeat(""))


def read_talk_segments(source: CorpusFile) -> Iterator[Segment]:
    """Yield the lines of an IWSLT train.tags file, without its metadata lines."""
    return (segment for segment in read_plain_segments(source) if not _TALK_METADATA.match(segment[1]))


def read_xml_segments(source: CorpusFile) -> Iterator[Segment]:
    """Yield the <seg> elements of an IWSLT or WMT XML file."""
    for segment in iterate_elements(source, "seg"):
        document_id = next((document.get("docid") for document in segment.iterancestors("{*}doc")), None)
        yield segment.sourceline, "".join(segment.itertext()), _format_id(document_id, segment.get("id"))


def find_set_language(source: CorpusFile) -> str:
    """The `srclang` of a <srcset>, or the `trglang` of a <refset> or <tstset>, if it names a language."""
    with source.open() as stream:
        match = _SET_LANGUAGE.search(stream.read(4096).replace(b"\0", b"").decode("ascii", "ignore"))
    return match[1] if match and (get_language_from_code(match[1]) or is_other_language_tag(match[1])) else ""


def _format_id(document_id: str | None, segment_id: str | None) -> str:
    return f"{document_id}/{segment_id}" if document_id and segment_id else ""


def read_sgml_segments(source: CorpusFile) -> Iterator[Segment]:
    """Yield the <seg> elements of a WMT SGML file."""
    parser = _SegmentParser(source.name)
    for line in source.iterate_lines():
        parser.feed(line)
        yield from parser.completed_segments
        parser.completed_segments.clear()
    parser.require_closed_segment()


class _SegmentParser(HTMLParser):
    """WMT's SGML has bare `&` and `<`, which an HTML parser accepts and an XML parser does not."""

    def __init__(self, file: str) -> None:
        super().__init__()
        self.file = file
        self.completed_segments: list[Segment] = []
        self.segment_start_line: int | None = None
        self.text_parts: list[str] = []
        self.document_id: str | None = None
        self.segment_id = ""

    def require_closed_segment(self) -> None:
        if self.segment_start_line:
            raise UserError(f"{self.file}, line {self.segment_start_line}: <seg> is not closed. Add the </seg>.")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "seg":
            self.require_closed_segment()
            self.segment_start_line, self.text_parts = self.getpos()[0], []
            self.segment_id = _format_id(self.document_id, dict(attrs).get("id"))
        elif tag == "doc" and not self.segment_start_line:
            self.document_id = dict(attrs).get("docid")
        else:  # inside a segment, <Enter> is text
            self.handle_data(self.get_starttag_text() or "")

    def handle_data(self, data: str) -> None:
        self.text_parts.append(data)

    def handle_endtag(self, tag: str) -> None:
        if tag == "seg" and self.segment_start_line:
            self.completed_segments.append((self.segment_start_line, "".join(self.text_parts), self.segment_id))
            self.segment_start_line = None
        else:
            self.handle_data(f"</{tag}>")


def align_files(first_file: MonolingualFile, second_file: MonolingualFile, columns: list[str]) -> Iterator[Pair]:
    """Yield the pairs of two files given in either order, with the Chinese file's name and line numbers.

    Raises:
        UserError: If the files are not Chinese and English, or their segments do not correspond.
    """
    zh_file, en_file = _order_chinese_first(first_file, second_file, columns)
    zh_count = en_count = 0
    is_misaligned = False
    for zh_segment, en_segment in _match_segments(zh_file, en_file):
        zh_count += zh_segment is not None
        en_count += en_segment is not None
        if zh_segment and en_segment:
            yield Pair(zh_segment[1], en_segment[1], zh_file.source.name, zh_segment[0])
        elif (segment := zh_segment or en_segment) and segment[1].strip():  # ignore trailing blanks
            is_misaligned = True
    if is_misaligned and zh_count == en_count:
        raise UserError(
            f"{zh_file.source.name} and {en_file.source.name} differ in their segment ids. Give two sides of one set."
        )
    if is_misaligned:
        raise UserError(
            f"{zh_file.source.name} has {zh_count:,} lines of text but {en_file.source.name} has {en_count:,}. "
            "Aligned files need one line each for every pair."
        )


def _match_segments(
    zh_file: MonolingualFile, en_file: MonolingualFile
) -> Iterator[tuple[Segment | None, Segment | None]]:
    """Match by id if the files have ids in common, since document order may differ. Otherwise match by position."""
    zh_sample, zh_segments = peek_sample(zh_file.segments)
    sample_ids = {segment_id for _, _, segment_id in zh_sample if segment_id}
    if not sample_ids or zh_file.source.is_version1:
        yield from zip_longest(zh_segments, en_file.segments)
        return
    en_segments = list(en_file.segments)
    if sample_ids.isdisjoint(segment_id for _, _, segment_id in en_segments):
        yield from zip_longest(zh_segments, en_segments)
        return
    unmatched: dict[str, deque[Segment]] = {}
    for segment in en_segments:
        unmatched.setdefault(segment[2], deque()).append(segment)
    for segment in zh_segments:
        yield segment, candidates.popleft() if (candidates := unmatched.get(segment[2])) else None
    yield from ((None, segment) for segments in unmatched.values() for segment in segments)


def _order_chinese_first(
    first_file: MonolingualFile, second_file: MonolingualFile, columns: list[str]
) -> tuple[MonolingualFile, MonolingualFile]:
    (first_file, first_texts), (second_file, second_texts) = _sample_texts(first_file), _sample_texts(second_file)
    if not first_texts or not second_texts:  # the line count error is more informative
        return first_file, second_file
    chinese_index = find_chinese_index(first_texts, second_texts, columns)
    if chinese_index is None:
        raise UserError(
            t"{first_file.source.name} and {second_file.source.name} do not look like one Chinese and one English "
            t"file. Put each file next to its translation, or give their order with {COLUMNS_HINT} (1,2 or 2,1)."
        )
    zh_file, en_file, english_texts = (
        (first_file, second_file, second_texts) if chinese_index == 0 else (second_file, first_file, first_texts)
    )
    if not columns and not en_file.source.is_version1:
        tag = en_file.language_tag or find_file_language(en_file.source.name, zh_file.source.name)
        require_english(en_file.source.name, tag, english_texts)
    return zh_file, en_file


def _sample_texts(monolingual_file: MonolingualFile) -> tuple[MonolingualFile, list[str]]:
    sample, segments = peek_sample(monolingual_file.segments)
    return monolingual_file._replace(segments=segments), [text for _, text, _ in sample]
