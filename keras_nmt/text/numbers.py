"""Finding the numbers to mask, and verifying that a translation contains the unmasked numbers."""

import re
from collections import Counter
from collections.abc import Iterator

from keras_nmt.text.amounts import find_amounts
from keras_nmt.text.languages import LANGUAGES, Language
from keras_nmt.text.numerals import BELOW_100, CURRENCY, DECIMAL_NUMBER, ONES, SIGN, TENS, parse_numeral
from keras_nmt.text.placeholders import Span, merge_overlaps

_HALF_WIDTH_TABLE = str.maketrans("０１２３４５６７８９％．：＄￥＋－～／", "0123456789%.:$¥+-~/")

_SUFFIX = r"(?:[ ]?[%‰](?![a-z(]\b)|[⁰¹²³⁴-⁹⁺⁻¼-¾⅐-⅞]++|°[CF]?|[℃℉€])"
_PHONE_NUMBER = r"""
    (?: \+\d{1,3}[ -]? (?:\(\d{1,4}\)|\d{1,4}) (?:[ -]\d{2,8}){1,4}
      | \(\d{2,4}\)[ ]?\d{3,4}[ -]?\d{3,4}
      | \d{3,4}[ ]\d{4}[ ]\d{4} )
    (?![\d%]|[.,]\d)
"""
# The named groups are the numbers that the model translates unmasked.
_NUMBER = rf"""(?ax)
    {_PHONE_NUMBER}
  | (?P<ordinal> \d++ ) (?:st|nd|rd|th)\b
  | (?P<decade> (?:\d\d)?\d0 ) s\b
  | (?P<small> \d{{1,2}}+ ) (?! [-–~:/.,×]?\d | {_SUFFIX} | [ ]000\b )
  | (?:{SIGN})? (?:{CURRENCY})? \d++ {_SUFFIX}?
    (?: (?: [-–~](?:{CURRENCY})? | [:/.,×] | [ ](?=000\b) ) \d++ {_SUFFIX}? )*+
"""

# An imported model copies these more reliably than a placeholder, and uses them as context.
PLAIN_NUMBER = re.compile(rf"(?!0\d)({DECIMAL_NUMBER})%?")

_ORDINALS = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth"
_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_VALUES_BY_WORD = {
    **{word: [value] for value, word in enumerate(_ORDINALS.split("|"), 1)},
    **{word: [value] for value, month in enumerate(_MONTHS.split("|"), 1) for word in (month, month[:3])},
    **{word: [0] for word in ("zero", "零", "〇")},
    **{word: [1] for word in ("a", "an", "once", "single", "首")},
    **{word: [2] for word in ("twice", "both", "double", "couple", "pair", "俩", "双", "雙")},
    **{word: [12] for word in ("dozen", "noon", "midnight")},
    **{"thrice": [3], "triple": [3], "Sept": [9], "decade": [10]},
    **{"quarter": [15, 45], "刻": [15, 45], "half": [30], "半": [30]},
}
_NUMBER_EXPRESSION = rf"""(?ax)
    (?P<figure>{DECIMAL_NUMBER})
  | (?P<chinese>[一二两兩三四五六七八九十][零一二三四五六七八九十百千]*+)
  | (?i: (?P<tens>\b(?:{TENS})[ -](?=(?:{ONES}|{_ORDINALS})\b))? (?P<word>[a-z]++|[^ -~]) )
"""


def find_numbers(text: str, source_language: Language) -> list[Span]:
    """Return the spans of the numbers to mask in `text`, in order. Excludes small integers, ordinals and decades."""
    half_width_text = text.translate(_HALF_WIDTH_TABLE)
    amounts = find_amounts(half_width_text, source_language)
    number_spans = [
        Span(*match.span(), match[0])
        for match in _find_numbers_outside(amounts, half_width_text)
        if not match.lastgroup or not text.startswith(match[0], match.start())  # full-width, even if small
    ]
    return merge_overlaps([*amounts, *number_spans], text)


def _find_numbers_outside(amounts: list[Span], text: str) -> Iterator[re.Match[str]]:
    """Match numbers with `amounts` blanked out, so that `3000-5万` does not match as the range 3000-5."""
    if amounts:
        characters = list(text)
        for start, end, _ in amounts:
            characters[start:end] = "_" * (end - start)
        text = "".join(characters)
    return re.finditer(_NUMBER, text)


def find_missing_numbers(source_text: str, translation: str) -> list[Span]:
    """Find the small integers and plain numbers that a translation contains neither as digits nor as words.

    Args:
        source_text: The source, either masked or unmasked.
        translation: Its translation, which must be masked if and only if `source_text` is.

    Returns:
        The spans of the missing numbers in `source_text`, in order.
    """
    if not re.search("[0-9]", source_text):
        return []
    amounts = [amount for language in LANGUAGES for amount in find_amounts(source_text, language)]
    value_counts = Counter(_extract_values(translation))
    missing_spans = []
    for match in _find_numbers_outside(amounts, source_text):
        if group_name := match.lastgroup:
            if value := next(filter(value_counts.get, _get_equivalent_values(match, group_name)), None):
                value_counts[value] -= 1
            else:
                suffix = "年代" if group_name == "decade" and len(match[group_name]) == 4 else ""
                missing_spans.append(Span(*match.span(), match[group_name] + suffix))
        elif plain_match := PLAIN_NUMBER.fullmatch(match[0]):
            if value_counts[value := _canonicalize_digits(plain_match[1])]:
                value_counts[value] -= 1
            else:
                missing_spans.append(Span(*match.span(), match[0]))
    return missing_spans


def _get_equivalent_values(match: re.Match[str], group_name: str) -> Iterator[str]:
    """Yield the values that a correct translation may contain for `match`."""
    digits = match[group_name]
    yield _canonicalize_digits(digits)
    if group_name == "decade":
        yield digits[-2:]  # the 1990s are 20世纪90年代
    elif group_name == "small" and re.compile(r"(?i) ?(?:[点點时時]|p\.?m\b)").match(match.string, match.end()):
        yield str((int(digits) + 12) % 24)  # 15点 is 3 p.m.


def _extract_values(text: str) -> Iterator[str]:
    """Yield every value that `text` may express, as a string because `int` limits the number of digits."""
    for match in re.finditer(_NUMBER_EXPRESSION, text.translate(_HALF_WIDTH_TABLE)):
        if match["figure"]:
            yield _canonicalize_digits(match["figure"])
        elif match["chinese"]:
            yield str(parse_numeral(match["chinese"]))
        else:
            tens = parse_numeral(match["tens"] or "") or 0
            yield from (str(tens + value) for value in _get_word_values(match["word"]))


def _get_word_values(word: str) -> list[int]:
    cardinal = re.sub("ie(?:th|s)$", "y", word.lower()).removesuffix("th")  # twentieth, nineties, sixth
    if re.fullmatch(BELOW_100, cardinal):
        return [int(parse_numeral(cardinal) or 0)]
    return _VALUES_BY_WORD.get(word) or _VALUES_BY_WORD.get(word.lower(), [])


def _canonicalize_digits(digits: str) -> str:
    return digits.replace(",", "").lstrip("0") or "0"
