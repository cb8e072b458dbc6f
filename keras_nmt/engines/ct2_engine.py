"""The CTranslate2 engine. Once a model's conversion is cached, it does not import TensorFlow."""

import json
import os
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from keras_nmt.cache import get_or_create_entry
from keras_nmt.decoding.options import Hypothesis, SearchOptions, compute_max_output_length
from keras_nmt.engines.base import Engine, TokenIds
from keras_nmt.engines.ct2_converter import convert_to_ct2, import_ctranslate2, require_convertible
from keras_nmt.engines.ct2_verification import (
    ReferenceScores,
    get_backend_identity,
    measure_score_error,
    require_within_tolerance,
    run_with_precision_fallback,
)
from keras_nmt.errors import Parameter, UserError
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.runtime import get_cpu_count
from keras_nmt.text.languages import Language, get_opposite_language

_CACHE_KEY_PACKAGES = ["config", "text", "layers", "data", "models", "decoding", "engines"]
_KERAS_ENGINE = Parameter("engine", "keras")


class CT2Engine(Engine[ModelDirectory]):
    """Converts a Transformer to CTranslate2, verifies the conversion on this CPU, and caches both results.

    Args:
        *models: Exactly one model directory, whose weights are part of the cache key.
        precision: `"int8"` or `"float32"`. The default is int8, or float32 if int8 fails the verification.

    Raises:
        UserError: For an ensemble, a recurrent model or an unsupported `precision`.
    """

    def __init__(self, *models: ModelDirectory, precision: str | None = None) -> None:
        super().__init__(models, precision or "int8")
        if len(models) > 1:
            raise UserError(t"The ct2 engine runs one model. An ensemble needs {_KERAS_ENGINE}.")
        if self.precision not in ("int8", "float32"):
            raise UserError(t"The ct2 engine computes in int8 or float32; {precision} needs {_KERAS_ENGINE}.")
        require_convertible(self.model)
        self._requested_precision = precision
        self._ctranslate2 = import_ctranslate2()
        self._translators: dict[Language, Any] = {}
        self._load_lock = Lock()

    def validate_options(self, options: SearchOptions) -> None:
        if options.is_sampling:  # its random numbers depend on threads and batches, so no seed could reproduce them
            raise UserError(t"The ct2 engine does not sample. Temperature, top-k and top-p need {_KERAS_ENGINE}.")

    def load_direction(self, target_language: Language) -> Any:
        with self._load_lock:
            if target_language not in self._translators:
                load_translator = partial(self._load_verified_translator, target_language)
                translator = run_with_precision_fallback(load_translator, self._requested_precision)
                self._translators[target_language] = translator
            return self._translators[target_language]

    def _load_verified_translator(self, target_language: Language, precision: str) -> Any:
        """The conversion is cached for any CPU, and its measured error for this one."""

        def write_conversion(directory: Path) -> None:
            reference = convert_to_ct2(self.model, target_language, precision, directory)
            (directory / "reference.json").write_text(json.dumps(reference), encoding="ascii")

        @cache
        def load_translator() -> Any:
            # One thread per batch is faster than all threads on one batch.
            return self._ctranslate2.Translator(
                os.fsencode(conversion_directory),
                compute_type=precision,
                inter_threads=get_cpu_count(),
                intra_threads=1,
            )

        def write_score_error(directory: Path) -> None:
            reference = ReferenceScores(*json.loads((conversion_directory / "reference.json").read_bytes()))
            score_error = measure_score_error(load_translator(), reference)
            (directory / "error.json").write_text(json.dumps(score_error), encoding="ascii")

        conversion_key = [self.model.compute_content_hash(), target_language, precision, self._ctranslate2.__version__]
        conversion_directory = get_or_create_entry("ct2", conversion_key, _CACHE_KEY_PACKAGES, write_conversion)
        verification_key = [conversion_directory.name, get_backend_identity()]
        error_path = (
            get_or_create_entry("ct2-checks", verification_key, _CACHE_KEY_PACKAGES, write_score_error) / "error.json"
        )
        require_within_tolerance(json.loads(error_path.read_bytes()), precision, target_language)
        return load_translator()

    def search_batch(
        self, sources: list[TokenIds], target_language: Language, options: SearchOptions
    ) -> list[list[Hypothesis]]:
        max_lengths = [compute_max_output_length(len(source) + 1, options.min_length) for source in sources]
        results = self.load_direction(target_language).translate_batch(
            self._convert_sources(sources, target_language),
            beam_size=options.beam,
            num_hypotheses=options.n_best,
            length_penalty=options.length_penalty,
            repetition_penalty=options.repetition_penalty,
            no_repeat_ngram_size=options.no_repeat_ngram,
            max_input_length=0,  # disables truncation
            min_decoding_length=options.min_length,
            max_decoding_length=max(max_lengths),
            return_scores=True,
            return_end_token=True,
        )
        vocabulary, end_id = self.model.dictionaries[target_language].vocabulary, self.model.dictionaries.special.end
        return [
            [
                # CTranslate2 has one maximum length per batch; a sentence's limit must not depend on its batch.
                Hypothesis([vocabulary[token] for token in tokens[: limit - 1] if vocabulary[token] != end_id], score)
                for tokens, score in zip(result.hypotheses, result.scores, strict=True)
            ]
            for limit, result in zip(max_lengths, results, strict=True)
        ]

    def score_batch(
        self, sources: list[TokenIds], targets: list[TokenIds], target_language: Language
    ) -> list[np.ndarray]:
        source_tokens = self._convert_sources(sources, target_language)
        target_tokens = self._convert_ids_to_tokens(targets, target_language)
        results = self.load_direction(target_language).score_batch(source_tokens, target_tokens, max_input_length=0)
        return [np.array(result.log_probs) for result in results]

    def compute_attention_batch(
        self, sources: list[TokenIds], targets: list[TokenIds], target_language: Language
    ) -> list[np.ndarray]:
        """CTranslate2 returns only the mean over the heads of the alignment layer."""
        end_id = self.model.dictionaries.special.end
        results = self.load_direction(target_language).translate_batch(
            self._convert_sources(sources, target_language),
            target_prefix=self._convert_ids_to_tokens([[*target, end_id] for target in targets], target_language),
            beam_size=1,
            max_input_length=0,
            max_decoding_length=max(map(len, targets)) + 1,
            return_attention=True,
            return_end_token=True,
        )
        return [np.array(result.attention[0], np.float32)[None, None] for result in results]

    def _convert_sources(self, sources: list[TokenIds], target_language: Language) -> list[list[str]]:
        end_id = self.model.dictionaries.special.end
        return self._convert_ids_to_tokens(
            [[*source, end_id] for source in sources], get_opposite_language(target_language)
        )

    def _convert_ids_to_tokens(self, sequences: list[TokenIds], language: Language) -> list[list[str]]:
        tokens = self.model.dictionaries[language].tokens
        return [[tokens[token_id] for token_id in sequence] for sequence in sequences]
