"""Parsing and formatting numerals, which Chinese groups by 10,000 and English by 1,000."""

import re
from decimal import Decimal
from math import prod

from keras_nmt.text.languages import Language

MAX_NUMERAL_LENGTH = 150  # characters

# Regular expression fragments.
ONES = "one|two|three|four|five|six|seven|eight|nine"
TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
BELOW_100 = rf"(?:(?:{TENS})(?:[ -](?:{ONES})\b)?|{TEENS}|{ONES})\b"
SIGN = r"(?<![\w)%年月日号號点點时時岁歲千万萬亿億-])[-+−±]"  # after these, a dash denotes a range
CURRENCY = r"(?:\b[A-Z]{1,3})?[$€£¥₩₹₽]"
DECIMAL_NUMBER = r"[0-9]++(?:,[0-9]{3}(?![0-9]))*+(?:\.[0-9]++)?+"

_CARDINAL_VALUES = {
    **{word: value for value, word in enumerate(f"zero|{ONES}|{TEENS}".split("|"))},
    **{word: 10 * value for value, word in enumerate(TENS.split("|"), 2)},
    **{character: value for value, character in enumerate("零一二三四五六七八九")},
    **{"〇": 0, "两": 2, "兩": 2, "a": 1},
}
_UNIT_VALUES = {
    **{"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8},
    **{"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9, "trillion": 10**12},
    **{"k": 1000, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9},
}
_SCALE_WORDS: dict[Language, dict[int, str]] = {
    "en": {10**12: " trillion", 10**9: " billion", 10**6: " million"},
    "zh": {10**12: "万亿", 10**8: "亿", 10**4: "万"},
}
_NUMERAL_TOKEN = rf"{DECIMAL_NUMBER}|and a half|half a|[a-z]+|[^ -~]"


def parse_numeral(numeral: str) -> Decimal | None:
    """Parse a Chinese or English numeral.

    Args:
        numeral: Digits, words or both, such as `1亿2000万`, `三万五` or `two and a half million`.

    Returns:
        The exact value, or None if `numeral` is not a single number or exceeds `MAX_NUMERAL_LENGTH`.
    """
    if len(numeral) > MAX_NUMERAL_LENGTH:
        return None
    groups: list[tuple[Decimal, int]] = []  # (value, unit) of each completed group, by descending unit
    coefficient = Decimal(0)
    digit_weight = Decimal(1)  # of the next digit; below 1 after a decimal point
    for word in re.findall(_NUMERAL_TOKEN, numeral.lower()):
        if unit := _UNIT_VALUES.get(word):
            while groups and groups[-1][1] < unit:
                coefficient += groups.pop()[0]
            if groups and groups[-1][1] == unit:
                return None
            if word == "十" and not coefficient:  # 十五 is short for 一十五
                coefficient = Decimal(1)
            groups.append((coefficient * unit, unit))
            coefficient, digit_weight = Decimal(0), Decimal(1)
        elif word in ("点", "點", "point"):
            digit_weight = Decimal("0.1")
        elif "half" in word:
            coefficient += Decimal("0.5")
        elif word in _CARDINAL_VALUES:
            coefficient += _CARDINAL_VALUES[word] * digit_weight
            digit_weight = digit_weight / 10 if digit_weight < 1 else digit_weight
        elif word[0] in "0123456789":
            coefficient += Decimal(word.replace(",", ""))
    if groups and coefficient >= groups[-1][1]:
        return None
    if re.search("[百千万萬亿億][^十百千万萬亿億]$", numeral):  # 三万五 is short for 三万五千
        coefficient *= groups[-1][1] // 10
    return sum((value for value, _ in groups), coefficient)


def get_shared_scales(numeral: str) -> list[int]:
    """Return the scales that a range's lower bound can inherit from its upper bound: 千万 and 万 in `3到5千万`."""
    units = [_UNIT_VALUES[word] for word in re.findall(_NUMERAL_TOKEN, numeral.lower()) if word in _UNIT_VALUES]
    return [prod(units[start:]) for start in range(len(units)) if units[start:] == sorted(units[start:])]


def format_number(value: Decimal, language: Language) -> str:
    """Format `value` with the largest scale word of `language` that is exact to three decimals, or else in digits."""
    for scale, word in _SCALE_WORDS[language].items():
        if value >= scale and value % (scale // 1000) == 0:
            return _format_digits(value / scale, language) + word
    return _format_digits(value, language)


def _format_digits(value: Decimal, language: Language) -> str:
    return format(value.normalize(), ",f" if language == "en" else "f")
