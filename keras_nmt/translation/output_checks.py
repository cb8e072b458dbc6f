"""Detecting and repairing translations that omit placeholders or numbers, or contain a repetition loop."""

import re

from keras_nmt.text.languages import HAN, LATIN, Language
from keras_nmt.text.normalise import normalize_punctuation
from keras_nmt.text.numbers import find_missing_numbers
from keras_nmt.text.placeholders import PLACEHOLDERS

_MIN_DISTINCT_WORD_FRACTION = 0.75  # a source at or below this fraction is repetitive
_PLACEHOLDER = re.compile(f"[{PLACEHOLDERS}]")
_CONTENT_CHARACTER = re.compile(rf"[\w{PLACEHOLDERS}]")
_DIGIT = re.compile(r"\d")
_WORD = re.compile(rf"[{HAN}]|[{LATIN}']+")
_FINAL_PUNCTUATION = re.compile(r"(?<![.?!。？！,，\"”])[.?!。？！,，\"”]*$")
_REPETITION_PATTERNS = {
    # A phrase three times in a row, or a translation that consists of one phrase twice.
    "en": re.compile(r"(?i)\b([a-z][a-z' ]{0,40}?)(?:\W{1,3}\1\b){2,}|^([a-z' ]{2,40}?)\W{1,3}\2(?=\W*$)"),
    "zh": re.compile(rf"([{HAN}]{{1,12}}?)(?:\W?\1){{2,}}|^([{HAN}]{{2,12}}?)\W?\2(?=\W*$)"),
}


def is_valid_translation(source: str, translation: str, target_language: Language) -> bool:
    """Check that `translation` has content, each placeholder once, every number, and no repetition loop.

    Args:
        source: The model's input, with numbered placeholders.
        translation: The model's output, with numbered placeholders.
        target_language: The language of `translation`.
    """
    return (
        _CONTENT_CHARACTER.search(translation) is not None
        and sorted(_PLACEHOLDER.findall(translation)) == _PLACEHOLDER.findall(source)
        and not (_DIGIT.search(source) and find_missing_numbers(source, translation))
        and not _has_repetition_loop(source, translation, target_language)
    )


def repair_translation(source: str, translation: str, target_language: Language) -> str:
    """Remove repetition loops and duplicate placeholders, and append missing placeholders and numbers.

    The arguments are those of `is_valid_translation`.

    Returns:
        The repaired translation, or `source` if `translation` has no content.
    """
    if _has_repetition_loop(source, translation, target_language):
        translation = _REPETITION_PATTERNS[target_language].sub(lambda match: match[1] or match[2], translation)
    missing_placeholders = _PLACEHOLDER.findall(source)

    def keep_first_occurrence(match: re.Match[str]) -> str:
        if match[0] not in missing_placeholders:
            return ""
        missing_placeholders.remove(match[0])
        return match[0]

    translation = " ".join(_PLACEHOLDER.sub(keep_first_occurrence, translation).split())
    if not _CONTENT_CHARACTER.search(translation):
        return source
    insertion_index = _FINAL_PUNCTUATION.search(translation).start()  # type: ignore[union-attr]
    missing_texts = [*missing_placeholders, *(span.output for span in find_missing_numbers(source, translation))]
    body = " ".join([translation[:insertion_index].rstrip(), *missing_texts])
    return normalize_punctuation(body + translation[insertion_index:], target_language)


def _has_repetition_loop(source: str, translation: str, target_language: Language) -> bool:
    """A repetition in `translation` is a loop only if `source` is not repetitive itself."""
    if not _REPETITION_PATTERNS[target_language].search(translation):
        return False
    source_words = _WORD.findall(source.lower())
    return len(set(source_words)) > _MIN_DISTINCT_WORD_FRACTION * len(source_words)
