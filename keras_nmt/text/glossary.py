"""Glossaries of terms with fixed translations, and their TSV file format."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from keras_nmt.errors import UserError
from keras_nmt.files import read_lines
from keras_nmt.text.languages import HAN, LANGUAGES, LATIN, Language, get_language_from_code
from keras_nmt.text.normalise import convert_to_simplified
from keras_nmt.text.placeholders import Span

_WORD_CHARACTER = f"[{LATIN}0-9_]"
_COLUMN_HEADING = r"""(?ix)
    (?:source|target|src|tgt|term|translation) (?:[ _](?:term|text))?
  | 原文 | 译文 | 譯文 | 术语 | 術語 | 源语言 | 目标语言
"""


class Glossary:
    """Term pairs that override the model, in both directions.

    Args:
        terms: Pairs of a Chinese and an English term, each in either order.
        locations: The origin of each pair, such as a file and line, for error messages.

    Raises:
        UserError: If a term is empty, both terms are Chinese, or a Chinese term has two translations.
    """

    def __init__(self, terms: Iterable[tuple[str, str]], locations: Sequence[str] = ()) -> None:
        self._tables = {language: _TermTable() for language in LANGUAGES}
        pairs = [(" ".join(left_term.split()), " ".join(right_term.split())) for left_term, right_term in terms]
        locations = locations or [f"Glossary entry {entry_number}" for entry_number in range(1, len(pairs) + 1)]
        orientations = [
            _compute_han_fraction(left_term) - _compute_han_fraction(right_term) for left_term, right_term in pairs
        ]
        overall_orientation = sum(orientations)
        for (left_term, right_term), orientation, location in zip(pairs, orientations, locations, strict=True):
            if not left_term or not right_term:
                raise UserError(f"{location}: expected a term and its translation, with a tab between them.")
            if left_term != right_term and not orientation and _compute_han_fraction(left_term):
                raise UserError(f"{location}: {left_term!r} and {right_term!r} are both Chinese. One must be English.")
            # Positive means Chinese first. A pair without Chinese uses the overall orientation, or both if that is 0.
            if (orientation or overall_orientation) >= 0:
                self._add_pair(left_term, right_term, location)
            if (orientation or overall_orientation) <= 0:
                self._add_pair(right_term, left_term, location)

    def _add_pair(self, chinese: str, english: str, location: str) -> None:
        existing_translation = self._tables["zh"].add_term(chinese, english)
        if existing_translation.casefold() != english.casefold():
            raise UserError(
                f"{location}: {chinese!r} is listed as both {existing_translation!r} and {english!r}. Keep one."
            )
        self._tables["en"].add_term(english, chinese)

    @classmethod
    def load(cls, path: str | Path, encoding: str = "utf-8") -> Glossary:
        """Load a glossary file.

        Args:
            path: A TSV file with one pair per line, and an optional header.
            encoding: The text encoding of the file.

        Raises:
            UserError: If the file cannot be read or decoded, or a row is invalid.
        """
        terms = _read_terms(path, encoding)
        return cls(terms.values(), [f"{path}, line {line_number}" for line_number in terms])

    def find_terms(self, text: str, source_language: Language) -> list[Span]:
        """Return the spans of the terms in raw `text`, in order. Of two overlapping terms, the longer is used."""
        is_covered = bytearray(len(text))
        spans = []
        for span in sorted(self._tables[source_language].find_matches(text), key=lambda span: span.start - span.end):
            if not any(is_covered[span.start : span.end]):
                is_covered[span.start : span.end] = b"\1" * (span.end - span.start)
                spans.append(span)
        return sorted(spans)


class _TermTable:
    """The terms of one language, indexed by first token so that search time is independent of their number."""

    def __init__(self) -> None:
        self._variants: dict[str, dict[str, str]] = defaultdict(dict)  # folded term → term → translation
        self._term_lengths: dict[str, set[int]] = defaultdict(set)  # first token → term lengths
        self._first_token_pattern = re.compile(rf"{_WORD_CHARACTER}+|\S")
        self._mid_word_pattern = re.compile(f"(?<={_WORD_CHARACTER}){_WORD_CHARACTER}")

    def add_term(self, term: str, translation: str) -> str:
        """Add `term` if it is absent, and return its stored translation."""
        folded_term = _fold_text(term)
        self._term_lengths[self._first_token_pattern.findall(folded_term)[0]].add(len(folded_term))
        return self._variants[folded_term].setdefault(term, translation)

    def find_matches(self, text: str) -> Iterator[Span]:
        folded_text = _fold_text(text)
        for first_token in self._first_token_pattern.finditer(folded_text):
            start = first_token.start()
            for length in self._term_lengths.get(first_token[0], ()):
                end = start + length
                variants = self._variants.get(folded_text[start:end]) if end <= len(text) else None
                if variants and not self._mid_word_pattern.match(folded_text, end):
                    case_insensitive_outputs = (output for term, output in variants.items() if not _is_acronym(term))
                    if output := variants.get(text[start:end]) or next(case_insensitive_outputs, None):
                        yield Span(start, end, output)


def _is_acronym(term: str) -> bool:
    return term.isupper() and term.isascii() and " " not in term


def _fold_text(text: str) -> str:
    """Fold case, width and Chinese script, preserving character offsets."""
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


@cache
def _fold_character(character: str) -> str:
    folded = convert_to_simplified(unicodedata.normalize("NFKC", character).lower().replace("’", "'"))
    return folded if len(folded) == 1 else character


def _compute_han_fraction(term: str) -> float:
    return len(re.findall(f"[{HAN}]", term)) / max(len(term), 1)


def _read_terms(path: str | Path, encoding: str) -> dict[int, tuple[str, str]]:
    """Read the term pairs of a TSV file by line number, skipping the header, `#` comments and extra columns."""
    try:
        with Path(path).open("rb") as stream:
            rows = dict(_parse_rows(read_lines(stream, str(path), encoding), path))
    except OSError as error:
        raise UserError(f"Cannot read the glossary {path}: {error.strerror}.") from None
    header_line_number, (left_column, right_column) = _find_header(rows)
    padded_rows = {
        line_number: cells + [""] * right_column
        for line_number, cells in rows.items()
        if line_number > header_line_number
    }
    return {line_number: (cells[left_column], cells[right_column]) for line_number, cells in padded_rows.items()}


def _parse_rows(lines: Iterable[str], path: str | Path) -> Iterator[tuple[int, list[str]]]:
    for line_number, line in enumerate(lines, 1):
        if "\r" in line.strip():
            raise UserError(f"{path}, line {line_number}: a lone CR. Save the file with LF or CRLF line endings.")
        cells = [_unquote_cell(cell.strip()) for cell in line.split("\t")]
        is_comment = cells[0].startswith("#") and (cells[0].startswith("# ") or not any(cells[1:]))
        if any(cells) and not is_comment:
            yield line_number, cells


def _unquote_cell(cell: str) -> str:
    """Remove spreadsheet quoting. With `csv.reader`, one unbalanced quote would consume the following rows."""
    return cell[1:-1].replace('""', '"') if re.fullmatch('"(?:[^"]|"")*+"', cell) else cell


def _find_header(rows: dict[int, list[str]]) -> tuple[int, list[int]]:
    """Return the header's line number (0 if absent) and the two term columns. Only titles may precede a header."""
    for line_number, cells in rows.items():
        non_empty_columns = [column for column, cell in enumerate(cells) if cell]
        if len(non_empty_columns) < 2:
            continue
        column_by_language = {_get_column_language(cells[column]): column for column in reversed(non_empty_columns)}
        if "zh" in column_by_language and "en" in column_by_language:
            return line_number, sorted([column_by_language["zh"], column_by_language["en"]])
        heading_columns = [column for column in non_empty_columns if re.fullmatch(_COLUMN_HEADING, cells[column])]
        if len(heading_columns) >= 2:
            return line_number, heading_columns[:2]
        has_id_column = len(non_empty_columns) > 2 and cells[non_empty_columns[0]].isdigit()
        return 0, non_empty_columns[1:3] if has_id_column else non_empty_columns[:2]
    return 0, [0, 1]


def _get_column_language(heading: str) -> Language | None:
    """Return the language of a heading such as `zh-CN`, `English term` or `简体中文`."""
    return get_language_from_code(
        re.sub(r"(?i)^(?:简体|繁體|繁体|simplified |traditional )| ?(?:terms?|术语|\(.*)$", "", heading)
    )
