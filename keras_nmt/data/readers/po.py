"""gettext PO catalogs."""

import re
from collections.abc import Iterator
from typing import Any

from keras_nmt.data.readers.inline_markup import FORMAT_DIRECTIVE
from keras_nmt.data.readers.records import TranslationUnit
from keras_nmt.data.readers.sources import CorpusFile
from keras_nmt.errors import UserError

_COMPLETE_LINE = re.compile(r'\s*(?:#.*|[^"]*"(?:[^"\\]|\\.)*+"\s*)?', re.S)
_CHINESE_PLURAL = re.compile("[们們些几幾各]|[多数數][个個项項]|所有|全部")


def read_po_entries(source: CorpusFile) -> Iterator[TranslationUnit]:
    """Yield an entry for each translated form. Fuzzy translations are unreviewed, so they are blank."""
    catalog = parse_catalog(source)
    for line_number, line in enumerate(source.iterate_lines(), 1):
        if not _COMPLETE_LINE.fullmatch(line):  # polib would drop its last character as the closing quote
            raise UserError(f"{source.name}, line {line_number}: a string is not closed. Repair it or export it again.")
    tags = [catalog.metadata.get(key, "") for key in ("X-Source-Language", "Language")]
    for entry in catalog:
        if not entry.obsolete:
            for message, translation in _pair_plural_forms(entry):
                yield TranslationUnit(max(entry.linenum, 1), [message, "" if entry.fuzzy else translation], tags)


def parse_catalog(source: CorpusFile) -> Any:
    """Parse `source` into a `polib.POFile`, raising UserError for invalid syntax."""
    import polib

    # polib splits with splitlines(), which also breaks at characters that are ordinary text here.
    text = _LineFeedString("".join(source.iterate_lines()) + "\n")
    try:
        return polib.pofile(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"{source.name}: {error}. Repair it or export it again.") from None


def _pair_plural_forms(entry: Any) -> list[tuple[str, str]]:
    singular, plural = entry.msgid, entry.msgid_plural
    first_form = entry.msgstr or entry.msgstr_plural.get(0, "")
    if not plural:
        return [(singular, first_form)]
    second_form = entry.msgstr_plural.get(1, first_form)
    singular_directives, plural_directives, directives = (
        sorted(FORMAT_DIRECTIVE.findall(text)) for text in (singular, plural, first_form)
    )
    if second_form != first_form:
        message = plural if directives == plural_directives != singular_directives else singular
        return [(message, first_form), (plural, second_form)]
    # Chinese has one form for every count, so it usually translates "%d files" and not "One file".
    if directives == singular_directives != plural_directives:
        return [(singular, first_form)]
    return [(plural if plural_directives or _CHINESE_PLURAL.search(first_form) else singular, first_form)]


class _LineFeedString(str):
    def splitlines(self, keepends: bool = False) -> list[str]:
        return self.split("\n")
