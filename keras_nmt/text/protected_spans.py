"""Finding the spans that bypass the model: URLs, email addresses, code, emoji, identifiers and numbers.

Patterns are strings that `re` compiles on first use, because many runs do not need them. For linear search time,
each is bounded in length, stops at its own opening character, or starts only at a token boundary. `++` and `*+`
are possessive quantifiers, which do not backtrack.
"""

import re
from collections.abc import Iterator

from keras_nmt.text.languages import LATIN, Language
from keras_nmt.text.numbers import find_numbers
from keras_nmt.text.placeholders import Span, merge_overlaps

# Most sentences contain only words and common punctuation. This pattern rejects them before the full scan.
_PREFILTER = re.compile(
    r"[^A-Za-z ,.?!'\"’“”，。？！、：；\u4e00-\u9fff]|[万萬亿億]"
    r"|[A-Z](?<=[A-Za-z].)|\.[A-Za-z]|illion|housand"
)

_URL_CHARACTER = r"[\w\-.~:/?#@!$&'*+,;=%|]"
# Chinese adjacent to a URL is part of it only as a query value, an article name or a path segment.
_HAN_RUN = r"[^\x00-\u4dff\ua000-\U0010ffff]++"
_URL = rf"""
    (?: (?<![A-Za-z])[A-Za-z]{{2,12}}:// | \bwww\.(?=\w) | \bmailto:
      | (?<![\w.@-])(?:[\w-]++\.){{1,5}}[a-z]{{2,12}}(?::\d+)?(?=/|\?\w+=) | \blocalhost: )
    (?: {_URL_CHARACTER} | [À-ɏ] | \({_URL_CHARACTER}*+\) | \[{_URL_CHARACTER}*+\] | \{{\w*+\}}
      | (?:(?<==)|(?<=/wiki/|/item/)) {_HAN_RUN} | (?<=/) {_HAN_RUN} (?=/|\.[a-z]) )+
    (?<![.:?!',;*|])
"""
_EMAIL = r"(?<![\w.+%-]) [\w.+%-]++ @ [\w-]++ (?:\.[\w-]++)++"
_INLINE_CODE = r"(?<!`) (?P<ticks>`{1,3}+) (?!`) .{1,1000}? (?<!`)(?P=ticks)(?!`)"
_FORMAT_FIELD = r"""
    \{\{ [^{}]*+ \}\} | \{% [^{}]*+ (?<=%)\} | [$%\#]?\{ [^{}\s]*+ \} | \{[\w ]++\}
  | \$[A-Za-z_]\w*+ | %[A-Z_]{2,}+% | %%
  | (?<!\d) % (?:\d{1,2}\$|\(\w++\))? [-+\#]? \d{0,3} (?:\.\d{1,2})? (?:l{0,2}[sdifuxXeEgcr@]) (?![a-z]{2})
  | (?<![\w\#]) %[1-9]\b | \\[nrt](?![a-z]*[\\.]\w)
"""
_MARKUP = r"""
    </?[A-Za-z][\w:.-]*+ (?:\s[^<>=]*+=[^<>]*+ | \s*+/? | \s[a-z]++) > | </?\d{1,2}/?> | <!--[^<>]*+(?<=--)>
  | &(?:[A-Za-z]\w{1,30}|\#\d{1,7}|\#[xX][\dA-Fa-f]{1,6});
"""
_PICTOGRAPH = r"[‼⁉\u231a-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"
_EMOJI = rf"""
    (?: (?:{_PICTOGRAPH} | [\d\#*]\ufe0f?\u20e3 | [©®\u2100-\u3299]\ufe0f)
        (?:[\ufe0e\ufe0f\U000e0020-\U000e007f] | \u200d)*+ )++
"""
# The pipeline uses these code points as masks, so literal occurrences in the input must be masked too.
_RESERVED_CHARACTERS = r"[\ue000-\uf8ff\ufdd0-\ufdef\ufffc\U000f0000-\U0010ffff]++"
# In "wait--what" the dashes follow a word character, so they do not start an option.
_COMMAND_OPTION = r"""
    (?<![!-'*-Z^-z])
    (?: --[A-Za-z][\w-]*+ (?:=[\w/-]++(?:[.,:][\w/-]++)*+)? | -(?:[a-z]{1,3}|[A-HJ-Z])\b(?![-']) )
"""
_MENTION_OR_HASHTAG = r"(?<![\w&\#]) (?: @\w++(?:[.-]\w++)*+ | \#\d*+[A-Za-z]\w*+ )"
_PATH_ROOT = r"(?<![\w.]) (?: [A-Za-z]:[\\/] | ~/ | \.{1,2}[\\/] | /\.? | \\\\ | (?<![!-'*-~])\*?\.(?=[a-z]) )"
_NAME = rf"[{LATIN}\d_]++"
# A run of Latin letters, digits and identifier punctuation, which `_get_identifier_length` classifies.
_TOKEN = rf"""
    (?:{_PATH_ROOT})? {_NAME} (?: (?:[-./\\]|::|[\\/]\.) {_NAME} )*+
    (?: \(\) | \+\+(?!\w\w) | (?<=\b[A-G])\# )?
"""
_VERBATIM = "|".join(
    (
        _URL,
        _EMAIL,
        _INLINE_CODE,
        _FORMAT_FIELD,
        _MARKUP,
        _EMOJI,
        _RESERVED_CHARACTERS,
        _MENTION_OR_HASHTAG,
        _COMMAND_OPTION,
    )
)
_SCANNER = rf"(?ax) {_VERBATIM} | (?P<token>{_TOKEN})"

_PROSE = r"""(?ax)
    (?i: [\d.]++ (?:st|nd|rd|th|s|[ap]\.?m|[mb]illion) )     # 3rd, 1990s, 5pm
  | (?: No | Fig ) \.\d++
  | (?: Ma?c|De|Di|Du|La|Le|Van|Fitz ) [A-Z][a-z]++          # McDonald
  | (?: [A-Za-z]\. )++ [A-Za-z] | Ph\.?D | [A-Z]{2,}+s       # e.g., U.S., DVDs
  | (?: [A-Za-z]++ | \d++ ) \. [A-Z][a-z]*+                      # a full stop with no space after it
"""
_CODE_LIKE = r"""(?ax)
    [_\\+\#(:] | ^[.~/*] | [a-z][A-Z] | [A-Za-z]\d | \d[A-Za-z] | [A-Za-z][./]\d | \.[A-Za-z]
"""
# COVID-19 and utf-8, but not under-18.
_NUMBERED_NAME = r"""(?ix)
    (?! (?:under|over|top|mid|pre|post|early|late|an?|\w+illion|thousand)- )
    (?:[a-z]++-)++ \d++ (?![a-z]|-year)
"""
_ADJECTIVE_ENDING = "[a-z]{3,}ed|like|free|specific|positive|negative"
# In GDP3.5万亿 the digits belong to the amount.
_ACRONYM_BEFORE_AMOUNT = r"[A-Z]{2,}+[\d.]++[十百千多余]*[万萬亿億]"


def find_protected_spans(text: str, source_language: Language) -> list[Span]:
    """Find the spans that must be masked.

    Args:
        text: Raw text, before normalization.
        source_language: The language of `text`, which determines how amounts are converted.

    Returns:
        Disjoint spans, in order.
    """
    if not _PREFILTER.search(text):
        return []
    return merge_overlaps([*find_numbers(text, source_language), *_find_verbatim_spans(text)], text)


def _find_verbatim_spans(text: str) -> Iterator[Span]:
    for match in re.finditer(_SCANNER, text):
        start, end = match.span()
        if match["token"]:
            end = start + _get_identifier_length(match["token"])
            if end == start or re.compile(_ACRONYM_BEFORE_AMOUNT).match(text, start):
                continue
        yield Span(start, end, text[start:end])


def _get_identifier_length(token: str) -> int:
    """Return the length of the identifier that starts `token`: 0 for a word, 8 for `COVID-19-related`."""
    if token.isalpha() and token[1:] == token[1:].lower():
        return 0
    parts = token.split("-")
    is_code_like = any(re.search(_CODE_LIKE, part) and not re.fullmatch(_PROSE, part) for part in parts)
    if not is_code_like and not re.match(_NUMBERED_NAME, token):
        return 0
    if len(parts) > 1 and re.fullmatch(_ADJECTIVE_ENDING, parts[-1]):
        return len(token) - len(parts[-1]) - 1
    return len(token)
