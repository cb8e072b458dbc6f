"""Name detection: by capitalization in English, and by jieba's dictionary in Chinese."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from keras_nmt.text.languages import HAN, LATIN, Language

_WORD_PATTERN = re.compile(f"[{LATIN}]{{2,}}")
_NON_INITIAL_WORD_PATTERN = re.compile(
    rf"(?:(?<=[\w,] )|(?<=\b[DM]r\. )|(?<=\bMs\. )|(?<=\bMrs\. )){_WORD_PATTERN.pattern}"
)
_HAN_SEQUENCE_PATTERN = re.compile(f"[{HAN}]{{2,}}")
_NAME_ENTRY_PATTERN = re.compile(r"^(\w{2,6}) \d+ n(?:r|rt|s|t)$", re.MULTILINE)  # people, locations, organizations
_CAPITALIZED_NON_NAMES = """OK TV Mr Mrs Ms Dr Monday Tuesday Wednesday Thursday Friday Saturday Sunday
    January February March April May June July August September October November December"""


class NameDetector:
    """Detects the names of a reference that a translation omits.

    Args:
        english_texts: The test set's English side. A word is a name if most non-initial occurrences are capitalized.
    """

    def __init__(self, english_texts: Iterable[str]) -> None:
        counts = Counter(word for text in english_texts for word in _NON_INITIAL_WORD_PATTERN.findall(text))
        capitalized_words = {word for word, count in counts.items() if count > counts[word.lower()]}
        self.english_names = capitalized_words - set(_CAPITALIZED_NON_NAMES.split())

    def find_missing_names(self, source: str, reference: str, translation: str, target_language: Language) -> list[str]:
        """Return the names in `reference` that are not in `translation`."""
        names = self._find_english_names(reference)
        if target_language == "zh":
            names += [name for text in _HAN_SEQUENCE_PATTERN.findall(reference) for name in _find_chinese_names(text)]
        missing_names = [name for name in dict.fromkeys(names) if name.lower() not in translation.lower()]
        # jieba tags many common words as names, so its matches count only if `source` has more names than were matched.
        matched_count = len(set(names)) - len(missing_names)
        is_reliable = target_language == "en" or matched_count < len(set(self._find_english_names(source)))
        return missing_names if is_reliable else []

    def _find_english_names(self, text: str) -> list[str]:
        return [word for word in _WORD_PATTERN.findall(text) if word in self.english_names]


def _find_chinese_names(text: str) -> Iterator[str]:
    """Yield the longest dictionary matches, from left to right."""
    start = 0
    while start < len(text):
        candidates = (text[start : start + length] for length in range(6, 1, -1))
        if name := next((candidate for candidate in candidates if candidate in _load_chinese_names()), ""):
            yield name
        start += len(name) or 1


@cache
def _load_chinese_names() -> frozenset[str]:
    dictionary_path = distribution("jieba").locate_file("jieba/dict.txt")  # jieba's tagger takes seconds to load
    return frozenset(_NAME_ENTRY_PATTERN.findall(Path(str(dictionary_path)).read_text("utf-8")))
