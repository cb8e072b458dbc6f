"""Stage 3 of translation: assembling lines from candidates, and ranking the alternative translations of a text."""

import re
from collections.abc import Iterable, Sequence

from keras_nmt.decoding.options import SearchOptions
from keras_nmt.text.languages import HAN, Language
from keras_nmt.text.normalise import convert_to_traditional
from keras_nmt.translation.candidate_search import Candidate, TranslatedLine
from keras_nmt.translation.results import Alternative
from keras_nmt.translation.segmenter import Segment

_FULL_STOPS = {"en": ".", "zh": "。"}
_COMMAS = {"en": ",", "zh": "，"}
_CLAUSE_DELIMITERS = tuple(",;:，；：、")
_CHINESE_CHARACTER = re.compile(f"[{HAN}，。？！：；、”）]")


def assemble_line(line: TranslatedLine, selection: Sequence[Candidate] | None = None) -> str:
    """Join a line's translated segments and verbatim strings, and restore its protected spans.

    Args:
        line: An output of `search_candidates`.
        selection: One candidate per segment. Defaults to `line.best_candidates`.

    Returns:
        The translation of the line.
    """
    candidates = iter(selection or line.best_candidates)
    parts = [
        (part, False) if isinstance(part, str) else (_postprocess_segment(line, part, next(candidates)), True)
        for part in line.segmented_line.parts
    ]
    return _join_parts(parts, line.target_tokenizer.language)


def rank_translations(lines: Sequence[TranslatedLine], options: SearchOptions) -> list[Alternative]:
    """Build the n-best list of a text.

    A beam search alternative differs from the best translation in one segment, and a sample in all segments.

    Args:
        lines: The lines of the text.
        options: The options that `lines` were searched with.

    Returns:
        Up to `options.n_best` distinct translations, the best first. Empty if no segment was searched.
    """
    candidate_lists = [candidates for line in lines for candidates in line.candidates]
    best_selection = [candidates[0] for candidates in candidate_lists]
    if not any(candidate.hypothesis for candidate in best_selection):
        return []
    select_alternatives = _select_samples if options.is_sampling else _select_substitutions
    scores_by_text: dict[str, float] = {}
    for selection in (best_selection, *select_alternatives(candidate_lists, options)):
        candidates = iter(selection)
        text = "\n".join(assemble_line(line, [next(candidates) for _ in line.candidates]) for line in lines)
        scores_by_text.setdefault(text, _compute_score(selection, options.length_penalty))
    return [Alternative(text, score) for text, score in scores_by_text.items()][: options.n_best]


def _postprocess_segment(line: TranslatedLine, segment: Segment, candidate: Candidate) -> str:
    text = candidate.text
    if segment.is_continuation and text[:2].istitle():
        text = line.target_tokenizer.casing.toggle_initial_case(text)
    if segment.has_continuation:
        text = _replace_full_stop(text, candidate.source.text, line.target_tokenizer.language)
    return candidate.source.fill_placeholders(
        convert_to_traditional(text) if line.segmented_line.is_traditional else text
    )


def _replace_full_stop(translation: str, source: str, target_language: Language) -> str:
    """Remove the full stop that the model appends to a non-final piece, or make it a comma if `source` ends in one."""
    if not translation.endswith(_FULL_STOPS[target_language]) or translation.endswith(".."):
        return translation
    return translation[:-1] + _COMMAS[target_language] * source.endswith(_CLAUSE_DELIMITERS)


def _join_parts(parts: Iterable[tuple[str, bool]], target_language: Language) -> str:
    """Join `(text, is_translated)` pairs with the sentence spacing of `target_language`."""
    texts: list[str] = []
    last_character, was_translated = " ", False
    for text, is_translated in (part for part in parts if part[0]):
        if (is_translated or was_translated) and not last_character.isspace() and not text[0].isspace():
            is_chinese_boundary = _CHINESE_CHARACTER.match(last_character) or _CHINESE_CHARACTER.match(text)
            texts.append("" if target_language == "zh" and is_chinese_boundary else " ")
        texts.append(text)
        last_character, was_translated = text[-1], is_translated
    return "".join(texts)


def _select_samples(candidate_lists: list[list[Candidate]], options: SearchOptions) -> list[list[Candidate]]:
    """Selection i takes sample i of every segment, or the last sample of a segment that has fewer."""
    return [
        [candidates[min(sample_index, len(candidates) - 1)] for candidates in candidate_lists]
        for sample_index in range(1, options.n_best)
    ]


def _select_substitutions(candidate_lists: list[list[Candidate]], options: SearchOptions) -> list[list[Candidate]]:
    """Return the `n_best - 1` single-segment substitutions with the smallest score decrease, by descending score."""
    best, length_penalty = [candidates[0] for candidates in candidate_lists], options.length_penalty

    def compute_score_decrease(substitution: tuple[int, Candidate]) -> float:
        index, candidate = substitution
        return _compute_score([best[index]], length_penalty) - _compute_score([candidate], length_penalty)

    substitutions = [
        (index, candidate) for index, candidates in enumerate(candidate_lists) for candidate in candidates[1:]
    ]
    substitutions.sort(key=compute_score_decrease)
    selections = [
        [*best[:index], candidate, *best[index + 1 :]] for index, candidate in substitutions[: options.n_best - 1]
    ]
    return sorted(selections, key=lambda selection: -_compute_score(selection, length_penalty))


def _compute_score(selection: list[Candidate], length_penalty: float) -> float:
    """Compute the length-normalized log-probability of the selected candidates as one sequence."""
    hypotheses = [candidate.hypothesis for candidate in selection if candidate.hypothesis]
    lengths = [len(hypothesis.ids) + 1 for hypothesis in hypotheses]  # including the end token
    log_probability = sum(
        hypothesis.score * length**length_penalty for hypothesis, length in zip(hypotheses, lengths, strict=True)
    )
    return log_probability / sum(lengths) ** length_penalty
