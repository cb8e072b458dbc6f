"""English truecasing: a word has the same token at any position in a sentence."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import Self

_MID_SENTENCE_WORD = re.compile("(?<=[a-z,] )[A-Za-z]+")
_INITIAL_WORD = re.compile('"?([A-Za-z]+)')
_WORD = re.compile("(?P<suffix>(?<=[A-Za-z]')[A-Za-z]{1,2}\\b)|[A-Za-z]+")  # the contraction suffix of DON'T or WE'LL
_MAX_ACRONYM_LENGTH = 4
_MIN_CAPITALIZED_COUNT = 2  # the words are stored with the model, which must not reveal a name that occurs once


class Casing:
    """A truecasing model.

    Args:
        capitalized_words: The words that are capitalized in mid-sentence, such as I, Tom and DVD.
        capitalizes_sentences: Whether the corpus capitalizes the first word of a sentence.
    """

    def __init__(self, capitalized_words: Iterable[str] = (), capitalizes_sentences: bool = False) -> None:
        self.canonical_forms = {word.lower(): word for word in capitalized_words}
        self.capitalizes_sentences = capitalizes_sentences

    @classmethod
    def from_sentences(cls, sentences: Sequence[str]) -> Self:
        """Estimate the most frequent mid-sentence form of each word in `sentences`."""
        word_counts = Counter(word for sentence in sentences for word in _MID_SENTENCE_WORD.findall(sentence))
        canonical_forms = {
            word.lower(): word for word in sorted(word_counts, key=lambda word: (word_counts[word], word))
        }
        lowercase_start_count = sum(sentence[:1].islower() for sentence in sentences)
        capitalized_words = (
            word
            for word in canonical_forms.values()
            if not word.islower() and word_counts[word] >= _MIN_CAPITALIZED_COUNT
        )
        return cls(sorted(capitalized_words), 2 * lowercase_start_count < len(sentences))

    def toggle_initial_case(self, text: str) -> str:
        """Swap the case of the first letter, unless its word is always capitalized. Self-inverse."""
        match = _INITIAL_WORD.match(text)
        if not self.capitalizes_sentences or match is None or match[1].lower() in self.canonical_forms:
            return text
        index = match.start(1)
        return text[:index] + text[index].swapcase() + text[index + 1 :]

    def restore_case(self, text: str, known_words: Container[str]) -> str:
        """Convert upper-case, lower-case or title-case text to the casing of the corpus.

        Args:
            text: An English sentence.
            known_words: Lower-case words. A short word outside this set may be an acronym, and is not changed.
        """

        def get_canonical_form(match: re.Match[str]) -> str:
            lowercase_word = match[0].lower()
            if match["suffix"]:
                return lowercase_word
            is_word = lowercase_word in known_words or len(lowercase_word) > _MAX_ACRONYM_LENGTH
            return self.canonical_forms.get(lowercase_word, lowercase_word if is_word else match[0])

        if text.isupper() or text.islower() or (text.istitle() and text.count(" ") > 1):
            text = _WORD.sub(get_canonical_form, text)
        return text[:1].upper() + text[1:] if self.capitalizes_sentences else text
