"""Reading a thesaurus. docs/augmentation.md describes the formats."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TypeGuard

from keras_nmt.data.readers.sources import CorpusFile, open_corpus_files
from keras_nmt.errors import UserError
from keras_nmt.files import MAX_LINE_CHARACTERS
from keras_nmt.text.languages import HAN, detect_language
from keras_nmt.text.normalise import normalise

Thesaurus = dict[str, list[str]]  # each word's synonyms
_Entry = tuple[list[str], list[str]]  # headwords, synonyms

_MAX_SYNONYMS = 16  # thesauri give the closest first
_SEPARATOR = "[\t,;|，；、]"
_CILIN = re.compile(r"[A-L][a-z]\d\d[A-Z]\d\d([=#@])\s*(.*)")
_MYTHES_SENSE = re.compile(r"(?:\([\w .]*\)|-)?\|(.*)")
_WORDNET_LEMMA = re.compile(r"(\d{8}-[a-z])\t(?:\w+:)?lemma\t(.*)")
_HEADWORD = re.compile(r"(.*?)(?:=>|->|→|[:：=])(.*)")
_SYNONYMS_COLUMN = re.compile("synonym|[同近][义義][词詞]", re.I)
_WORD_COLUMN = re.compile(r"(head ?)?words?|lemma|term|[单單原]?[词詞][语語]?", re.I)
_HAN = re.compile(f"[{HAN}]")


def read_thesaurus(path: Path, encoding: str | None = None) -> Thesaurus:
    """Read a thesaurus in any supported format.

    Args:
        path: A text, CSV, JSON or .dat file, which may be compressed.
        encoding: The encoding of the file. Default: UTF-8.

    Returns:
        The normalized words of both languages, each with its synonyms in the same language.

    Raises:
        UserError: If the file is unreadable or contains no synonyms.
    """
    normalize_word, get_language = cache(_normalize_word), cache(detect_language)
    synonyms_by_word: dict[str, dict[str, None]] = {}
    with open_corpus_files(path, encoding) as sources:
        for words, synonyms in (entry for source in sources for entry in _read_entries(source)):
            first_synonyms = [normalize_word(synonym) for synonym in synonyms[: _MAX_SYNONYMS + 1]]
            for word in filter(get_language, map(normalize_word, words)):
                same_language_synonyms = (
                    synonym
                    for synonym in first_synonyms
                    if synonym != word and get_language(synonym) == get_language(word)
                )
                synonyms_by_word.setdefault(word, {}).update(dict.fromkeys(same_language_synonyms))
    if not any(synonyms_by_word.values()):
        raise UserError(f"{path} holds no synonyms. Give each group of them a line, as in: big, large, huge")
    return {word: list(synonyms)[:_MAX_SYNONYMS] for word, synonyms in synonyms_by_word.items()}


def _normalize_word(word: str) -> str:
    word = word.replace("_", " ").replace("+", "").strip().strip('"“”')  # WordNet's word separators
    return normalise(word, "zh" if _HAN.search(word) else "en")


def _read_entries(source: CorpusFile) -> Iterable[_Entry]:
    if source.suffix in (".json", ".jsonl"):
        return _read_json_entries(source)
    if source.suffix in (".xlsx", ".xls", ".ods", ".docx", ".pdf", ".xml", ".idx"):
        raise UserError(f"{source.name}: a thesaurus is not read from {source.suffix}. Give text, CSV, JSON or .dat.")
    lines = [
        line.rstrip() for line in source.iterate_lines() if line.strip() and not line.lstrip().startswith(("#", "//"))
    ]
    for pattern, parse_lines in (
        (_CILIN, _parse_cilin),
        (_WORDNET_LEMMA, _parse_wordnet),
        (_MYTHES_SENSE, _parse_mythes),
    ):
        if sum(bool(pattern.fullmatch(line)) for line in lines[:100]) * 4 > len(lines[:100]):
            return parse_lines(lines)
    header_index = next((index for index, line in enumerate(lines[:5]) if _SYNONYMS_COLUMN.search(line)), None)
    return _parse_lists(lines) if header_index is None else _parse_table(lines[header_index:])


def _parse_cilin(lines: list[str]) -> Iterator[_Entry]:
    """Parse 同义词词林. Only groups marked = are synonyms: # marks related words, and @ isolated ones."""
    for match in filter(None, map(_CILIN.fullmatch, lines)):
        words = match[2].split()
        yield words, words if match[1] == "=" else []


def _parse_wordnet(lines: list[str]) -> Iterator[_Entry]:
    """Parse Open Multilingual Wordnet tables, whose rows hold a synset id and one lemma."""
    synsets: dict[str, list[str]] = {}
    for match in filter(None, map(_WORDNET_LEMMA.fullmatch, lines)):
        synsets.setdefault(match[1], []).append(match[2])
    return ((words, words) for words in synsets.values())


def _parse_mythes(lines: list[str]) -> Iterator[_Entry]:
    """Parse LibreOffice's MyThes: `word|2`, then one line per sense. Annotated terms are not synonyms."""
    word = ""
    for line in lines:
        if sense := _MYTHES_SENSE.fullmatch(line):
            synonyms = sense[1].replace(" (similar term)", "").split("|")
            yield [word], [synonym for synonym in synonyms if "(" not in synonym]
        else:
            word = line.partition("|")[0]


def _parse_table(lines: list[str]) -> Iterator[_Entry]:
    """Parse a table with a word column and synonym columns. Other columns, such as antonyms, are ignored."""
    delimiter = max("\t,;|", key=lines[0].count)
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    header, *rows = (next(csv.reader([line.replace("\r", " ")], delimiter=delimiter)) for line in lines)
    word_column = next((column for column, name in enumerate(header) if _WORD_COLUMN.fullmatch(name.strip())), None)
    if word_column is None:
        yield from _parse_lists(lines[1:])
        return
    ignored_columns = {
        column for column, name in enumerate(header) if name.strip() and not _SYNONYMS_COLUMN.search(name)
    }
    for cells in rows:
        synonyms = (cell for column, cell in enumerate(cells) if column not in ignored_columns)
        yield cells[word_column : word_column + 1], _split_synonyms("\t".join(synonyms))


def _split_synonyms(text: str, split_on_spaces: bool = False) -> list[str]:
    separator = rf"{_SEPARATOR}|\s" if split_on_spaces else rf"{_SEPARATOR}|(?<=[{HAN}])\s"
    return [word for word in re.split(separator, text) if word]


def _parse_lists(lines: list[str]) -> Iterator[_Entry]:
    """Parse lines that hold a synonym group, or headwords and synonyms separated by an arrow or a colon."""
    # Spaces are separators only in a file without other separators. Elsewhere they belong to phrases.
    has_separators = sum(bool(re.search(_SEPARATOR, line) or _HEADWORD.match(line)) for line in lines) * 2 >= len(lines)
    for line in lines:
        words, synonyms = match.groups() if (match := _HEADWORD.match(line)) else (line, line)
        yield _split_synonyms(words, not has_separators), _split_synonyms(synonyms, not has_separators)


def _read_json_entries(source: CorpusFile) -> Iterator[_Entry]:
    try:
        if source.suffix == ".jsonl":
            document = [json.loads(line) for line in source.iterate_lines() if line.strip()]
        else:
            document = json.loads(source.read_text())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{source.name}: broken JSON ({error}). Repair it or export it again.") from None
    if isinstance(document, dict):
        document = [{"word": word, "synonyms": synonyms} for word, synonyms in document.items()]
    for record in document if isinstance(document, list) else [document]:
        sides = (record.get("word"), record.get("synonyms")) if isinstance(record, dict) else (record, record)
        words, synonyms = (_split_synonyms(side) if isinstance(side, str) else side for side in sides)
        if not (_is_string_list(words) and _is_string_list(synonyms)):
            raise UserError(f'{source.name}: write {{"big": ["large"]}} or [["big", "large"]], not {record!r:.60}.')
        yield words, synonyms


def _is_string_list(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)
