"""Stage 1 of translation: splitting lines into segments for the model and strings that are copied verbatim."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from keras_nmt.text.glossary import Glossary
from keras_nmt.text.languages import HAN, LATIN, LATIN_WITH_FULL_WIDTH, Language, detect_language, get_opposite_language
from keras_nmt.text.normalise import convert_to_simplified, convert_to_traditional, normalise
from keras_nmt.text.numbers import PLAIN_NUMBER
from keras_nmt.text.placeholders import MASK, PLACEHOLDERS, MaskedText, Span, merge_overlaps
from keras_nmt.text.protected_spans import find_protected_spans
from keras_nmt.text.sentencepiece_tokenizer import ASCII_PLACEHOLDER
from keras_nmt.text.sentences import OBJECT_REPLACEMENT, split_sentences, split_to_fit
from keras_nmt.text.tokenizer import MAX_PIECE_LENGTH, Tokenizer

# Length limits for text with several clauses, as fractions of `max_source_length`: the model omits clauses from
# longer input. A sentence over the first limit is split into pieces that are within the second.
_SENTENCE_LENGTH_FRACTION = 0.6
_PIECE_LENGTH_FRACTION = 0.3

_FIELD_SEPARATOR = re.compile(r"([\t\r\x0b\x0c\x85\u2028\u2029]\s*)")
_LIST_MARKER = re.compile(r"\s*(?:(?:[-*+•·>]|#{1,6}|\d{1,3}[.)]|\(\d{1,3}\))\s+)*")
_SCRIPT_PATTERNS = {"zh": re.compile(f"[{HAN}]"), "en": re.compile(f"[{LATIN_WITH_FULL_WIDTH}]")}
_INNER_CLAUSE_END = re.compile(r"(?:[，；：]|[,;:] )\S")
_PROPER_NOUN = re.compile(r"(?<=[a-z,.] )[A-Z][A-Za-z]+\b")
_ADJACENT_MASKS = re.compile(f"{MASK}(?: ?{MASK})+")
_COMMON_CHARACTERS = f"\\w\\s,.?!:;'\"()\\-—…$%，。？！：；、（）“”‘’《》·{MASK}"
_UNCOMMON_CHARACTER_PATTERNS = {
    "zh": re.compile(f"[^{_COMMON_CHARACTERS}]|[{LATIN}_]"),
    "en": re.compile(f"[^{_COMMON_CHARACTERS}]|[{HAN}_]"),
}
# The units that are masked as a whole. A symbol between letters, as in R&D, is masked with those letters.
_MASKING_UNIT_PATTERNS = {
    "zh": re.compile(rf"(?P<chinese>T恤|X光|卡拉OK)|[{LATIN}]+(?:[^{HAN}\s，。？！：；、（）“”{MASK}]?[{LATIN}]+)*|."),
    "en": re.compile(rf"[^\W{HAN}]+(?:[&+=@][^\W{HAN}]+)*|[{HAN}]+|."),
}


class Segment(NamedTuple):
    """One input of the model: a sentence, or a piece of a long sentence.

    Attributes:
        source: The normalized, masked text.
        is_continuation: Whether the previous segment belongs to the same sentence.
        has_continuation: Whether the next segment belongs to the same sentence.
    """

    source: MaskedText
    is_continuation: bool
    has_continuation: bool


class SegmentedLine(NamedTuple):
    """The result of `segment_lines` for one line.

    Attributes:
        source: The raw line.
        parts: The segments to translate and the strings to copy, in order.
        is_traditional: Whether Chinese output uses the traditional script.
    """

    source: str
    parts: list[Segment | str]
    is_traditional: bool

    @property
    def segments(self) -> list[Segment]:
        return [part for part in self.parts if isinstance(part, Segment)]


def segment_lines(lines: Iterable[str], segmenter: Segmenter) -> list[SegmentedLine]:
    """Split raw lines into segments.

    Args:
        lines: Lines without line feeds, all for the same translation direction.
        segmenter: The segmenter for that direction.

    Returns:
        One `SegmentedLine` per line.
    """
    return [SegmentedLine(line, segmenter.split(line), segmenter.is_traditional) for line in lines]


class Segmenter:
    """Masks protected spans, splits sentences and normalizes them, for one translation direction.

    Args:
        tokenizer: The source language's tokenizer.
        max_source_length: The maximum number of tokens in a segment.
        glossary: Terms to mask and to replace with their listed translations.
        is_traditional: Whether Chinese output uses the traditional script.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        max_source_length: int,
        glossary: Glossary | None = None,
        is_traditional: bool = False,
    ) -> None:
        self.tokenizer = tokenizer
        self.max_source_length = max_source_length
        self.glossary = glossary
        self.is_traditional = is_traditional
        self.source_language = tokenizer.language
        self.target_language = get_opposite_language(tokenizer.language)

    def split(self, line: str) -> list[Segment | str]:
        """Return the segments to translate and the strings to copy, in their order in `line`."""
        parts: list[Segment | str] = []
        for index, field in enumerate(_FIELD_SEPARATOR.split(line)):
            parts += [field] if index % 2 else self._split_field(field)
        return [part for part in parts if part]

    def _split_field(self, field: str) -> Iterator[Segment | str]:
        list_marker = _LIST_MARKER.match(field)[0]  # type: ignore[index]
        body = field[len(list_marker) :].rstrip()
        yield list_marker
        if self.target_language == "zh" and _SCRIPT_PATTERNS["zh"].search(body) and detect_line_language(body) == "zh":
            yield self._convert_script(body)
        else:
            masked = MaskedText.from_spans(body, self._find_protected_spans(body))
            sentences = split_sentences(masked.text.replace(MASK, OBJECT_REPLACEMENT), self.source_language)
            for sentence in masked.split_into(sentence.replace(OBJECT_REPLACEMENT, MASK) for sentence in sentences):
                yield from self._split_sentence(sentence)
        yield field[len(list_marker) + len(body) :]

    def _convert_script(self, text: str) -> str:
        """Convert Chinese `text` to the target script, except for its protected spans."""
        spans = [span._replace(output=text[span.start : span.end]) for span in find_protected_spans(text, "zh")]
        masked = MaskedText.from_spans(text, spans)
        convert_text = convert_to_traditional if self.is_traditional else convert_to_simplified
        return masked._replace(text=convert_text(masked.text)).unmask_text()

    def _find_protected_spans(self, text: str) -> list[Span]:
        def is_verbatim(span: Span) -> bool:
            return span.output == text[span.start : span.end]

        spans = find_protected_spans(text, self.source_language)
        if self.tokenizer.imported:  # an imported model copies plain numbers, which the output checks verify
            spans = [span for span in spans if not (is_verbatim(span) and PLAIN_NUMBER.fullmatch(span.output))]
        if self.is_traditional:  # converted amounts contain the simplified 万 and 亿
            spans = [
                span if is_verbatim(span) else span._replace(output=convert_to_traditional(span.output))
                for span in spans
            ]
        if self.glossary:
            spans = merge_overlaps([*self.glossary.find_terms(text, self.source_language), *spans], text)
        return spans

    def _split_sentence(self, sentence: MaskedText) -> Iterator[Segment | str]:
        has_source_words = _SCRIPT_PATTERNS[self.source_language].search(sentence.text)
        if not has_source_words and not any(span.is_translated for span in sentence.protected_spans):
            yield sentence.unmask_text()
            return
        masked = self._mask_unknown_words(sentence._replace(text=self._normalize_sentence(sentence.text)))
        pieces = [masked]
        if not self._is_within_limit(masked.text, _SENTENCE_LENGTH_FRACTION):
            is_within_limit = partial(self._is_within_limit, length_fraction=_PIECE_LENGTH_FRACTION)
            pieces = masked.split_into(split_to_fit(masked.text, is_within_limit))
        for index, piece in enumerate(pieces):
            source = piece._replace(text=piece.text.strip())
            yield Segment(source, is_continuation=index > 0, has_continuation=index < len(pieces) - 1)

    def _normalize_sentence(self, sentence: str) -> str:
        text = normalise(sentence, self.source_language)
        # An imported model was trained on title case, and uses it to distinguish names from common nouns.
        if self.source_language == "en" and not (self.tokenizer.imported and text.istitle()):
            return self.tokenizer.casing.restore_case(text, self.tokenizer.whole_words)
        return text

    def _mask_unknown_words(self, masked: MaskedText) -> MaskedText:
        """Mask the words that the model would omit or corrupt, then merge adjacent masks."""
        span_finders = [self._find_uncommon_words, self._find_unknown_names]
        for find_spans in [self._find_unencodable_words] if self.tokenizer.imported else span_finders:
            if spans := find_spans(masked.text):
                masked = masked.mask_spans(spans, self.target_language)
        if len(masked.protected_spans) > 1:
            masked = masked.mask_spans(_to_verbatim_spans(_ADJACENT_MASKS.finditer(masked.text)), self.target_language)
        return masked

    def _find_uncommon_words(self, text: str) -> list[Span]:
        """Find symbols, foreign words and out-of-vocabulary characters."""
        uncommon_pattern = _UNCOMMON_CHARACTER_PATTERNS[self.source_language]
        unknown_indices = self.tokenizer.find_unknown_indices(text)
        if not uncommon_pattern.search(text) and not unknown_indices:
            return []
        return _to_verbatim_spans(
            match
            for match in _MASKING_UNIT_PATTERNS[self.source_language].finditer(text)
            if not unknown_indices.isdisjoint(range(*match.span()))
            or (uncommon_pattern.search(match[0]) and not match.lastgroup)
        )

    def _find_unknown_names(self, text: str) -> list[Span]:
        """Find out-of-vocabulary English names, for which the model would substitute a known name."""
        matches = _PROPER_NOUN.finditer(text) if self.source_language == "en" else ()
        return _to_verbatim_spans(match for match in matches if not self._is_known_word(match[0].lower()))

    def _find_unencodable_words(self, text: str) -> list[Span]:
        """For an imported model, find unknown characters, Chinese in English, and literal ASCII placeholders."""
        unknown_indices = self.tokenizer.find_unknown_indices(text)
        matches = (
            match
            for match in _MASKING_UNIT_PATTERNS[self.source_language].finditer(text)
            if not unknown_indices.isdisjoint(range(*match.span()))
            or (self.source_language == "en" and _SCRIPT_PATTERNS["zh"].match(match[0]))
        )
        return merge_overlaps(_to_verbatim_spans([*matches, *ASCII_PLACEHOLDER.finditer(text)]), text)

    def _is_known_word(self, lowercase_word: str) -> bool:
        return lowercase_word in self.tokenizer.casing.canonical_forms or lowercase_word in self.tokenizer.whole_words

    def _is_within_limit(self, text: str, length_fraction: float) -> bool:
        """The limit is `max_source_length` for one clause, and `length_fraction` of it for several clauses."""
        max_token_count = self.max_source_length * (length_fraction if _INNER_CLAUSE_END.search(text) else 1)
        if len(text) > max_token_count * MAX_PIECE_LENGTH or text.count(MASK) > len(PLACEHOLDERS):
            return False
        return len(self.tokenizer.encode(text)) <= max_token_count


def detect_line_language(line: str) -> Language | None:
    """Detect the language of `line`, ignoring protected spans such as URLs and code. Return None if it has no words."""
    if not (_SCRIPT_PATTERNS["zh"].search(line) and _SCRIPT_PATTERNS["en"].search(line)):
        return detect_language(line)
    return detect_language(MaskedText.from_spans(line, find_protected_spans(line, "zh")).text)


def _to_verbatim_spans(matches: Iterable[re.Match[str]]) -> list[Span]:
    return [Span(*match.span(), match[0]) for match in matches]
