"""Converting table rows to pairs: detecting the header and selecting the Chinese and the English column."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from statistics import mode

from keras_nmt.data.readers.language_detection import (
    COLUMNS_HINT,
    OtherLanguageError,
    detect_sample_language,
    is_bilingual,
    is_other_language_name,
    is_other_language_tag,
    looks_like_other_language,
    require_english,
)
from keras_nmt.data.readers.records import Pair, Row, log_warning, peek_sample
from keras_nmt.data.readers.sources import CorpusFile
from keras_nmt.errors import Parameter, UserError
from keras_nmt.text.languages import LANGUAGE_NAMES, Language, get_language_from_code

_MAX_TITLE_ROWS = 10
_MAX_NAME_WORDS = 4
_SENTENCE_END = re.compile(r"[.!?。！？…][\"”’']?\s*$")
_TEXT_ROLE = re.compile(r"(source|src|target|tgt|trg|translation|sentence|text|原文|译文|譯文)[\W_]*(text|\d)?", re.I)
_CHINESE_NAMES: dict[str, Language] = {
    "中文": "zh",
    "汉语": "zh",
    "漢語": "zh",
    "英文": "en",
    "英语": "en",
    "英語": "en",
}

# Licences, addresses and identifiers are written in Latin letters too.
_CREDIT = re.compile(r"CC[- ]?(BY|0)\b|Attribution:")
_METADATA = re.compile(r"attribution|©|https?://|www\.|#\d|^[!-~]*[\d_][!-~]*$", re.I)
_METADATA_PREFIX_LENGTH = 100  # characters searched for those patterns
_COLUMNS = Parameter("columns")


def convert_rows_to_pairs(
    source: CorpusFile,
    rows: Iterator[Row],
    columns: list[str],
    header: list[str] | None = None,
    is_delimited: bool = True,
) -> Iterator[Pair]:
    """Yield a pair for each data row of a table.

    Args:
        source: The file that contains the table.
        rows: The line number and the cells of each row.
        columns: The result of `parse_columns`.
        header: The column names. If None, title rows and a header are detected in `rows`.
        is_delimited: Whether extra cells may result from an unquoted delimiter. Such a row gets a blank side, unless
            both sides end a sentence or `columns` is given.
    """
    file, check_languages = source.name, not source.is_version1
    sample, rows = peek_sample(rows)
    first_row_index = 0
    if header is None:
        header, first_row_index = detect_header(file, sample, columns, check_languages)
    data_rows = [cells for _, cells in sample[first_row_index:]]
    if not data_rows:
        return
    zh_index, en_index = select_columns(file, header, data_rows, columns, check_languages)
    column_count = max(len(header), mode(map(len, data_rows)), zh_index + 1, en_index + 1)
    overlong_lines = []
    for line, cells in islice(rows, first_row_index, None):
        if cells == header:  # repeated in concatenated files
            continue
        if len(cells) != column_count:
            if "".join(cells[column_count:]).strip():
                overlong_lines.append(line)
                is_complete = all(_SENTENCE_END.search(cells[index]) for index in (zh_index, en_index))
                if is_delimited and not (is_complete or columns or source.is_version1):
                    cells[max(zh_index, en_index)] = ""  # probably split at a delimiter
            cells = cells + [""] * (column_count - len(cells))
        yield Pair(cells[zh_index], cells[en_index], file, line)
    if overlong_lines and not columns:
        log_warning(
            f"{file}, line {overlong_lines[0]}: the row has extra cells (rows like it: {len(overlong_lines):,}). "
            "Check that no sentence holds the separator."
        )


def parse_column_language(name: str) -> Language | None:
    """The language in a column name such as `zh-CN`, `text_en`, `English sentence` or `简体中文`."""
    languages = {get_language_from_code(word) for word in re.split(r"[\W_]+", name)} - {None}
    languages |= {language for word, language in _CHINESE_NAMES.items() if word in name}
    return languages.pop() if len(languages) == 1 else None


def is_text_column_name(name: str) -> bool:
    """Whether a column name, such as `source` or `译文`, denotes sentences without naming their language."""
    return bool(_TEXT_ROLE.fullmatch(name.strip()))


def detect_header(file: str, sample: list[Row], columns: list[str], check_languages: bool) -> tuple[list[str], int]:
    """Return the column names (empty without a header) and the number of rows before the first pair."""
    rows = [cells for _, cells in sample[: _MAX_TITLE_ROWS + 1]]
    leading_rows = list(takewhile(lambda cells: not _is_sentence_pair(cells), rows))
    for index, cells in enumerate(leading_rows):
        # A language code that is repeated in an adjacent row is data.
        adjacent_rows = rows[index - 1 : index] + rows[index + 1 : index + 2]
        labels = _find_header_labels(cells).difference(*adjacent_rows)
        if _is_known_header(labels, columns) or (check_languages and _is_other_language_header(labels)):
            return cells, index + 1
    # Any other header has short, distinct names and directly precedes the first bilingual row.
    first_pair_index = next((index for index, cells in enumerate(rows) if is_bilingual(cells)), 0)
    if first_pair_index:
        line, cells = sample[first_pair_index - 1]
        if 2 <= len(_find_header_labels(cells)) == sum(bool(cell.strip()) for cell in cells):
            log_warning(f"{file}, line {line}: read as a header, not as a pair.")
            return cells, first_pair_index
    titles = takewhile(lambda cells: len(cells) == 1 and not _SENTENCE_END.search(cells[0]), rows)
    return [], len(list(titles))


def _is_sentence_pair(cells: list[str]) -> bool:
    return is_bilingual(cells) and any(map(_SENTENCE_END.search, cells))


def _find_header_labels(cells: list[str]) -> set[str]:
    """Return the cells that could be column names."""
    short_cells = (cell for cell in cells if len(cell.split()) <= _MAX_NAME_WORDS and any(map(str.isalpha, cell)))
    return {cell for cell in short_cells if not _SENTENCE_END.search(cell)}


def _is_known_header(labels: set[str], columns: list[str]) -> bool:
    if any(label.strip().casefold() in columns for label in labels):
        return True
    languages = set(map(parse_column_language, labels)) - {None}  # `中文 | Chinese` names one, and is a pair
    roles = list(filter(is_text_column_name, labels))
    return len(languages) + len(roles) >= 2 and (len(languages) == 2 or not is_bilingual(list(labels)))


def _is_other_language_header(labels: set[str]) -> bool:
    """Detect a header such as `中文 | Deutsch`, which script detection would classify as a pair."""
    language_labels = {label for label in labels if parse_column_language(label)}
    return bool(language_labels) and any(map(is_other_language_name, labels - language_labels))


def parse_columns(columns: str | None) -> list[str]:
    """Split `"ZH,EN"` into two case-folded column names or numbers. None gives an empty list.

    Raises:
        UserError: If `columns` is not two different values.
    """
    if columns is None:
        return []
    names = [name.strip().casefold() for name in re.split("[,，]", columns)]
    if len(names) != 2 or not all(names) or names[0] == names[1]:
        raise UserError(t"{_COLUMNS} takes two different numbers or names, Chinese first (2,1), not {columns!r}.")
    return names


def select_columns(
    file: str, header: list[str], rows: list[list[str]], requested_columns: list[str], check_languages: bool
) -> tuple[int, int]:
    """Return the zero-based indices of the Chinese and the English column.

    Args:
        file: The file name, for messages.
        header: The column names, or an empty list.
        rows: A sample of the data rows.
        requested_columns: The result of `parse_columns`. If empty, the columns are detected.
        check_languages: Whether to exclude columns in a third language.

    Raises:
        UserError: If a requested column does not exist, or detection finds none or several.
    """
    column_count = max(map(len, [header, *rows]))
    header = header + [""] * (column_count - len(header))
    if requested_columns:
        zh_index, en_index = (_find_requested_column(file, header, name) for name in requested_columns)
        if zh_index == en_index:
            raise UserError(t"{_COLUMNS} names one column of {file} twice. Give the Chinese one, then the English.")
        return zh_index, en_index
    column_texts: list[list[str]] = [[] for _ in header]
    for cells in rows:
        for column, cell in enumerate(cells):
            if cell.strip():
                column_texts[column].append(cell.strip())
    excluded_columns = _find_other_languages(file, header, column_texts) if check_languages else set()
    return _detect_column(file, header, column_texts, "zh", excluded_columns), _detect_column(
        file, header, column_texts, "en", excluded_columns
    )


def _find_other_languages(file: str, header: list[str], column_texts: list[list[str]]) -> set[int]:
    """The columns in a third language: by their name or, if it names no language, by their text."""
    # Tatoeba's exports give the languages in columns of their own.
    tags = {column[0] for column in column_texts if len(column) > 1 and len(set(column)) == 1}
    if set(map(get_language_from_code, tags)) - {None} == {"zh"} and "en" not in map(parse_column_language, header):
        for tag in sorted(filter(is_other_language_name, filter(is_other_language_tag, tags))):
            require_english(file, tag, [])
    has_language_names = any(map(parse_column_language, header))
    return {
        column
        for column, name in enumerate(header)
        if not parse_column_language(name)
        and (is_other_language_name(name, has_language_names) or looks_like_other_language(column_texts[column]))
    }


def _find_requested_column(file: str, header: list[str], requested_column: str) -> int:
    if requested_column.isdecimal() and 1 <= int(requested_column) <= len(header):
        return int(requested_column) - 1
    for column, name in enumerate(header):
        if name.strip().casefold() == requested_column:
            return column
    choices = _format_columns(header, list(range(len(header))))
    raise UserError(t"{file} has no column {requested_column!r}. Give {_COLUMNS} two of: {choices}.")


def _detect_column(
    file: str, header: list[str], column_texts: list[list[str]], language: Language, excluded_columns: set[int]
) -> int:
    detected_languages = [
        None if _matches_majority(_CREDIT, column) else detect_sample_language(column) for column in column_texts
    ]
    header_matches = [parse_column_language(name) == language for name in header]
    candidates = [
        column
        for column in range(len(header))
        if detected_languages[column] == language or (header_matches[column] and not detected_languages[column])
    ]
    name = LANGUAGE_NAMES[language]
    other_columns = [
        column for column in candidates if column in excluded_columns and not _is_metadata(column_texts[column])
    ]
    candidates = [column for column in candidates if column not in excluded_columns]
    if other_columns and all(
        _is_metadata(column_texts[column]) and not header_matches[column] for column in candidates
    ):
        raise OtherLanguageError(
            t"{file}: column {_format_columns(header, other_columns)} is in another language, and no column is {name}. "
            t"Give Chinese–English pairs, or name the two columns with {COLUMNS_HINT}."
        )
    tie_breakers: list[Callable[[int], bool]] = [
        lambda column: header_matches[column],
        lambda column: not _is_metadata(column_texts[column]),
        lambda column: is_text_column_name(header[column]),
        lambda column: len(column_texts[column]) * 2 > max(map(len, column_texts)),  # not an occasional note
    ]
    for is_preferred in tie_breakers:
        candidates = list(filter(is_preferred, candidates)) or candidates
    if len(candidates) == 1:
        return candidates[0]
    cause = (
        f"columns {_format_columns(header, candidates)} all look {name}" if candidates else f"no column looks {name}"
    )
    raise UserError(t"{file}: {cause}. Name the Chinese and the English column with {COLUMNS_HINT}.")


def _is_metadata(column_texts: list[str]) -> bool:
    is_label = len(set(column_texts)) * 2 <= len(column_texts)  # such as a topic or an author
    return is_label or _matches_majority(_METADATA, column_texts)


def _matches_majority(pattern: re.Pattern[str], column_texts: list[str]) -> bool:
    return sum(bool(pattern.search(text[:_METADATA_PREFIX_LENGTH])) for text in column_texts) * 2 > len(column_texts)


def _format_columns(header: list[str], columns: list[int]) -> str:
    names = [f"{column + 1} {header[column][:30]!r}".removesuffix(" ''") for column in columns]
    return ", ".join(names[:8]) + (", …" if names[8:] else "")
