"""Unicode, script, punctuation and whitespace normalization.

NFKC is not applied to the whole text, because it converts 10² to 102 and Chinese punctuation to ASCII.
"""

import re
import unicodedata
from functools import cache

import opencc

from keras_nmt.text.languages import HAN, Language
from keras_nmt.text.placeholders import PLACEHOLDERS, space_placeholders

_INVISIBLE_CHARACTER = re.compile("[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_FULL_WIDTH_WORD = re.compile("[０-９Ａ-Ｚａ-ｚ％]+|[ﬀ-ﬆ]")
_ENGLISH_PUNCTUATION_TABLE = str.maketrans("‘’“”，。？！：；（）", "''\"\",.?!:;()")
_CHINESE_PUNCTUATION_TABLE = str.maketrans(",.?!:;()「」『』．", "，。？！：；（）“”‘’。")

_CHINESE_CHARACTERS = f"{HAN}，。？！：；、（）“”‘’《》…"
_ASCII_PUNCTUATION_IN_CHINESE = re.compile(
    rf"(?<=[{HAN}”》）{PLACEHOLDERS}])(?:[,?!:;]+|[.．](?![.\w]))"  # after Chinese
    rf"|(?<![\d.])[.．](?=[{HAN}])|(?<![,?!:;])[,?!:;]++(?=[{HAN}])"  # before Chinese
    r"|(?<![?!])[?!]++$|[「」『』]"
)
_ASCII_BRACKETS_IN_CHINESE = re.compile(rf"\(([^(){HAN}]*+[{HAN}][^()]*+)\)")
_SPACE_IN_CHINESE = re.compile(rf"(?<=[{_CHINESE_CHARACTERS}]) | (?=[{_CHINESE_CHARACTERS}])|(?<=[{HAN}][,?!:;]) ")
# Taiwanese variants that OpenCC's t2s does not convert. Its tw2s would corrupt simplified input (什么 to 什幺).
_TAIWAN_VARIANT = re.compile("妳|牠|甚(?=么)|(?<![显名原土编巨卓昭论专所译合遗新拙])著(?![名作称述书者])")
_MAINLAND_VARIANTS = {"妳": "你", "牠": "它", "甚": "什", "著": "着"}


@cache
def _get_converter(config_name: str) -> opencc.OpenCC:
    return opencc.OpenCC(config_name)


def convert_to_simplified(text: str) -> str:
    """Convert `text` to simplified Chinese with mainland character variants."""
    return _TAIWAN_VARIANT.sub(lambda match: _MAINLAND_VARIANTS[match[0]], _get_converter("t2s").convert(text))


def has_traditional_characters(text: str) -> bool:
    return _get_converter("t2s").convert(text) != text


def convert_to_traditional(text: str) -> str:
    """Convert `text` to traditional Chinese with Taiwanese character variants."""
    return _get_converter("s2tw").convert(text)


def normalise(text: str, language: Language) -> str:
    """Normalize raw text for tokenization.

    Args:
        text: Raw text.
        language: The language of `text`. Chinese is converted to the simplified script.

    Returns:
        NFC text with single spaces, half-width letters and digits, the punctuation of `language`, and no invisible
        characters.
    """
    text = unicodedata.normalize("NFC", " ".join(_INVISIBLE_CHARACTER.sub("", text).split()))
    text = _FULL_WIDTH_WORD.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return normalize_punctuation(convert_to_simplified(text) if language == "zh" else text, language)


def normalize_punctuation(text: str, language: Language) -> str:
    """Convert the punctuation and spacing of `text` to those of `language`. English spaces placeholders as words."""
    if language == "en":
        return text if text.isascii() else space_placeholders(text.translate(_ENGLISH_PUNCTUATION_TABLE))
    text = _SPACE_IN_CHINESE.sub("", text)
    if '"' in text:
        text = re.sub('"([^"]*)"', r"“\1”", text)
    text = _ASCII_BRACKETS_IN_CHINESE.sub(r"（\1）", text)
    text = _ASCII_PUNCTUATION_IN_CHINESE.sub(lambda match: match[0].translate(_CHINESE_PUNCTUATION_TABLE), text)
    return _SPACE_IN_CHINESE.sub("", text)
