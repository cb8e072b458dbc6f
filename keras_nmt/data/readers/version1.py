"""TMX, XLIFF and PO text as `data.reader_version: 1` extracts it.

A stored run resumes only on identical training pairs, so this must not change.
"""

from collections.abc import Iterator

from keras_nmt.data.readers.inline_markup import NATIVE_CODE
from keras_nmt.data.readers.po import parse_catalog
from keras_nmt.data.readers.records import TranslationUnit
from keras_nmt.data.readers.sources import CorpusFile
from keras_nmt.data.readers.xml_elements import Element, get_local_name, iterate_elements


def extract_texts(*segments: Element | None) -> list[str]:
    return list(map(_extract_text, segments))


def read_xliff_entries(source: CorpusFile) -> Iterator[TranslationUnit]:
    for unit in iterate_elements(source, "trans-unit", "unit"):
        if unit.get("translate") != "no":
            for segment in unit.findall("{*}segment") or [unit]:
                texts = extract_texts(segment.find("{*}source"), segment.find("{*}target"))
                yield TranslationUnit(segment.sourceline, texts, ["", ""])


def read_po_entries(source: CorpusFile) -> Iterator[TranslationUnit]:
    for entry in parse_catalog(source):
        if not entry.obsolete:
            translation = "" if entry.fuzzy else entry.msgstr or entry.msgstr_plural.get(0, "")
            yield TranslationUnit(max(entry.linenum, 1), [entry.msgid, translation], ["", ""])


def _extract_text(element: Element | None) -> str:
    if element is None or get_local_name(element) in NATIVE_CODE:
        return ""
    return (element.text or "") + "".join(_extract_text(child) + (child.tail or "") for child in element)
