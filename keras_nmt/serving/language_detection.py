"""Language detection and the API's language codes."""

import html
import re

from keras_nmt.serving.schema import Detection
from keras_nmt.text.languages import (
    HAN,
    LATIN_WITH_FULL_WIDTH,
    Language,
    get_opposite_language,
    is_traditional_code,
    parse_language,
)
from keras_nmt.translation.documents.direction import detect_document_language
from keras_nmt.translation.segmenter import detect_line_language

LANGUAGE_NAMES_BY_CODE = {"en": "English", "zh": "Chinese", "zh-Hant": "Chinese (traditional)"}

_SAMPLE_CHARACTERS = 2000
_WORD_PATTERN = re.compile(f"([{HAN}])|[{LATIN_WITH_FULL_WIDTH}]+")
_MARKUP_PATTERN = re.compile(r"(?is)<(script|style|pre|code)(?=[\s/>]).*?(?:</\1\s*>|\Z)|<[^<>]*>")


def detect_language(text: str, is_html: bool = False) -> Detection:
    """Detect the language of `text` by its script.

    Args:
        text: Plain text, of which the beginning is sampled, or an HTML document, which is read whole.
        is_html: Whether to strip markup first.

    Returns:
        The language, and as its confidence the percentage of words in that script: 0 if there are no words.
    """
    if is_html:
        passages = [html.unescape(passage) for passage in _MARKUP_PATTERN.sub("\0", text).split("\0")]
        return _create_detection(detect_document_language(passages), " ".join(passages))
    first_word = _WORD_PATTERN.search(text)  # a table may begin with many numbers
    start = max(0, first_word.start() - _SAMPLE_CHARACTERS // 2) if first_word else 0
    sample = text[start : start + _SAMPLE_CHARACTERS]
    return _create_detection(detect_line_language(sample), sample)


def _create_detection(language: Language | None, sample: str) -> Detection:
    words = _WORD_PATTERN.findall(sample)  # a Chinese character, or "" for a word in Latin letters
    if not language or not words:
        return {"language": "en", "confidence": 0.0}
    latin_fraction = words.count("") / len(words)
    script_fraction = latin_fraction if language == "en" else 1 - latin_fraction
    return {"language": language, "confidence": round(100 * script_fraction, 1)}


def normalize_language_code(code: str) -> str | None:
    """Return a key of LANGUAGE_NAMES_BY_CODE, or None for "auto". Raise UserError for an unknown code."""
    if code.lower() in ("auto", ""):
        return None
    is_traditional = code.lower() == "zt" or is_traditional_code(code)  # zt is LibreTranslate's older code
    return "zh-Hant" if is_traditional else parse_language(code)


def get_opposite_code(code: str) -> str:
    """Return "en" for a Chinese code, and "zh" for an English one."""
    return get_opposite_language(parse_language(code))
