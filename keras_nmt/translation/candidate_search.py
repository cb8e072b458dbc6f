"""Stage 2 of translation: searching each segment for candidates that pass the output checks."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_nmt.decoding.options import MAX_BEAM_SIZE, Hypothesis, SearchOptions
from keras_nmt.engines.base import Engine, TokenIds
from keras_nmt.text.languages import Language, get_opposite_language
from keras_nmt.text.normalise import normalize_punctuation
from keras_nmt.text.numbers import find_missing_numbers
from keras_nmt.text.placeholders import PLACEHOLDERS, MaskedText
from keras_nmt.text.pretokenizers import SPACE_MARKER
from keras_nmt.text.tokenizer import Tokenizer
from keras_nmt.translation.output_checks import is_valid_translation, repair_translation
from keras_nmt.translation.segmenter import SegmentedLine

_LETTER = re.compile(r"[^\W\d]")
_BEAMS_PER_ALTERNATIVE = 4  # many beams are different tokenizations of the same text


class Candidate(NamedTuple):
    """One translation of a segment.

    Attributes:
        source: The segment's masked text.
        text: The translation, with numbered placeholders.
        source_ids: The token ids of `source`.
        hypothesis: The search result, or None if `source` has no letters and is copied.
    """

    source: MaskedText
    text: str
    source_ids: TokenIds = ()
    hypothesis: Hypothesis | None = None

    @property
    def score(self) -> float:
        return self.hypothesis.score if self.hypothesis else 0.0


class TranslatedLine(NamedTuple):
    """The result of `search_candidates` for one line.

    Attributes:
        segmented_line: The line's segments and verbatim strings.
        candidates: One non-empty list per segment, with the best candidate first.
        target_tokenizer: The tokenizer of the language that the line is translated into.
    """

    segmented_line: SegmentedLine
    candidates: list[list[Candidate]]
    target_tokenizer: Tokenizer

    @property
    def best_candidates(self) -> list[Candidate]:
        return [candidates[0] for candidates in self.candidates]


def search_candidates(lines: Sequence[SegmentedLine], search: CandidateSearch) -> list[TranslatedLine]:
    """Translate the segments of `lines`. Duplicate segments are searched once.

    Args:
        lines: The output of `segment_lines`.
        search: The search for their translation direction.

    Returns:
        One `TranslatedLine` per line.
    """
    sources = list(dict.fromkeys(segment.source for line in lines for segment in line.segments))
    candidates = dict(zip(sources, search.find_candidates(sources), strict=True))
    return [
        TranslatedLine(line, [candidates[segment.source] for segment in line.segments], search.target_tokenizer)
        for line in lines
    ]


class CandidateSearch:
    """Runs an engine in one direction, and retries or repairs invalid translations.

    Args:
        engine: Decodes token ids.
        target_language: The language to translate into.
        options: The decoding options. `options.n_best` is the maximum number of candidates per source.
        retry_beam: The minimum beam size for retrying a translation that failed the output checks.
    """

    def __init__(self, engine: Engine, target_language: Language, options: SearchOptions, retry_beam: int) -> None:
        self.engine = engine
        self.target_language = target_language
        self.options = options
        self.retry_beam = retry_beam
        self.source_tokenizer = engine.model.dictionaries[get_opposite_language(target_language)]
        self.target_tokenizer = engine.model.dictionaries[target_language]

    def find_candidates(self, sources: Sequence[MaskedText]) -> list[list[Candidate]]:
        """Return from 1 to `options.n_best` distinct candidates for each of `sources`, the best first."""
        options = self.options
        # Alternatives come from a separate search, so that `n_best` never changes the best translation.
        results = self._run_search(sources, options if options.is_sampling else replace(options, n_best=1))
        self._retry_invalid_results(results)
        results = [self._deduplicate_candidates(*candidates) for candidates in results]
        if options.n_best > 1 and not options.is_sampling:
            self._add_alternatives([candidates for candidates in results if candidates[0].hypothesis])
        return [candidates[: options.n_best] for candidates in results]

    def _retry_invalid_results(self, results: list[list[Candidate]]) -> None:
        """Replace each invalid first candidate in place, using a wider beam and masking the numbers that it omitted."""
        retry_sources = {
            index: self._mask_missing_numbers(candidates[0])
            for index, candidates in enumerate(results)
            if not self._is_valid(candidates[0])
        }
        beam_size = max(self.options.beam, self.retry_beam)
        retry_options = replace(self.options, beam=beam_size, n_best=beam_size)
        retry_results = self._run_search(list(retry_sources.values()), retry_options)
        for index, candidates in zip(retry_sources, retry_results, strict=True):
            valid_candidates = list(filter(self._is_valid, candidates)) or [self._repair_candidate(candidates[0])]
            results[index] = valid_candidates + results[index][1:]  # the other samples are retained

    def _deduplicate_candidates(self, best: Candidate, *alternatives: Candidate) -> list[Candidate]:
        candidates_by_text = {best.text: best}
        for candidate in filter(self._is_valid, alternatives):
            candidates_by_text.setdefault(candidate.text, candidate)
        return list(candidates_by_text.values())

    def _add_alternatives(self, results: list[list[Candidate]]) -> None:
        """Extend each list shorter than `n_best` in place, with wider-beam candidates that do not outscore its best."""
        incomplete_results = [candidates for candidates in results if len(candidates) < self.options.n_best]
        beam_size = min(max(_BEAMS_PER_ALTERNATIVE * self.options.n_best, self.options.beam), MAX_BEAM_SIZE)
        sources = [candidates[0].source for candidates in incomplete_results]
        new_results = self._run_search(sources, replace(self.options, beam=beam_size, n_best=beam_size))
        for candidates, new_candidates in zip(incomplete_results, new_results, strict=True):
            best = candidates[0]
            alternatives = [candidate for candidate in candidates[1:] + new_candidates if candidate.score <= best.score]
            alternatives.sort(key=lambda candidate: -candidate.score)
            candidates[:] = self._deduplicate_candidates(best, *alternatives)

    def _run_search(self, sources: Sequence[MaskedText], options: SearchOptions) -> list[list[Candidate]]:
        texts = [source.number_placeholders() for source in sources]
        source_ids = {text: self.source_tokenizer.encode(text) for text in dict.fromkeys(texts) if _LETTER.search(text)}
        results = self.engine.search(list(source_ids.values()), self.target_language, options)
        hypotheses_by_text = dict(zip(source_ids, results, strict=True))
        return [
            [
                Candidate(source, self._decode_ids(text, hypothesis.ids), source_ids[text], hypothesis)
                for hypothesis in hypotheses_by_text.get(text, ())
            ]
            or [Candidate(source, normalize_punctuation(text, self.target_language))]
            for source, text in zip(sources, texts, strict=True)
        ]

    def _decode_ids(self, source: str, target_ids: list[int]) -> str:
        if self.engine.model.config.model.copy_words and self.target_tokenizer.special.unknown in target_ids:
            text = self._decode_with_copied_words(source, target_ids)
        else:
            text = self.target_tokenizer.decode(target_ids)
        return normalize_punctuation(text, self.target_language)

    def _decode_with_copied_words(self, source: str, target_ids: list[int]) -> str:
        """Replace each <unk> of a pointer model with the unknown source word that has the highest attention weight."""
        tokenizer, unknown_id = self.source_tokenizer, self.target_tokenizer.special.unknown
        word_id_pairs = [
            (word, token_id) for word in tokenizer.split_words(source) for token_id in tokenizer.encode_words([word])
        ]
        source_ids = np.array([token_id for _, token_id in word_id_pairs])
        [weights] = self.engine.compute_attention([source_ids.tolist()], [target_ids], self.target_language)
        pointer_weights = weights[-1, 0, :-1, : len(source_ids)]  # (target_length, source_length)
        source_indices = np.where(source_ids == unknown_id, pointer_weights, -1).argmax(axis=1)
        return self.target_tokenizer.join_tokens(
            _restore_surface_form(word_id_pairs[source_index][0], source)
            if token_id == unknown_id
            else self.target_tokenizer.tokens[token_id]
            for token_id, source_index in zip(target_ids, source_indices, strict=True)
        )

    def _is_valid(self, candidate: Candidate) -> bool:
        return is_valid_translation(candidate.source.number_placeholders(), candidate.text, self.target_language)

    def _repair_candidate(self, candidate: Candidate) -> Candidate:
        text = repair_translation(candidate.source.number_placeholders(), candidate.text, self.target_language)
        return candidate._replace(text=text)

    def _mask_missing_numbers(self, candidate: Candidate) -> MaskedText:
        source = candidate.source
        free_placeholder_count = len(PLACEHOLDERS) - len(source.protected_spans)
        spans = find_missing_numbers(source.text, candidate.text)[:free_placeholder_count]
        return source.mask_spans(spans, self.target_language)


def _restore_surface_form(word: str, source: str) -> str:
    """Return `word` with its case in `source` and with a space marker, which Chinese words lack."""
    match = re.search(re.escape(word.removeprefix(SPACE_MARKER)), source, re.IGNORECASE)
    return SPACE_MARKER + match[0] if match else word
