"""Finding amounts with a scale word, such as 3.5亿 or "two million", and converting them exactly."""

import re
from collections.abc import Iterator
from decimal import Decimal, localcontext

from keras_nmt.text.languages import Language, get_opposite_language
from keras_nmt.text.numerals import (
    BELOW_100,
    CURRENCY,
    DECIMAL_NUMBER,
    MAX_NUMERAL_LENGTH,
    ONES,
    SIGN,
    format_number,
    get_shared_scales,
    parse_numeral,
)
from keras_nmt.text.placeholders import Span

_LARGE_UNIT = "[万萬亿億]"
_DIGIT = "[一二两兩三四五六七八九]"
_COEFFICIENT = rf"(?:{DECIMAL_NUMBER}|{_DIGIT}|零(?=[点點]))"
_DECIMALS = rf"[点點](?:零|{_DIGIT})++(?={_LARGE_UNIT})"
# 千克 is a kilogram, and the 百 of 3万百姓 starts a word.
_UNIT = rf"(?:(?<!{_LARGE_UNIT})(?:[十百]|千(?![克米瓦卡伏焦赫帕]))|[多余餘]?{_LARGE_UNIT})"
# The 一 of 两万一个月 ("a month") and the 两 of 三万两 ("taels") are not digits.
_NON_DIGIT_WORD = rf"(?<={_LARGE_UNIT})(?:一(?![十百千万萬元块塊])(?u:\w)|[两兩](?![百千万萬]))"
_CHINESE_NUMERAL = rf"""
    (?<! {_DIGIT} | {_LARGE_UNIT} | [零十百千几幾第] )
    (?: (?:{_COEFFICIENT}|(?=十)) (?:{_DECIMALS})?
        (?: {_UNIT}++ (?: 零?(?!{_NON_DIGIT_WORD}){_COEFFICIENT} | 零(?=十) )? (?:{_DECIMALS})? )++
      | {DECIMAL_NUMBER} [ ] [百千]? {_LARGE_UNIT}++ )
"""

_SCALE = r"(?:thousand|[mb]illion|trillion)\b"
_BELOW_1000 = rf"(?:{BELOW_100}|a\b)(?:[ -]hundred(?:[ ](?:and[ ])?{BELOW_100})?)?"
_ENGLISH_NUMERAL = rf"""(?i:
    {DECIMAL_NUMBER} (?:[ ]hundred)? (?:[ \xa0-]?{_SCALE}){{1,2}}
  | (?<=[$€£¥]) {DECIMAL_NUMBER} (?:k|[mb]n?)\b                                          # $5M, but not 5m
  | \b(?:half[ ])? {_BELOW_1000}                                                 # two
    (?: [ ]and[ ]a[ ]half | [ ]point(?:[ ](?:zero|{ONES})){{1,6}} )?
    (?: [ -]{_SCALE} ){{1,2}}                                                    # million
    (?: ,?[ ](?!a\b){_BELOW_1000}[ ]{_SCALE} ){{0,3}}                            # three thousand
    (?: (?: (?<=thousand)[ ] | [ ]and[ ] | ,?[ ](?=\w+[ ]hundred) )              # and
        (?!a\b) (?>{_BELOW_1000}) (?![ ]{_SCALE}) )?                             # four
)"""

_PREFIX = rf"(?P<sign>{SIGN})?(?P<currency>{CURRENCY})?(?<![\d.])(?<!\d,(?=\d{{3}}))"
_AMOUNT_PATTERNS = {
    "zh": f"(?ax){_PREFIX}(?P<numeral>{_CHINESE_NUMERAL})",
    "en": f"(?ax){_PREFIX}(?P<numeral>{_ENGLISH_NUMERAL})",
}
_SCALE_WORD_PATTERNS = {"zh": rf"{_LARGE_UNIT}|\d ?千", "en": r"(?i)illion|thousand|\d(?:k|[mb]n?)\b"}
_EXCLUDED_EXPRESSION = rf"""(?ix)
    十[万萬](?:火急|八千里|分) | (?<=怕)一[万萬] | (?<=thanks[ ])a[ ]  # idioms
  | .千[万萬](?:[别別记記]|不[要可])  # "be sure to"
  | (?<=[周週期拜]) {_DIGIT} (?:千[万萬]|[万萬]一)  # a weekday
  | (?<=[数數上])十 | \w{{1,4}}{_LARGE_UNIT}{_DIGIT}{{2}}  # approximate amounts
  | \w{{1,3}}{_LARGE_UNIT}分之 | (?<=of[ ])a[ ]  # fractions
"""
_RANGE_START = rf"""(?ax)
    (?<![\w.,:/几幾百千万萬亿億-]) (?P<between>[Bb]etween[ ])? (?P<currency>{CURRENCY})?
    (?P<numeral> {DECIMAL_NUMBER} | (?i:{_BELOW_1000}) | (?:{_DIGIT}|[十百千])++ )
    (?: [ ]?(?P<dash>[-–—~])[ ]? | [ ]?[到至或][ ]? | [ ](?(between)and|(?:to|or))[ ] ) \Z
"""
_MAX_RANGE_START_LENGTH = 40  # characters
_CURRENCY_NAMES = {"$": "美元", "US$": "美元", "HK$": "港元", "€": "欧元", "£": "英镑"}


def find_amounts(text: str, source_language: Language) -> list[Span]:
    """Find exact amounts and convert them to the scale words of the opposite language.

    Args:
        text: Text with half-width digits.
        source_language: The language of `text`.

    Returns:
        One span per amount, in order. The output for 3.5亿 is `350 million`.
    """
    if not re.search(_SCALE_WORD_PATTERNS[source_language], text):
        return []
    with localcontext(prec=2 * MAX_NUMERAL_LENGTH):  # enough precision to prevent rounding
        return [
            span
            for match in re.finditer(_AMOUNT_PATTERNS[source_language], text)
            for span in _convert_amount(match, source_language)
        ]


def _convert_amount(amount: re.Match[str], source_language: Language) -> Iterator[Span]:
    """Yield the span of `amount`, preceded by a span for its range's lower bound unless a dash joins them."""
    text, numeral, target_language = amount.string, amount["numeral"], get_opposite_language(source_language)
    value = parse_numeral(numeral)
    if value is None or not re.search(_SCALE_WORD_PATTERNS[source_language], numeral):
        return
    if re.compile(_EXCLUDED_EXPRESSION).match(text, amount.start("numeral")):
        return
    if value < 10_000 and not numeral[0].isdigit():  # the model translates "two thousand" itself
        return
    start, currency, formatted_number = amount.start(), amount["currency"], format_number(value, target_language)
    range_match = re.compile(_RANGE_START).search(text, max(0, start - _MAX_RANGE_START_LENGTH), start)
    if range_match and (lower_bound := _scale_lower_bound(range_match["numeral"], numeral, value)):
        range_start = range_match.end("between") if range_match["between"] else range_match.start()
        if range_match["dash"]:
            start, formatted_number = range_start, f"{format_number(lower_bound, target_language)}–{formatted_number}"
            currency = currency or range_match["currency"]
        else:
            output = _add_currency(
                format_number(lower_bound, target_language), range_match["currency"], target_language
            )
            yield Span(range_start, range_match.end("numeral"), output)
    prefix = ("over " if re.search("[多余餘]", numeral) else "") + (amount["sign"] or "")
    yield Span(start, amount.end(), prefix + _add_currency(formatted_number, currency, target_language))


def _scale_lower_bound(lower_numeral: str, upper_numeral: str, upper_bound: Decimal) -> Decimal | None:
    """Return 30,000 for the `3` of `3到5万`, or None if the lower bound inherits no scale, as in `3000到5万`."""
    lower_bound = parse_numeral(lower_numeral) or Decimal(0)
    return next(
        (lower_bound * scale for scale in get_shared_scales(upper_numeral) if lower_bound * scale < upper_bound), None
    )


def _add_currency(formatted_number: str, currency: str | None, target_language: Language) -> str:
    if target_language == "zh" and currency in _CURRENCY_NAMES:
        return formatted_number + _CURRENCY_NAMES[currency]
    return (currency or "") + formatted_number
