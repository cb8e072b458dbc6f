"""Scores by source length and by sentence, unknown-token rates, and word-level diffs."""

import re
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU, CHRF

from keras_nmt.evaluation.metrics import SystemOutput
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import HAN, Language, get_opposite_language
from keras_nmt.text.normalise import normalise

_LETTERS = rf"[^\W\d_{HAN}]+"
_WORD_PATTERN = re.compile(rf"[{HAN}]|\d+(?:[.,:]\d+)*|{_LETTERS}(?:['’]{_LETTERS})*")
_DIFF_TOKEN_PATTERN = re.compile(rf"{_WORD_PATTERN.pattern}|\S")
_MAX_DIFF_TOKENS = 10_000  # the match table is quadratic in size, so later tokens are marked as different
_BUCKET_MAX_LENGTHS = (5, 10, 15, 20, 30, 40, 60)


class LengthBucket(NamedTuple):
    """The sentences whose source length is in an inclusive range."""

    min_length: int
    max_length: int | None  # None in the last bucket
    sentence_count: int
    bleu: float

    @property
    def label(self) -> str:
        return f"{self.min_length}-{self.max_length}" if self.max_length else f"{self.min_length}+"


class UnknownRate(NamedTuple):
    """The number of out-of-vocabulary tokens, and of all tokens."""

    unknown_count: int
    token_count: int

    @property
    def rate(self) -> float:
        return self.unknown_count / max(self.token_count, 1)


class ScoredSentence(NamedTuple):
    """One translation with its sentence-level scores."""

    number: int  # its 1-based line number in the saved files
    source: str
    reference: str  # the one with the highest chrF
    translation: str
    bleu: float
    chrf: float


class DiffSpan(NamedTuple):
    """A substring of a compared text, and whether the other text lacks it."""

    text: str
    differs: bool


def split_words(text: str) -> list[str]:
    """Return the English words, numbers and single Chinese characters of `text`, without punctuation."""
    return _WORD_PATTERN.findall(text)


def compute_bleu_by_length(output: SystemOutput) -> list[LengthBucket]:
    """Return BLEU per bucket of source length, as `split_words` counts it. Empty buckets are omitted."""
    bucket_indices = np.searchsorted(_BUCKET_MAX_LENGTHS, [len(split_words(source)) for source in output.sources])
    bounds = zip((0, *_BUCKET_MAX_LENGTHS), (*_BUCKET_MAX_LENGTHS, None), strict=True)
    return [
        LengthBucket(previous_max_length + 1, max_length, int(mask.sum()), output.bleu.compute_corpus_score(mask))
        for index, (previous_max_length, max_length) in enumerate(bounds)
        if (mask := bucket_indices == index).any()
    ]


def compute_unknown_token_rates(output: SystemOutput, dictionaries: Dictionaries) -> dict[str, UnknownRate]:
    """Return the out-of-vocabulary rates of the sources (`"source"`) and the first reference set (`"reference"`)."""

    def count_unknown_tokens(texts: list[str], language: Language) -> UnknownRate:
        sequences = [dictionaries[language].encode(normalise(text, language)) for text in texts]
        return UnknownRate(sum(ids.count(dictionaries.special.unknown) for ids in sequences), sum(map(len, sequences)))

    return {
        "source": count_unknown_tokens(output.sources, get_opposite_language(output.target_language)),
        "reference": count_unknown_tokens(output.references[0], output.target_language),
    }


def score_sentences(output: SystemOutput) -> list[ScoredSentence]:
    """Return every sentence of `output` with its BLEU and chrF, in order."""
    chrf = CHRF(lowercase=output.lowercase)

    def select_closest_reference(translation: str, references: tuple[str, ...]) -> str:
        if len(references) == 1:
            return references[0]
        return max(references, key=lambda reference: chrf.sentence_score(translation, [reference]).score)

    columns = (
        range(1, len(output.translations) + 1),
        output.sources or [""] * len(output.translations),
        map(select_closest_reference, output.translations, zip(*output.references, strict=True), strict=False),
        output.translations,
        # Without `effective_order`, a sentence of under four tokens always scores 0.
        output.bleu.compute_sentence_scores(BLEU(effective_order=True)),
        output.chrf.compute_sentence_scores(),
    )
    return [ScoredSentence(*row) for row in zip(*columns, strict=True)]


def compute_diff(reference: str, translation: str) -> tuple[list[DiffSpan], list[DiffSpan]]:
    """Split both texts into spans, marking the tokens outside their longest common subsequence.

    Returns:
        The spans of `reference` and of `translation`. Each list concatenates to its text.
    """
    tokens = (_DIFF_TOKEN_PATTERN.findall(text)[:_MAX_DIFF_TOKENS] for text in (reference, translation))
    blocks = LCSseq.editops(*tokens).as_matching_blocks()
    return (
        _split_spans(reference, {block.a + offset for block in blocks for offset in range(block.size)}),
        _split_spans(translation, {block.b + offset for block in blocks for offset in range(block.size)}),
    )


def _split_spans(text: str, common_indices: set[int]) -> list[DiffSpan]:
    spans, position = [], 0
    indexed_matches = enumerate(_DIFF_TOKEN_PATTERN.finditer(text))
    for is_different, group in groupby(indexed_matches, lambda item: item[0] not in common_indices):
        if is_different:
            matches = [match for _, match in group]
            start, end = matches[0].start(), matches[-1].end()
            spans += [DiffSpan(text[position:start], False), DiffSpan(text[start:end], True)]
            position = end
    return [span for span in [*spans, DiffSpan(text[position:], False)] if span.text]
