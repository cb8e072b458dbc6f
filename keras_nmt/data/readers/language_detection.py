"""Detecting the language of a text sample, a column name, a language tag or a file name."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from keras_nmt.errors import Parameter, UserError
from keras_nmt.text.languages import HAN, Language, detect_language, get_language_from_code

_HAN_CHARACTER = re.compile(f"[{HAN}]")
_KANA_OR_HANGUL = re.compile("[ぁ-ゖァ-ヺ가-힣]")
_SCRIPT_PREFIX_LENGTH = 300  # characters; sufficient to detect the script


def _parse_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_OTHER_LANGUAGE_CODES = _parse_word_set(  # ISO 639-1, then the ISO 639-2 codes of widely used languages
    """aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee el eo es
    et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja jv ka kg ki
    kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no
    nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te
    tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zu jp
    afr ara cat ces cze dan deu dut epo est eus fil fin fra fre ger hrv hun ind ita jpn kor lat lav lit may msa nld nob
    nor pol por ron rum rus slk slo slv spa swa swe tgl tha tur ukr vie"""
) - {"ch"}  # commonly written for Chinese
# Also English words or common abbreviations: identifier, machine translation, target language, truecased.
_AMBIGUOUS_CODES = _parse_word_set(
    """aa ab ae am an as be bi cat est fin hi id ii ind io is lat lit may ml mt my na no nor nr oc or os sc sg sl so ss
    st tg tk tl to tr ts tt tw"""
)
_OTHER_LANGUAGE_NAMES = _parse_word_set(
    """afrikaans albanian arabic basque bengali bulgarian catalan croatian czech danish dutch esperanto estonian
    filipino finnish french german greek hebrew hindi hungarian icelandic indonesian irish italian japanese korean
    latvian lithuanian malay norwegian persian polish portuguese romanian russian serbian slovak slovenian spanish
    swahili swedish tagalog thai turkish ukrainian vietnamese welsh
    bahasa čeština dansk deutsch español français italiano magyar nederlands norsk polski português română suomi
    svenska türkçe việt"""
)
_CHINESE_NAME = re.compile(
    "(德|法|俄|日本?|[韩韓][国國]?|泰|西班牙|葡萄牙|[意義]大利|荷[兰蘭]|波[兰蘭]|芬[兰蘭]|瑞典|丹[麦麥]|挪威|捷克|匈牙利|土耳其|越南"
    "|印尼|印度尼西[亚亞]|[马馬][来來]|阿拉伯|拉丁)[语語文]"
)
_TAG = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{2,4})*")
_COLUMN_WORDS = _parse_word_set("source src target tgt trg translation sentence segment text reference")
_FORMAT_SUFFIXES = {"txt", "text", "xml", "sgm", "sgml", "gz", "tok", "bpe", "clean"}

_ENGLISH_WORDS = _parse_word_set(
    "the of and to is are was you that it for with this have not be he she we they my what i a in on at"
)
# Function words of German, French, Spanish, Portuguese, Italian, Dutch, Indonesian and Vietnamese, in that order.
_OTHER_WORDS = _parse_word_set(
    """der die das und ist nicht ich ein eine sie wir mit auf zu den  le la les des et est une je il nous vous pas du
    que qui dans  el los las es una por para con del y de en  não uma os em é  che di non è sono gli  het een ik niet
    zijn  yang dan saya tidak ini itu  và là của tôi không có"""
)
_MIN_OTHER_WORDS = 8

COLUMNS_HINT = Parameter("columns", "ZH,EN")


class OtherLanguageError(UserError):
    """A file, or a sheet of one, is in a language other than Chinese and English."""


def is_other_language_name(name: str, allow_ambiguous: bool = False) -> bool:
    """Whether a column name, such as `de`, `text_fr`, `German sentence` or `德语`, names a third language."""
    words = set(re.split(r"[\W_]+", name.casefold()))
    codes = _OTHER_LANGUAGE_CODES if allow_ambiguous else _OTHER_LANGUAGE_CODES - _AMBIGUOUS_CODES
    if len(name.split()) > 1 and len(words - _COLUMN_WORDS - {""}) > 1:  # a phrase, such as "Mr Smith"
        codes = frozenset()
    return bool(words & codes or words & _OTHER_LANGUAGE_NAMES or _CHINESE_NAME.search(name))


def is_other_language_tag(tag: str) -> bool:
    """Whether a language attribute, such as `de-DE` or `german`, names a third language."""
    match = _TAG.fullmatch(tag := tag.strip().casefold())
    return match[1] in _OTHER_LANGUAGE_CODES if match else tag in _OTHER_LANGUAGE_NAMES


def find_file_language(file: str, chinese_file: str) -> str:
    """Return the language tag in the name of `file`, which is aligned with `chinese_file`, or "" if it has none."""
    words, chinese_file_words = (re.split(r"[\W_]+", PurePath(name).name.casefold()) for name in (file, chinese_file))
    distinct_words = [word for word in words if words.count(word) > chinese_file_words.count(word)]
    suffixes = [part for part in PurePath(file).name.casefold().split(".")[1:] if part not in _FORMAT_SUFFIXES]
    tags = [tag for tag in suffixes[-1:] if tag.partition("-")[0] not in _AMBIGUOUS_CODES]
    # If the Chinese file's name has a language code, the word that differs is this file's code.
    if any(
        get_language_from_code(word) == "zh" and chinese_file_words.count(word) > words.count(word)
        for word in chinese_file_words
    ):
        tags += distinct_words
    english_tags = [tag for tag in (*distinct_words, *suffixes[-1:]) if get_language_from_code(tag) == "en"]
    return next(iter(english_tags or filter(is_other_language_tag, tags)), "")


def looks_like_other_language(texts: Iterable[str]) -> bool:
    """Whether text in Latin script has far more function words of other languages than of English."""
    words = [word for text in texts for word in re.findall(r"\w+", text[:300].casefold())]
    other_words = [word for word in words if word in _OTHER_WORDS]
    english_count = sum(word in _ENGLISH_WORDS for word in words)
    return len(other_words) >= max(_MIN_OTHER_WORDS, 2 * english_count, len(words) / 12) and len(set(other_words)) > 3


def require_english(file: str, tag: str, texts: Iterable[str]) -> None:
    """Raise OtherLanguageError if `tag`, or else the sample `texts`, shows that `file` is not English."""
    if is_other_language_tag(tag):
        raise OtherLanguageError(f"{file} is marked as {tag!r}, not English. Give Chinese–English translations.")
    if get_language_from_code(tag) != "en" and looks_like_other_language(texts):
        raise OtherLanguageError(
            t"{file}: the text in Latin script does not look English. If it is, add {COLUMNS_HINT} (1,2 or 2,1)."
        )


def detect_sample_language(texts: Iterable[str]) -> Language | None:
    """Return the majority language of `texts` by script, or None for numbers and other scripts."""
    prefixes = [prefix for text in texts if any(map(str.isalpha, prefix := text[:_SCRIPT_PREFIX_LENGTH]))]
    # Japanese has Han characters too.
    languages = [None if _KANA_OR_HANGUL.search(text) else detect_language(text) for text in prefixes]
    # Chinese software strings are often mostly English words, so any Han character counts towards Chinese.
    han_count = sum(bool(_HAN_CHARACTER.search(text)) for text in prefixes)
    if not prefixes or languages.count(None) * 2 > len(prefixes):
        return None
    return "zh" if "zh" in languages and han_count * 2 >= len(prefixes) else "en"


def is_bilingual(cells: list[str]) -> bool:
    """Whether `cells` has both a Chinese and an English cell."""
    return {"zh", "en"} <= {detect_sample_language([cell]) for cell in cells}


def find_chinese_index(first_texts: list[str], second_texts: list[str], columns: list[str]) -> int | None:
    """Return the index of the Chinese sample, 0 or 1, by script or else by `columns`. None if undetermined."""
    languages = [detect_sample_language(first_texts), detect_sample_language(second_texts)]
    if set(languages) == {"zh", "en"}:
        return languages.index("zh")
    return columns.index("1") if sorted(columns) == ["1", "2"] else None
