"""Language codes, and language detection by script."""

import re
from typing import Literal

from keras_nmt.errors import UserError

Language = Literal["zh", "en"]
LANGUAGES: tuple[Language, Language] = ("zh", "en")
LANGUAGE_NAMES = {"zh": "Chinese", "en": "English"}

# Bodies of regular-expression character classes.
HAN = "〇\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
LATIN = "A-Za-zÀ-ÖØ-öø-ɏ"
LATIN_WITH_FULL_WIDTH = f"{LATIN}Ａ-Ｚａ-ｚ"  # raw text may contain full-width letters, which `normalise` converts

_HAN_CHARACTER = re.compile(f"[{HAN}]")
_LATIN_WORD = re.compile(f"[{LATIN_WITH_FULL_WIDTH}]+")
_LANGUAGES_BY_CODE: dict[str, Language] = {
    **dict.fromkeys(("zh", "zho", "chi", "cmn", "cn", "chinese", "中文"), "zh"),
    **dict.fromkeys(("en", "eng", "english", "英文", "英语"), "en"),
}


def get_opposite_language(language: Language) -> Language:
    return "en" if language == "zh" else "zh"


def _split_subtags(code: str) -> list[str]:
    return re.split("[-_]", code.strip().lower())


def get_language_from_code(code: str) -> Language | None:
    """Return the language of a code such as `zh-CN`, `cmn` or `EN`, or None if it is neither Chinese nor English."""
    return _LANGUAGES_BY_CODE.get(_split_subtags(code)[0])


def parse_language(code: str) -> Language:
    """Return the language of `code`.

    Raises:
        UserError: If `code` is neither Chinese nor English.
    """
    language = get_language_from_code(code)
    if language is None:
        raise UserError(f"Unknown language {code!r}. Use en, zh or zh-Hant.")
    return language


def is_traditional_code(code: str) -> bool:
    """Return whether `code` selects the traditional Chinese script, as `zh-Hant` and `zh-TW` do."""
    subtags = set(_split_subtags(code))
    return get_language_from_code(code) == "zh" and "hans" not in subtags and bool(subtags & {"hant", "tw", "hk", "mo"})


def detect_language(text: str) -> Language | None:
    """Detect the language of `text` by comparing its counts of Han characters and Latin words.

    English loanwords in Chinese are more frequent than the reverse, so a tie resolves to Chinese, and Han characters
    count double if `text` starts with one or ends with Chinese punctuation.

    Returns:
        The language, or None if `text` contains neither script.
    """
    han_count, latin_word_count = len(_HAN_CHARACTER.findall(text)), len(_LATIN_WORD.findall(text))
    if not han_count:
        return "en" if latin_word_count else None
    has_chinese_boundary = bool(_HAN_CHARACTER.match(text.lstrip())) or text.rstrip().endswith(("。", "？", "！"))
    return "zh" if han_count * (2 if has_chinese_boundary else 1) >= latin_word_count else "en"
