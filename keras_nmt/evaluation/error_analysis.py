"""Rule-based classification of translation errors. A valid paraphrase can trigger any of these rules."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from keras_nmt.evaluation.analysis import ScoredSentence, score_sentences, split_words
from keras_nmt.evaluation.inflection import find_inflection_errors
from keras_nmt.evaluation.metrics import SystemOutput
from keras_nmt.evaluation.named_entities import NameDetector
from keras_nmt.text.languages import Language
from keras_nmt.text.numerals import BELOW_100, DECIMAL_NUMBER, parse_numeral

ERROR_TYPES = ("repetition", "number", "name", "omission", "addition", "word form", "other")  # most precise rule first

# An omission or addition needs both: a ratio of the shorter length to the longer, and a difference in words.
_MAX_LENGTH_RATIO = 0.75
_MIN_LENGTH_DIFFERENCE = {"en": 3, "zh": 4}
_REPEATED_NGRAM_SIZE = {"en": 3, "zh": 4}  # an n-gram of this size is a repetition at any distance
_SCALE_WORD = r"(?:hundred|thousand|[mb]illion|trillion)\b"
_NUMERAL_PATTERN = re.compile(
    rf"""(?aix)
    (?: {DECIMAL_NUMBER} | \b{BELOW_100} | \ba(?=[ ]{_SCALE_WORD}) )
    (?: [ -]{_SCALE_WORD} (?: [ ](?:and[ ])?{BELOW_100} )? | [百千万萬亿億]+ (?:{DECIMAL_NUMBER}(?=[百千万萬]))? )*
  | [一二两兩三四五六七八九十] [零一二两兩三四五六七八九十百千万萬亿億]*+ (?! (?<=十)分[^钟鐘] )  # 十分 is "very"
"""
)


class ErrorReport(NamedTuple):
    """The errors detected in one sentence."""

    sentence: ScoredSentence
    evidence: dict[str, str]  # maps each detected error type to its evidence, most precise rule first

    @property
    def error_type(self) -> str:
        """The first detected error type, or `"other"`."""
        return next(iter(self.evidence), "other")

    @property
    def summary(self) -> str:
        return "; ".join(f"{error_type}: {evidence}" for error_type, evidence in self.evidence.items())


def find_worst_sentences(output: SystemOutput, count: int = 100) -> list[ErrorReport]:
    """Classify the `count` sentences with the lowest chrF below 100, lowest first."""
    # chrF ranks short bad translations, for which BLEU is always near 0.
    imperfect_sentences = (sentence for sentence in score_sentences(output) if sentence.chrf < 100)
    return classify_errors(output, sorted(imperfect_sentences, key=lambda sentence: sentence.chrf)[:count])


def classify_errors(output: SystemOutput, sentences: Iterable[ScoredSentence]) -> list[ErrorReport]:
    """Return a report for each of `sentences`. English names are inferred from all of `output`."""
    name_detector = NameDetector(output.references[0] if output.target_language == "en" else output.sources)
    return [
        ErrorReport(sentence, _detect_errors(sentence, output.target_language, name_detector)) for sentence in sentences
    ]


def _detect_errors(sentence: ScoredSentence, language: Language, name_detector: NameDetector) -> dict[str, str]:
    reference, translation = sentence.reference, sentence.translation
    expected_words, actual_words = split_words(reference.lower()), split_words(translation.lower())
    lengths = f"{len(actual_words)}/{len(expected_words)}"
    if expected_words and not actual_words:
        return {"omission": lengths}
    repetition = "" if _find_repetition(expected_words, language) else _find_repetition(actual_words, language)
    errors = {
        "repetition": repetition,
        "number": _find_number_errors(sentence),
        "name": ", ".join(name_detector.find_missing_names(sentence.source, reference, translation, language)),
        "omission": lengths if _is_much_shorter(actual_words, expected_words, language) else "",
        "addition": lengths if _is_much_shorter(expected_words, actual_words, language) and not repetition else "",
        "word form": ", ".join(map(" → ".join, find_inflection_errors(reference, translation, language))),
    }
    return {error_type: evidence for error_type, evidence in errors.items() if evidence}


def _is_much_shorter(words: list[str], other_words: list[str], language: Language) -> bool:
    difference = len(other_words) - len(words)
    return len(words) <= _MAX_LENGTH_RATIO * len(other_words) and difference >= _MIN_LENGTH_DIFFERENCE[language]


def _find_repetition(words: list[str], language: Language) -> str:
    """Describe a long n-gram that occurs twice anywhere, or a shorter one that repeats consecutively."""
    separator, ngram_size = "" if language == "zh" else " ", _REPEATED_NGRAM_SIZE[language]
    ngram_counts = Counter(tuple(words[start : start + ngram_size]) for start in range(len(words) - ngram_size + 1))
    for ngram, count in ngram_counts.most_common(1):
        if count > 1:
            return f"{separator.join(ngram)} ×{count}"
    for length in range(1, ngram_size):
        repeat_count = 3 if (language, length) == ("zh", 1) else 2  # 谢谢 and 看看 are ordinary words
        for start in range(len(words)):
            if words[start : start + repeat_count * length] == repeat_count * words[start : start + length]:
                return f"{separator.join(words[start : start + length])} ×{repeat_count}"
    return ""


def _find_number_errors(sentence: ScoredSentence) -> str:
    """Describe a missing value that source and reference share, or a reference value replaced by a new one."""
    expected, actual = _parse_numbers(sentence.reference), _parse_numbers(sentence.translation)
    source_values = _parse_numbers(sentence.source) if sentence.source else expected
    missing, extra = expected - actual, actual - expected - source_values - {1}  # "one" and 一 are rarely numbers
    if (missing & source_values) - {1} or (missing and extra):
        return " → ".join(
            ", ".join(f"{value.normalize():f}" for value in sorted(values)) or "?" for values in (missing, extra)
        )
    return ""


def _parse_numbers(text: str) -> set[Decimal]:
    return {value for numeral in _NUMERAL_PATTERN.findall(text) if (value := parse_numeral(_normalize_year(numeral)))}


def _normalize_year(numeral: str) -> str:
    """Convert a year such as 二零二四, which is written digit by digit, to ASCII digits."""
    digits = numeral.translate(str.maketrans("零一二三四五六七八九", "0123456789"))
    return digits if re.fullmatch("[0-9]{4}", digits) else numeral
