"""Readers of localization formats: TMX, XLIFF and gettext PO."""

from collections.abc import Iterator

from keras_nmt.data.readers import version1
from keras_nmt.data.readers.inline_markup import extract_texts
from keras_nmt.data.readers.language_detection import (
    COLUMNS_HINT,
    find_chinese_index,
    is_other_language_tag,
    require_english,
)
from keras_nmt.data.readers.po import read_po_entries
from keras_nmt.data.readers.records import Pair, TranslationUnit, peek_sample
from keras_nmt.data.readers.sources import CorpusFile
from keras_nmt.data.readers.xliff import read_xliff_entries
from keras_nmt.data.readers.xml_elements import XML_LANG, Element, iterate_elements
from keras_nmt.errors import UserError
from keras_nmt.text.languages import Language, get_language_from_code


def read_tmx(source: CorpusFile, columns: list[str]) -> Iterator[Pair]:
    """Yield a pair for each Chinese variant of each unit. TMX declares its languages, so `columns` is unused."""
    extract_segment_texts = version1.extract_texts if source.is_version1 else extract_texts
    language_tags: set[str] = set()
    for unit in iterate_elements(source, "tu"):
        segments: dict[Language | None, list[Element]] = {"zh": [], "en": [], None: []}
        for variant in unit.iterfind("{*}tuv"):
            language_tag = variant.get(XML_LANG) or variant.get("lang", "")
            language_tags.add(language_tag)
            segments[get_language_from_code(language_tag)].append(variant.find("{*}seg"))
        for chinese_segment in segments["zh"] or [None]:  # such as zh-CN and zh-TW
            zh, en = extract_segment_texts(chinese_segment, next(iter(segments["en"]), None))
            yield Pair(zh, en, source.name, unit.sourceline)
    if language_tags and not {"zh", "en"} <= set(map(get_language_from_code, language_tags)):
        raise _create_language_error(source.name, f"its languages are {', '.join(sorted(language_tags))}")


def read_xliff(source: CorpusFile, columns: list[str]) -> Iterator[Pair]:
    """Read XLIFF 1.2 or 2. `columns` gives the order of the languages if their scripts are ambiguous."""
    read_entries = version1.read_xliff_entries if source.is_version1 else read_xliff_entries
    return _convert_entries_to_pairs(source, read_entries(source), columns)


def read_po(source: CorpusFile, columns: list[str]) -> Iterator[Pair]:
    """Read a gettext catalog. `columns` gives the order of the languages if their scripts are ambiguous."""
    read_entries = version1.read_po_entries if source.is_version1 else read_po_entries
    return _convert_entries_to_pairs(source, read_entries(source), columns)


def _convert_entries_to_pairs(
    source: CorpusFile, entries: Iterator[TranslationUnit], columns: list[str]
) -> Iterator[Pair]:
    """Yield a pair for each entry, whether its source or its target is Chinese."""
    file, all_entries = source.name, list(entries)
    tags = {tag for entry in all_entries for tag in entry.language_tags if tag}
    other_tags = set(filter(is_other_language_tag, tags))
    # Untranslated entries do not indicate the target language, and a catalog may start with many.
    translated_entries, _ = peek_sample(
        entry
        for entry in all_entries
        if all(entry.texts) and entry.texts[0] != entry.texts[1] and other_tags.isdisjoint(entry.language_tags)
    )
    if not translated_entries:
        cause = f"its languages are {', '.join(sorted(tags))}" if other_tags else "nothing in it is translated"
        raise _create_language_error(file, cause)
    sides = [[entry.texts[index] for entry in translated_entries] for index in (0, 1)]
    # One XLIFF document can hold files in several languages, and in both directions.
    directions = {tuple(map(get_language_from_code, entry.language_tags)) for entry in all_entries}
    is_mixed = {("zh", "en"), ("en", "zh")} <= directions
    chinese_index = 0 if is_mixed else find_chinese_index(sides[0], sides[1], columns)
    if chinese_index is None:
        raise UserError(
            t"{file}: its source and target do not look like Chinese and English. "
            t"If they are, give their order with {COLUMNS_HINT} (1,2 or 2,1)."
        )
    if not (columns or is_mixed or source.is_version1):
        require_english(file, translated_entries[0].language_tags[1 - chinese_index], sides[1 - chinese_index])
    for line, texts, language_tags in all_entries:
        texts = ["" if tag in other_tags else text for text, tag in zip(texts, language_tags, strict=True)]
        languages = list(map(get_language_from_code, language_tags))
        index = languages.index("zh") if is_mixed and "zh" in languages else chinese_index
        yield Pair(texts[index], texts[1 - index], file, line)


def _create_language_error(file: str, cause: str) -> UserError:
    return UserError(f"{file}: {cause}. Give a file of Chinese–English translations.")
