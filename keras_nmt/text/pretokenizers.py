"""Pretokenizers, which split normalized text into words. The marker ▁ encodes a space, so splitting is reversible."""

import re
import warnings
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from keras_nmt.text.languages import HAN, LATIN
from keras_nmt.text.placeholders import PLACEHOLDERS

SPACE_MARKER = "▁"
_ESCAPED_MARKER = "\x1a"  # escapes a literal ▁; normalized text has no control characters
_ENCODE_SPACES_TABLE = str.maketrans({" ": SPACE_MARKER, SPACE_MARKER: _ESCAPED_MARKER})
_DECODE_SPACES_TABLE = str.maketrans({SPACE_MARKER: " ", _ESCAPED_MARKER: SPACE_MARKER})

# Each digit is a separate word, so that the model copies numbers instead of memorizing them.
_SINGLE_CHARACTER_WORD = re.compile(f"([0-9{PLACEHOLDERS}])")
_CHINESE_CHARACTER = re.compile(f"{SPACE_MARKER}?[{LATIN}]+|.")
_CHINESE_RUN = re.compile(f"([{HAN}]+)|({SPACE_MARKER}?[{LATIN}]+|.)")


def split_english_words(text: str) -> list[str]:
    """Split `text` with the Moses tokenizer."""
    return [word for chunk in text.split() for word in _split_chunk(chunk)]


def split_chinese_characters(text: str) -> list[str]:
    """Split `text` into characters. A run of Latin letters is one word."""
    return _CHINESE_CHARACTER.findall(text.translate(_ENCODE_SPACES_TABLE))


def split_chinese_words(text: str) -> list[str]:
    """Split `text` with jieba's dictionary. A run of Latin letters is one word."""
    runs = _CHINESE_RUN.findall(text.translate(_ENCODE_SPACES_TABLE))
    return [
        word
        for han_run, other_word in runs
        for word in (_load_jieba().lcut(han_run, HMM=False) if han_run else [other_word])
    ]


def join_words(words: Iterable[str]) -> str:
    """Concatenate words or subwords, and convert the space markers to spaces."""
    return "".join(words).translate(_DECODE_SPACES_TABLE).strip(" ")


@lru_cache(maxsize=200_000)
def _split_chunk(chunk: str) -> tuple[str, ...]:
    """Split a whitespace-delimited chunk. Cached, because chunks repeat and Moses is slow."""
    if chunk.isalpha():
        return (SPACE_MARKER + chunk,)
    words = [word for part in _SINGLE_CHARACTER_WORD.split(chunk) if part for word in _split_with_moses(part)]
    first_word, *remaining_words = (word.translate(_ENCODE_SPACES_TABLE) for word in words)
    return (
        (SPACE_MARKER, first_word, *remaining_words)
        if first_word in PLACEHOLDERS
        else (SPACE_MARKER + first_word, *remaining_words)
    )


def _split_with_moses(part: str) -> list[str]:
    if len(part) == 1:
        return [part]
    words = _load_moses().tokenize(part, escape=False)
    return words if "".join(words) == part else [part]  # Moses rewrites a few strings, such as DOTMULTI


@cache
def _load_moses() -> Any:
    from sacremoses import MosesTokenizer  # slow to import, and translation into English never needs it

    return MosesTokenizer(lang="en")


@cache
def _load_jieba() -> Any:
    with warnings.catch_warnings(action="ignore"):  # importing it emits syntax and deprecation warnings
        import jieba

    tokenizer = jieba.Tokenizer()
    # Parsing the dictionary is as fast as loading jieba's cache file, which is unverified and shared between users.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer
