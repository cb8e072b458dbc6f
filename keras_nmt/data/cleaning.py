"""Normalization of sentence pairs, and the rules that reject invalid ones."""

import re

from keras_nmt.config import DataConfig
from keras_nmt.data.readers import Pair
from keras_nmt.files import SURROGATE_PATTERN
from keras_nmt.text.languages import HAN, LATIN, detect_language
from keras_nmt.text.normalise import normalise

RULES = ("empty", "too_long", "garbled", "html", "wrong_language", "lopsided", "duplicate", "held_out")

# The replacement character, private-use code points, noncharacters, and common mojibake.
_GARBLED = re.compile("[\ufffd\ue000-\uf8ff\ufdd0-\ufdef]|锟斤拷|烫烫烫|â€|[ÃÂ][\xa0-\xbf]")
_HTML = re.compile(r"</[a-zA-Z]\w*>|<(?:br|hr|p|img)\s*/?>|<[a-zA-Z]\w*\s+[\w-]+=|&(?:[a-z]{2,6}|#\d+|#x[\da-fA-F]+);")
_LENGTH_UNIT = re.compile(rf"[{HAN}]|[{LATIN}']+|\d+")
_HAN = re.compile(f"[{HAN}]")
_CHARACTERS_PER_WORD = 1.5  # Chinese characters for each English word
_MAX_CHARACTERS_PER_UNIT = 12  # an upper bound for real text, so longer text is rejected without counting
_LENGTH_SMOOTHING = 2  # added to both lengths, so that short phrases pass the ratio check


def clean_pair(raw_pair: Pair, config: DataConfig) -> tuple[Pair, str | None]:
    """Normalize a pair and apply the rules that do not depend on other pairs.

    Returns:
        The normalized pair, and the first of `RULES` that it violates or None. A pair that is too long to normalize, or
        contains a surrogate, is returned blank.
    """
    if max(len(raw_pair.zh), len(raw_pair.en)) > config.max_length * _MAX_CHARACTERS_PER_UNIT:
        return raw_pair._replace(zh="", en=""), "too_long"
    if SURROGATE_PATTERN.search(raw_pair.zh + raw_pair.en):  # JSON can encode lone surrogates, and UTF-8 cannot
        return raw_pair._replace(zh="", en=""), "garbled"
    pair = normalize_pair(raw_pair)
    return pair, _find_violated_rule(pair, config)


def count_length_units(text: str) -> int:
    """Count the Chinese characters, words and numbers in `text`."""
    return len(_LENGTH_UNIT.findall(text))


def normalize_pair(pair: Pair) -> Pair:
    """Normalize both sides of `pair`."""
    return Pair(normalise(pair.zh, "zh"), normalise(pair.en, "en"), pair.file, pair.line)


def _find_violated_rule(pair: Pair, config: DataConfig) -> str | None:
    if not pair.zh or not pair.en:
        return "empty"
    zh_length, en_length = count_length_units(pair.zh), count_length_units(pair.en)
    joined_text = f"{pair.zh} {pair.en}"
    if max(zh_length, en_length) > config.max_length:
        return "too_long"
    if _GARBLED.search(joined_text):
        return "garbled"
    if _HTML.search(joined_text):
        return "html"
    if not _HAN.search(pair.zh) or detect_language(pair.en) != "en":
        return "wrong_language"
    shorter_length, longer_length = sorted(
        (zh_length / _CHARACTERS_PER_WORD + _LENGTH_SMOOTHING, en_length + _LENGTH_SMOOTHING)
    )
    return "lopsided" if longer_length > config.max_ratio * shorter_length else None
