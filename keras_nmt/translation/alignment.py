"""The decoder's cross-attention for the best translations, and the word alignments derived from it."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

import numpy as np

from keras_nmt.engines.base import Engine, TokenIds
from keras_nmt.models.alignment import get_alignment_layer_index
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import HAN, Language, get_opposite_language
from keras_nmt.text.normalise import convert_to_simplified
from keras_nmt.text.placeholders import MaskedText
from keras_nmt.text.tokenizer import Tokenizer
from keras_nmt.translation.candidate_search import TranslatedLine
from keras_nmt.translation.postprocessing import assemble_line
from keras_nmt.translation.results import Attention, Link

type CharacterRange = tuple[int, int]

_SEGMENTS_PER_CHUNK = 256  # bounds the memory for the weights of all layers and heads
_MIN_RELATIVE_WEIGHT = 0.7  # of the row maximum; attention is spread over the characters of a Chinese word
_MAX_TOKEN_GAP = 12  # characters between consecutive tokens: spaces, and punctuation that normalization changed
_MAX_TERM_GAP = 200  # the same, after a glossary term or an amount
_WORD = re.compile(rf"[^\W{HAN}]+(?:['’][^\W{HAN}]+)*")


class SegmentAttention(NamedTuple):
    """The cross-attention weights of one segment, with the token ids that they were computed for."""

    source: MaskedText
    source_ids: TokenIds
    target_ids: TokenIds
    target_language: Language
    weights: np.ndarray  # (layers, heads, target_length + 1, source_length + 1 + padding)

    def label_tokens(self, dictionaries: Dictionaries) -> Attention:
        """Return the weights without padding, labeled with the source and target tokens."""

        def get_labels(token_ids: TokenIds, language: Language) -> list[str]:
            tokens = (dictionaries[language].tokens[token_id] for token_id in (*token_ids, dictionaries.special.end))
            return list(map(self.source.fill_placeholders, tokens))

        source_tokens = get_labels(self.source_ids, get_opposite_language(self.target_language))
        target_tokens = get_labels(self.target_ids, self.target_language)
        padding_weight = float(self.weights[..., len(source_tokens) :].sum(axis=-1).mean())
        return Attention(source_tokens, target_tokens, self.weights[..., : len(source_tokens)], padding_weight)


def compute_segment_attention(engine: Engine, lines: Sequence[TranslatedLine]) -> Iterator[SegmentAttention]:
    """Compute the attention of the best candidates by forced decoding, since search does not store it.

    Args:
        engine: The engine that searched `lines`.
        lines: Outputs of `search_candidates`, in either direction.

    Yields:
        One item per segment that has a hypothesis, in order.
    """
    segments = [
        (candidate.source, candidate.source_ids, candidate.hypothesis.ids, line.target_tokenizer.language)
        for line in lines
        for candidate in line.best_candidates
        if candidate.hypothesis
    ]
    for chunk in batched(segments, _SEGMENTS_PER_CHUNK, strict=False):
        weights_by_language = {}
        for language in {segment[-1] for segment in chunk}:
            _, source_ids, target_ids, _ = zip(*(segment for segment in chunk if segment[-1] == language), strict=True)
            weights_by_language[language] = iter(engine.compute_attention(list(source_ids), list(target_ids), language))
        yield from (SegmentAttention(*segment, next(weights_by_language[segment[-1]])) for segment in chunk)


def align_lines(engine: Engine, lines: Sequence[TranslatedLine]) -> dict[str, list[Link]]:
    """Link each target word to the source words with the highest attention weights.

    Args:
        engine: The engine that searched `lines`.
        lines: Outputs of `search_candidates`.

    Returns:
        The links of each raw source line, with offsets relative to that line and its best translation.
    """
    attentions, dictionaries = compute_segment_attention(engine, lines), engine.model.dictionaries
    return {
        line.segmented_line.source: list(dict.fromkeys(_align_line(line, attentions, dictionaries))) for line in lines
    }


def join_links(sources: list[str], translations: list[str], links_by_line: dict[str, list[Link]]) -> list[Link]:
    """Concatenate the links of a text's lines, with offsets relative to the newline-joined texts."""
    links, source_offset, target_offset = [], 0, 0
    for source, translation in zip(sources, translations, strict=True):
        links += [
            Link(_shift_range(link.source, source_offset), _shift_range(link.target, target_offset))
            for link in links_by_line.get(source, ())
        ]
        source_offset += len(source) + 1
        target_offset += len(translation) + 1
    return links


def _shift_range(character_range: CharacterRange, offset: int) -> CharacterRange:
    return character_range[0] + offset, character_range[1] + offset


def _align_line(
    line: TranslatedLine, attentions: Iterator[SegmentAttention], dictionaries: Dictionaries
) -> Iterator[Link]:
    source_locator, target_locator = _TokenLocator(line.segmented_line.source), _TokenLocator(assemble_line(line))
    candidates = iter(line.best_candidates)
    for part in line.segmented_line.parts:
        candidate = None if isinstance(part, str) else next(candidates)
        if candidate and candidate.hypothesis:
            yield from _align_segment(next(attentions), dictionaries, source_locator, target_locator)
            continue
        copied_text = candidate.source.unmask_text() if candidate else str(part)
        source_range, target_range = source_locator.locate_text(copied_text), target_locator.locate_text(copied_text)
        if source_range and target_range:
            yield Link(source_range, target_range)


def _align_segment(
    segment: SegmentAttention, dictionaries: Dictionaries, source_locator: _TokenLocator, target_locator: _TokenLocator
) -> Iterator[Link]:
    language = segment.target_language
    source_ranges = source_locator.locate_tokens(
        segment.source_ids, dictionaries[get_opposite_language(language)], segment.source
    )
    target_ranges = target_locator.locate_tokens(segment.target_ids, dictionaries[language], segment.source)
    word_indices = [index for index, source_range in enumerate(source_ranges) if source_range]
    if not word_indices:
        return
    word_ranges = list(filter(None, source_ranges))
    layer_weights = segment.weights[get_alignment_layer_index(len(segment.weights))]
    token_weights = layer_weights.mean(axis=0)[:, word_indices]  # (target_length + 1, source words)
    weights_by_word: dict[CharacterRange, np.ndarray] = {}
    for target_range, row in zip(target_ranges, token_weights, strict=False):
        if target_range:
            weights_by_word[target_range] = weights_by_word.get(target_range, 0) + row
    for target_range, row in weights_by_word.items():
        for index in np.flatnonzero(row >= _MIN_RELATIVE_WEIGHT * row.max()):
            yield Link(word_ranges[index], target_range)


class _TokenLocator:
    """Locates consecutive tokens in a raw text, which differs from the normalized text that they encode."""

    def __init__(self, text: str) -> None:
        self.folded_text = "".join(map(_fold_character, text))
        self.word_ranges = [match.span() for match in _WORD.finditer(text)]
        self.offset = 0

    def locate_tokens(
        self, token_ids: TokenIds, tokenizer: Tokenizer, source: MaskedText
    ) -> list[CharacterRange | None]:
        """Return the range of the word that contains each token, or None for punctuation and unmatched tokens."""
        ranges: list[CharacterRange | None] = []
        pending_index = None  # of a glossary term or amount, whose source text ends where the next token starts
        for token in map(str.strip, tokenizer.decode_each_token(token_ids)):
            text, previous_offset = source.fill_placeholders(token), self.offset
            word_range = self.locate_text(text, _MAX_TOKEN_GAP if pending_index is None else _MAX_TERM_GAP)
            if pending_index is not None and self.offset > previous_offset:
                ranges[pending_index] = self._strip_range(previous_offset, self.offset - len(text.strip()))
                pending_index = None
            if text != token and self.offset == previous_offset:
                pending_index = len(ranges)
            ranges.append(word_range)
        return ranges

    def locate_text(self, text: str, max_gap: int = _MAX_TOKEN_GAP) -> CharacterRange | None:
        """Advance past `text` if it starts within `max_gap` characters, and return the range of its words."""
        text = "".join(map(_fold_character, text.strip()))
        start = self.folded_text.find(text, self.offset, self.offset + max_gap + len(text)) if text else -1
        if start < 0:
            return None
        self.offset = start + len(text)
        if not any(character.isalnum() for character in text):
            return None
        return self._get_word_range(start)[0], self._get_word_range(self.offset - 1)[1]

    def _get_word_range(self, offset: int) -> CharacterRange:
        index = bisect_right(self.word_ranges, (offset, len(self.folded_text))) - 1
        return self.word_ranges[index] if index >= 0 and offset < self.word_ranges[index][1] else (offset, offset + 1)

    def _strip_range(self, start: int, end: int) -> CharacterRange | None:
        text = self.folded_text[start:end]
        return (end - len(text.lstrip()), start + len(text.rstrip())) if text.strip() else None


@lru_cache(maxsize=20_000)
def _fold_character(character: str) -> str:
    """Fold case, width and script. The result is always one character, so offsets are preserved."""
    folded = (
        convert_to_simplified(unicodedata.normalize("NFKC", character)).lower().replace("’", "'").replace("。", ".")
    )
    return folded if len(folded) == 1 else character
