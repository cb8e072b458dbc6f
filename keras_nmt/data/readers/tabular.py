"""Readers of tabular formats: TSV, CSV, Excel workbooks, JSON and JSON Lines."""

import csv
import io
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any
from zipfile import ZipFile

from keras_nmt.data.readers.columns import convert_rows_to_pairs
from keras_nmt.data.readers.language_detection import OtherLanguageError, is_bilingual
from keras_nmt.data.readers.records import Pair, Row, log_warning, peek_sample
from keras_nmt.data.readers.sources import CorpusFile, check_zip_expansion
from keras_nmt.errors import UserError
from keras_nmt.files import MAX_LINE_CHARACTERS, strip_line_ending

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_LONE_CR = re.compile(r"\r(?!\n)")
_EXCEL_HINT = re.compile(r"sep=.\s*")


_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)  # numbers stay as they were written


def read_tsv(source: CorpusFile, columns: list[str]) -> Iterator[Pair]:
    """Read tab-separated pairs. `columns` is the result of `parse_columns`."""
    return convert_rows_to_pairs(source, _read_tsv_rows(source), columns)


def read_csv(source: CorpusFile, columns: list[str]) -> Iterator[Pair]:
    """Read CSV with a detected delimiter. `columns` is the result of `parse_columns`."""
    return convert_rows_to_pairs(source, _read_csv_rows(source), columns)


def _read_tsv_rows(source: CorpusFile) -> Iterator[Row]:
    """Yield one row per line. Quotes never span lines, since sentences may have unbalanced quotes."""
    sample, lines = peek_sample(source.iterate_lines())
    cells = [cell for line in sample if "\t" in line for cell in strip_line_ending(line).split("\t") if cell]
    all_quoted = all(map(_QUOTED.fullmatch, cells))
    for line_number, line in enumerate(lines, 1):
        if not line.isspace():
            cells = strip_line_ending(line).split("\t")
            # Spreadsheets escape quotes by doubling. Without that, quotes are part of the sentence.
            if all_quoted or '""' in line:
                cells = [_unquote_cell(cell) for cell in cells]
            if any(cells):
                yield line_number, cells


def _unquote_cell(cell: str) -> str:
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _read_csv_rows(source: CorpusFile) -> Iterator[Row]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    # The csv module ends a record at a lone CR, so it is escaped as NUL, which no valid text contains.
    sample, lines = peek_sample(_LONE_CR.sub("\0", line) for line in source.iterate_lines())
    delimiter = max("\t,;|", key=lambda delimiter: _score_delimiter(sample, delimiter))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for cells in reader:
            if "".join(cells).strip() and not (line_number == 1 and _EXCEL_HINT.fullmatch(sample[0])):
                yield line_number, [cell.replace("\0", "\r") for cell in cells]
            line_number = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f'{source.name}, line {line_number}: a cell opens with " and does not end with it. '
            'Quote the whole cell and write "" for each quote inside it.'
        ) from None


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Count the lines that `delimiter` splits into both languages, and those with the most common cell count."""
    rows = [line.split(delimiter) for line in lines[:100]]
    cell_counts = [len(cells) for cells in rows if len(cells) > 1]
    return sum(map(is_bilingual, rows)), max(map(cell_counts.count, cell_counts), default=0)


def read_xlsx(source: CorpusFile, columns: list[str]) -> Iterator[Pair]:
    """Yield the pairs of every sheet that has both languages."""
    import openpyxl

    with source.open() as stream:
        content = stream.read()
    try:
        check_zip_expansion(source.name, ZipFile(io.BytesIO(content)), len(content))
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        bilingual_sheets, other_sheets = [], []
        for sheet in workbook.worksheets:
            sample, rows = peek_sample(_read_sheet_rows(sheet))
            name = f"{source.name}[{sheet.title}]" if len(workbook.worksheets) > 1 else source.name
            if any(is_bilingual(cells) for _, cells in sample):
                bilingual_sheets.append((name, rows))
            elif sample:
                other_sheets.append((name, rows))
        language_errors = []
        for name, rows in bilingual_sheets or other_sheets:
            try:
                yield from convert_rows_to_pairs(replace(source, name=name), rows, columns, is_delimited=False)
            except OtherLanguageError as error:
                language_errors.append(error)
        if language_errors and len(language_errors) == len(bilingual_sheets or other_sheets):
            raise language_errors[0]
        for language_error in language_errors:
            log_warning(t"Skipped a sheet. {language_error}")
        for name, _ in other_sheets if bilingual_sheets else []:
            log_warning(f"{name} was not read: none of its first rows has both Chinese and English.")
    except UserError:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged file
        raise UserError(f"{source.name} is not a readable workbook. Save it again as .xlsx or CSV.") from error


def _read_sheet_rows(sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape  # Excel writes CR as _x000D_

    sheet.reset_dimensions()  # some programs record too small a size, which would hide rows
    for row_number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else unescape(str(value)) for value in values]
        if "".join(cells).strip():
            yield row_number, cells


def read_json(source: CorpusFile, columns: list[str]) -> Iterator[Pair]:
    """Read the records as a table whose header is their keys."""
    records = _read_json_lines(source) if _is_json_lines(source) else enumerate(_read_json_records(source), 1)
    sample, flat_records = peek_sample(
        (record_number, _extract_text_fields(source.name, record_number, record)) for record_number, record in records
    )
    keys = list(dict.fromkeys(key for _, record in sample for key in record))
    rows = ((record_number, [record.get(key, "") for key in keys]) for record_number, record in flat_records)
    has_array_records = all(key.isdecimal() for key in keys)  # then the first record may be a header
    return convert_rows_to_pairs(source, rows, columns, None if has_array_records and keys else keys)


def _is_json_lines(source: CorpusFile) -> bool:
    """Detect JSON Lines by content, since such files are often named `.json`."""
    try:
        return len(list(islice(_read_json_lines(source), 2))) == 2
    except UserError:
        return False


def _read_json_lines(source: CorpusFile) -> Iterator[tuple[int, Any]]:
    for line_number, line in enumerate(source.iterate_lines(), 1):
        if line.strip():
            yield line_number, _parse_json(source.name, line.rstrip(), line_number)


def _read_json_records(source: CorpusFile) -> list[Any]:
    """The records of one JSON document: a list, a list under a key, or a list for each language."""
    text = source.read_text()
    document = _parse_json(source.name, text, 1) if text.strip() else []
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = {key: value for key, value in document.items() if value and isinstance(value, list)}
    nested_records = [record for value in lists.values() if isinstance(value[0], dict | list) for record in value]
    if nested_records or len(lists) < 2:
        return nested_records or [document]
    if len(set(map(len, lists.values()))) > 1:
        raise UserError(f"{source.name}: its lists differ in length. Give each one entry for every pair.")
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]


def _parse_json(file: str, text: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{file}, line {line}: broken JSON ({error.msg}). Repair it or export it again.") from None
    except RecursionError:
        raise UserError(f"{file}, line {first_line}: JSON nested too deeply. Give flat records.") from None


def _extract_text_fields(file: str, record_number: int, record: Any) -> dict[str, str]:
    """Return the string values of `record`, or of its `translation` object if it has one."""
    if isinstance(record, list):
        record = {str(position): value for position, value in enumerate(record, 1)}
    if not isinstance(record, dict):
        raise UserError(f'{file}, record {record_number}: not an object. Write each pair as {{"zh": …, "en": …}}.')
    if isinstance(record.get("translation"), dict):
        record = record["translation"]
    # JSON can encode a lone surrogate. It becomes U+FFFD, so that cleaning counts the pair as garbled.
    return {
        key: value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        for key, value in record.items()
        if isinstance(value, str)
    }
