"""Splitting a line into sentences, and a long sentence into pieces. The parts concatenate to the input."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import ceil

from keras_nmt.text.languages import Language

OBJECT_REPLACEMENT = "\ufffc"  # represents a masked span in the input of `split_sentences`

_CLOSING_PUNCTUATION = "”’」』）)】\\]"
# Bracketed titles and parentheticals are matched too, so that the terminators inside them are skipped.
_TERMINATOR = re.compile(
    rf"""(?x)
    《[^《》]{{0,60}}+》 | （[^（）]{{0,60}}(?<![。！？])） | \([^()]{{0,60}}(?<![.!?])\)
  | (?P<stop>[。！？.!?…]++) (?P<closers>(?:[{_CLOSING_PUNCTUATION}]|["'](?!\w))*+) (?P<space>\s*+)
    """
)
# A terminator that is followed by text. Most lines have none.
_INNER_TERMINATOR = re.compile(r"[。！？.!?…][^。！？.!?…]")
_LAST_WORD = re.compile(r"(?<![A-Za-z.'’])[A-Za-z.]+\Z")
_NON_FINAL_ABBREVIATION = re.compile(
    r"(?i)mrs?|ms|dr|prof|mt|rev|gen|gov|sen|capt|col|lt|sgt|messrs|vs?|cf|e\.g|i\.e|approx"
)
_AMBIGUOUS_ABBREVIATION = re.compile(
    r"(?i)(?:[a-z]\.)*[a-z]|ph\.d|etc|al|inc|ltd|co|corp|bros|jr|sr|st|ave|rd|blvd|dept|univ|ft|lbs?|oz"
)
_NUMERIC_ABBREVIATION = re.compile(
    r"(?i)nos?|figs?|vol|pp|ch|sec|art|eq|tel|ca|jan|feb|mar|apr|ju[nl]|aug|sept?|oct|nov|dec"
)
_SENTENCE_STARTER = re.compile(
    r"[“\"]?(?:I|You|He|She|It|We|They|The|This|That|These|Those|There|An?|My|Your|His|Her|Our|Their|But|And|So"
    r"|Then|However|If|In|On|At|What|When|Where|Who|Why|How|Do|Did|Is|Are|Can|Please|Let)\b(?!\.)"
)
_ENGLISH_SPEECH_TAG = re.compile(r"(?:\w+ ){1,2}(?:said|says|asked|asks|replied|shouted|cried|answered|whispered)[.,]")
_CHINESE_CONTINUATION = re.compile(r"[，、；：,;:]|(?<=[”」』）)\"])的")
_CHINESE_SPEECH_TAG = re.compile(r"(?<=[”」\"])\w{1,8}(?<!知)[说說问問道喊叫答][。，]")

_CLAUSE_END = re.compile(rf"(?:[，；：。！？]|[,;:](?!\d)|[.!?](?=\s)|[—…]++)[{_CLOSING_PUNCTUATION}]*+\s*+")
_WORD_END = re.compile(r"、|\s++")


def split_sentences(line: str, language: Language) -> list[str]:
    """Split `line` by the rules of `language`. Each sentence includes its trailing whitespace."""
    if not _INNER_TERMINATOR.search(line):
        return [line]
    boundaries = [0]
    quote_count = scan_offset = 0
    for match in _TERMINATOR.finditer(line):
        if not match["stop"]:
            continue
        end = match.end()
        if language == "zh":
            # Without spaces, only parity determines whether a straight quote closes this sentence or opens the next.
            quote_count += line.count('"', scan_offset, end)
            scan_offset = end
            end += quote_count % 2 and line.startswith('"', end)
        if end < len(line) and _is_sentence_boundary(match, end, boundaries[-1], language):
            boundaries.append(end)
    return [line[start:end] for start, end in pairwise([*boundaries, len(line)])]


def _is_sentence_boundary(match: re.Match[str], end: int, sentence_start: int, language: Language) -> bool:
    line, punctuation = match.string, match["stop"]
    if match.start() == sentence_start or punctuation.endswith(("..", "…")):
        return False
    follows_latin = line[match.start() - 1].isascii() or line[match.start() - 1] == OBJECT_REPLACEMENT
    if not punctuation.isascii() or (language == "zh" and (punctuation != "." or not follows_latin)):
        has_chinese_speech_tag = line[sentence_start] in '“「"' and _CHINESE_SPEECH_TAG.match(line, end)
        return not (has_chinese_speech_tag or _CHINESE_CONTINUATION.match(line, end))
    has_speech_tag = match["closers"] and _ENGLISH_SPEECH_TAG.match(line, end, end + 60)
    if not match["space"] or line[end] in ".,;:" or has_speech_tag:
        return False
    # A lower-case letter continues the sentence, unless the sentence also starts in lower case.
    if line[end].islower() and (match["closers"] or not line[sentence_start].islower()):
        return False
    word_match = _LAST_WORD.search(line, max(0, match.start() - 12), match.start())
    return not (
        word_match and match[0].rstrip() == "." and _is_non_final_abbreviation(word_match[0], line[end : end + 12])
    )


def _is_non_final_abbreviation(word: str, following_text: str) -> bool:
    """Return whether the full stop after `word` marks an abbreviation within the sentence."""
    if _NON_FINAL_ABBREVIATION.fullmatch(word):
        return True
    if _AMBIGUOUS_ABBREVIATION.fullmatch(word):
        return not _SENTENCE_STARTER.match(following_text)
    return bool(_NUMERIC_ABBREVIATION.fullmatch(word)) and following_text[0] in f"0123456789{OBJECT_REPLACEMENT}"


def split_to_fit(sentence: str, is_within_limit: Callable[[str], bool]) -> list[str]:
    """Split a sentence into pieces of similar length, preferring clause boundaries, then word boundaries.

    Args:
        sentence: The text to split.
        is_within_limit: Returns whether a text is short enough. Its arguments are about as long as a piece, so the
            total time is linear.

    Returns:
        Pieces that satisfy `is_within_limit`, except for single characters that exceed the limit.
    """
    pieces: list[str] = []
    start, window_length = 0, 256
    while True:
        while is_within_limit(sentence[start : start + window_length]):
            if start + window_length >= len(sentence):
                return [*pieces, sentence[start:]]
            window_length *= 2
        length = _choose_piece_length(sentence[start : start + window_length], len(sentence) - start, is_within_limit)
        pieces.append(sentence[start : start + length])
        start, window_length = start + length, length * 3 // 2 + 1
        if start >= len(sentence):
            return pieces


def _choose_piece_length(window_text: str, remaining_length: int, is_within_limit: Callable[[str], bool]) -> int:
    """Choose the split offset in `window_text`, the over-limit prefix of a text of `remaining_length` characters."""
    for boundary_pattern in (_CLAUSE_END, _WORD_END, None):
        boundaries: Sequence[int] = range(1, len(window_text))
        if boundary_pattern:
            boundaries = [match.end() for match in boundary_pattern.finditer(window_text) if match.start()]
        valid_count = bisect_left(boundaries, True, key=lambda offset: not is_within_limit(window_text[:offset]))
        if valid_boundaries := boundaries[:valid_count]:
            balanced_length = remaining_length / ceil(remaining_length / valid_boundaries[-1])
            return min(valid_boundaries, key=lambda offset: abs(offset - balanced_length))
    return 1
