"""The public translation API."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from keras_nmt.decoding.options import DEFAULT_BEAM_SIZE, DEFAULT_LENGTH_PENALTY, MAX_BEAM_SIZE, SearchOptions
from keras_nmt.engines.base import Engine
from keras_nmt.engines.keras_engine import KerasEngine
from keras_nmt.errors import Parameter, UserError
from keras_nmt.files import MAX_LINE_CHARACTERS, SURROGATE_PATTERN
from keras_nmt.models.model_directory import ModelDirectory, open_ensemble
from keras_nmt.text.glossary import Glossary
from keras_nmt.text.languages import (
    LANGUAGE_NAMES,
    Language,
    get_opposite_language,
    is_traditional_code,
    parse_language,
)
from keras_nmt.translation.alignment import align_lines, compute_segment_attention, join_links
from keras_nmt.translation.candidate_search import CandidateSearch, TranslatedLine, search_candidates
from keras_nmt.translation.postprocessing import assemble_line, rank_translations
from keras_nmt.translation.results import Attention, Link, PairScore, Translation
from keras_nmt.translation.scoring import score_pairs
from keras_nmt.translation.segmenter import Segmenter, detect_line_language, segment_lines

type GlossaryLike = Glossary | Mapping[str, str] | str | Path | None


class Translator:
    """Translates between Chinese and English. Thread-safe. Create one with `Translator.load`.

    Args:
        model_directory: The model's config, tokenizers and length limits.
        engine: Runs the model on token ids.
        retry_beam: The minimum beam size for retrying a translation that failed the output checks.
    """

    def __init__(self, model_directory: ModelDirectory, engine: Engine, retry_beam: int = DEFAULT_BEAM_SIZE) -> None:
        self.model_directory = model_directory
        self.engine = engine
        self.retry_beam = retry_beam

    @classmethod
    def load(
        cls, path: str | Path | Sequence[str | Path] | None = None, engine: str = "keras", precision: str | None = None
    ) -> Self:
        """Load a model or an ensemble.

        Args:
            path: A model directory or checkpoint, a sequence of them for an ensemble, or None for the pretrained model.
            engine: `"keras"` or `"ct2"`.
            precision: The compute dtype. Defaults to `"float32"` for Keras and `"int8"` for CTranslate2.

        Raises:
            UserError: If a path is not a model, or `engine` or `precision` is not supported.
        """
        model_directories = open_ensemble([path] if path is None or isinstance(path, str | Path) else path)
        if engine == "keras":
            return cls(model_directories[0], KerasEngine(*model_directories, precision=precision))
        if engine == "ct2":
            from keras_nmt.engines.ct2_engine import CT2Engine

            return cls(model_directories[0], CT2Engine(*model_directories, precision=precision))
        raise UserError(f"Unknown engine {engine!r}. Use keras or ct2.")

    def translate(
        self, texts: Iterable[str], to: str | None = None, *, glossary: GlossaryLike = None, **options: Any
    ) -> list[str]:
        """Translate texts, preserving their line breaks.

        Args:
            texts: The source texts.
            to: The target language code, such as `"en"`, `"zh"` or `"zh-Hant"`. A line that is already in that
                language is copied. By default, the direction is detected for each line.
            glossary: A `Glossary`, a mapping of terms to translations, or the path of a glossary file.
            **options: Fields of `SearchOptions`, such as `beam`.

        Returns:
            One translation per text.

        Raises:
            UserError: If a text or an option is invalid, or the model does not translate into `to`.
        """
        documents, lines = self._translate_lines(texts, to, glossary, _build_search_options(options))
        translations = {source: assemble_line(line) for source, line in lines.items()}
        return ["\n".join(translations[source] for source in document) for document in documents]

    def translate_in_detail(
        self,
        texts: Iterable[str],
        to: str | None = None,
        *,
        alternatives: int = 0,
        alignment: bool = False,
        glossary: GlossaryLike = None,
        **options: Any,
    ) -> list[Translation]:
        """Translate texts, and return scores, alternatives and word alignments with the translations.

        Args:
            texts: The source texts.
            to: As in `translate`.
            alternatives: The maximum number of additional translations per text.
            alignment: Whether to compute word alignments. They are empty for a model without attention.
            glossary: As in `translate`.
            **options: Fields of `SearchOptions`, such as `beam`.

        Returns:
            One `Translation` per text.

        Raises:
            UserError: As `translate` does, and if `alternatives` is out of range.
        """
        if not 0 <= alternatives < MAX_BEAM_SIZE:
            raise UserError(
                f"The number of alternatives must be from 0 to {MAX_BEAM_SIZE - 1}; received {alternatives}."
            )
        search_options = _build_search_options(options, n_best=alternatives + 1)
        documents, lines = self._translate_lines(texts, to, glossary, search_options)
        links = (
            align_lines(self.engine, list(lines.values()))
            if alignment and self.model_directory.config.model.has_attention
            else {}
        )
        return [
            _build_translation([lines[source] for source in document], to, search_options, links)
            for document in documents
        ]

    def compute_attention(
        self, texts: Iterable[str], to: str | None = None, *, glossary: GlossaryLike = None, **options: Any
    ) -> list[Attention]:
        """Translate texts and compute the cross-attention weights. The arguments are those of `translate`.

        Returns:
            One `Attention` per translated segment, in order.

        Raises:
            UserError: If the model has no attention, or the engine is not Keras.
        """
        if not self.model_directory.config.model.has_attention:
            raise UserError("This model has no attention weights: it was trained with `attention: none`.")
        if not isinstance(self.engine, KerasEngine):
            raise UserError(t"Only {Parameter('engine', 'keras')} returns the attention of each layer and head.")
        documents, lines = self._translate_lines(texts, to, glossary, _build_search_options(options))
        ordered_lines = [lines[source] for document in documents for source in document]
        segments = compute_segment_attention(self.engine, ordered_lines)
        return [segment.label_tokens(self.model_directory.dictionaries) for segment in segments]

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        to: str,
        *,
        length_penalty: float = DEFAULT_LENGTH_PENALTY,
    ) -> list[PairScore]:
        """Compute the log-probability of each target given its source.

        Args:
            sources: The source texts.
            targets: One translation per source.
            to: The language code of `targets`.
            length_penalty: The exponent of the token count that normalizes `PairScore.score`.

        Returns:
            One `PairScore` per pair.

        Raises:
            UserError: If `sources` and `targets` differ in length, or a pair exceeds the length limit.
        """
        sources, targets = _validate_texts(sources), _validate_texts(targets)
        if len(sources) != len(targets):
            raise UserError(f"Expected one target per source; received {len(targets):,} for {len(sources):,} sources.")
        segmenter = self._build_segmenter(self._validate_target_language(to))
        return score_pairs(self.engine, segmenter, sources, targets, SearchOptions(1, length_penalty).length_penalty)

    def compute_content_hash(self) -> str:
        """Compute a SHA-256 digest of the weights, the dictionaries, the engine type and its precision."""
        engine = self.engine
        parts = [type(engine).__name__, engine.precision, *(member.compute_content_hash() for member in engine.models)]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()

    def _translate_lines(
        self, texts: Iterable[str], language_code: str | None, glossary: GlossaryLike, options: SearchOptions
    ) -> tuple[list[list[str]], dict[str, TranslatedLine]]:
        """Run stages 1 and 2. Return the lines of each text, and the result for each distinct line."""
        self.engine.validate_options(options)
        target_language = self._validate_target_language(language_code) if language_code else None
        glossary = _resolve_glossary(glossary)
        documents = [text.split("\n") for text in _validate_texts(texts)]
        lines_by_language: dict[Language, list[str]] = {}
        for line in dict.fromkeys(line for document in documents for line in document):
            lines_by_language.setdefault(target_language or self._detect_target_language(line), []).append(line)

        translated_lines: dict[str, TranslatedLine] = {}
        for language, lines in lines_by_language.items():
            segmenter = self._build_segmenter(language, glossary, is_traditional_code(language_code or ""))
            search = CandidateSearch(self.engine, language, options, self.retry_beam)
            translated_lines.update(zip(lines, search_candidates(segment_lines(lines, segmenter), search), strict=True))
        return documents, translated_lines

    def _detect_target_language(self, line: str) -> Language:
        target_languages = self.model_directory.config.targets
        return (
            target_languages[0]
            if len(target_languages) == 1
            else get_opposite_language(detect_line_language(line) or "zh")
        )

    def _validate_target_language(self, language_code: str) -> Language:
        language = parse_language(language_code)
        if language not in self.model_directory.config.targets:
            raise UserError(
                t"This model translates only into {LANGUAGE_NAMES[get_opposite_language(language)]}. "
                t"For {LANGUAGE_NAMES[language]}, train with {Parameter('direction', 'both')}."
            )
        return language

    def _build_segmenter(
        self, target_language: Language, glossary: Glossary | None = None, is_traditional: bool = False
    ) -> Segmenter:
        source_language = get_opposite_language(target_language)
        tokenizer = self.model_directory.dictionaries[source_language]
        return Segmenter(tokenizer, self.model_directory.max_source_lengths[source_language], glossary, is_traditional)


def _build_translation(
    lines: list[TranslatedLine], language_code: str | None, options: SearchOptions, links: dict[str, list[Link]]
) -> Translation:
    sources, translations = [line.segmented_line.source for line in lines], list(map(assemble_line, lines))
    n_best_list = rank_translations(lines, options)
    first_translated_line = next((line for line in lines if line.candidates), lines[0])
    return Translation(
        source="\n".join(sources),
        text="\n".join(translations),
        to=language_code or first_translated_line.target_tokenizer.language,
        score=n_best_list[0].score if n_best_list else None,
        alternatives=n_best_list[1:],
        alignment=join_links(sources, translations, links),
    )


def _resolve_glossary(glossary: GlossaryLike) -> Glossary | None:
    if isinstance(glossary, str | Path):
        return Glossary.load(glossary)
    return Glossary(glossary.items()) if isinstance(glossary, Mapping) else glossary


def _build_search_options(options: dict[str, Any], n_best: int = 1) -> SearchOptions:
    if "n_best" in options:
        raise UserError("For an n-best list, call translate_in_detail with `alternatives`.")
    return SearchOptions(n_best=n_best, **options)


def _validate_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise UserError(f"translate takes a list of texts. For one text, write translate([{texts[:20]!r}])[0].")
    texts = list(texts)
    for text_number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise UserError(f"Text {text_number} is not a string; received {text!r:.40}.")
        if len(text) > MAX_LINE_CHARACTERS and max(map(len, text.split("\n"))) > MAX_LINE_CHARACTERS:
            raise UserError(f"Text {text_number} has a line over the limit of {MAX_LINE_CHARACTERS:,} characters.")
        if SURROGATE_PATTERN.search(text):
            raise UserError(f"Text {text_number} contains bytes that could not be decoded. Check its encoding.")
    return texts
