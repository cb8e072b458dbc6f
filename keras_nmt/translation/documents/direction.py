"""Choosing one translation direction for a whole document."""

import math
import re
from collections.abc import Iterable

from keras_nmt.text.languages import HAN, LANGUAGES, LATIN_WITH_FULL_WIDTH, Language
from keras_nmt.translation.segmenter import detect_line_language

_WORD_PATTERNS = {"zh": re.compile(f"[{HAN}]"), "en": re.compile(f"[{LATIN_WITH_FULL_WIDTH}]+")}
_SENTENCE_TERMINATORS = tuple(".?!。？！")
_MIN_SENTENCE_WORDS = 4


def detect_document_language(texts: Iterable[str]) -> Language | None:
    """Return the main language of a document's passages, or None if they have no words. A tie goes to Chinese.

    Each passage votes with the square root of its word count, so that neither one long quotation nor a menu of
    one-word labels outweighs the body. A sentence counts as at least _MIN_SENTENCE_WORDS words.
    """
    votes = dict.fromkeys(LANGUAGES, 0.0)
    for text in texts:
        if language := detect_line_language(text):
            min_word_count = _MIN_SENTENCE_WORDS if text.rstrip().endswith(_SENTENCE_TERMINATORS) else 1
            votes[language] += math.sqrt(max(len(_WORD_PATTERNS[language].findall(text)), min_word_count))
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
