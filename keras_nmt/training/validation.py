"""Evaluating the model on the dev pairs during training."""

import logging
import math
import random
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from keras_nmt.data.batching import Batch, BucketBatcher
from keras_nmt.data.cleaning import normalize_pair
from keras_nmt.data.ragged_array import RaggedArray
from keras_nmt.data.readers import Pair
from keras_nmt.engines.keras_engine import KerasEngine
from keras_nmt.evaluation.metrics import compute_corpus_scores, translate_pairs
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import LANGUAGES, Language, get_opposite_language
from keras_nmt.training.time_budget import iterate_chunks
from keras_nmt.translation.translator import Translator

if TYPE_CHECKING:
    from keras_nmt.training.tensorflow_step import TensorFlowStep

logger = logging.getLogger(__name__)

_SAMPLE_COUNT = 4
_MAX_SENTENCE_CHARACTERS = 2000  # dev files are not filtered, and attention memory is quadratic in the length
_ATTENTION_SAMPLE_CHARACTERS = 12  # long enough to show reordering, short enough to be legible


class ValidationResult(NamedTuple):
    loss: float
    accuracy: float
    bleu: dict[str, float]  # by direction, with greedy search
    samples: list[tuple[str, str, str]]  # source, reference, translation
    attention_images: Mapping[str, np.ndarray] = {}  # by direction

    @property
    def mean_bleu(self) -> float:
        return sum(self.bleu.values()) / len(self.bleu)


def encode_pairs(pairs: list[Pair], dictionaries: Dictionaries) -> dict[Language, RaggedArray]:
    """Normalize, truncate and tokenize both sides of `pairs`."""
    pairs = list(map(normalize_pair, pairs))
    return {
        language: RaggedArray.from_lists(
            [dictionaries[language].encode(getattr(pair, language)[:_MAX_SENTENCE_CHARACTERS]) for pair in pairs]
        )
        for language in LANGUAGES
    }


def shuffle_pairs(pairs: list[Pair]) -> list[Pair]:
    """Shuffle deterministically, so that every prefix is a random sample. The displayed samples stay first."""
    remaining_pairs = pairs[_SAMPLE_COUNT:]
    return pairs[:_SAMPLE_COUNT] + random.Random(0).sample(remaining_pairs, len(remaining_pairs))


def translate_with_timeout(
    translator: Translator, pairs: list[Pair], beam_size: int, timeout: float
) -> tuple[list[Pair], dict[Language, list[str]]]:
    """Return the prefix of `pairs` that fits in `timeout` seconds, and its translations by target language."""
    translated_pairs: list[Pair] = []
    translations: dict[Language, list[str]] = {language: [] for language in translator.model_directory.config.targets}
    for chunk in iterate_chunks(pairs, timeout):
        for target_language, hypotheses in translations.items():
            hypotheses += translate_pairs(translator, chunk, target_language, beam_size)[0]
        translated_pairs += chunk
    return translated_pairs, translations


class Validator:
    """Computes the dev loss and BLEU of the current weights.

    Args:
        model: Supplies the config and the dictionaries.
        pairs: The dev pairs.
        train_step: Holds the network, and computes the loss.
        engine: Receives a copy of the weights, and translates.
    """

    def __init__(
        self, model: ModelDirectory, pairs: list[Pair], train_step: TensorFlowStep, engine: KerasEngine
    ) -> None:
        self.model = model
        self.pairs = shuffle_pairs(pairs)
        self.train_step = train_step
        self.engine = engine
        self.translator = Translator(model, engine, retry_beam=1)  # early in a run, most outputs would be retried
        self._attention_pair = min(pairs, key=lambda pair: abs(len(pair.zh) - _ATTENTION_SAMPLE_CHARACTERS))
        self._should_plot_attention = model.config.model.has_attention

    def warm_up(self) -> None:
        """Trace the graphs and import the libraries now, so that a time budget need not estimate their cost."""
        self.engine.set_weights(self.train_step.network.get_weights())
        self.train_step.evaluate_batches(self._build_batches([self._attention_pair]))
        translate_with_timeout(self.translator, [self._attention_pair], 1, math.inf)
        self._plot_attention()

    def __call__(self, timeout: float = math.inf) -> ValidationResult:
        """Validate. Pairs that do not fit in `timeout` seconds are removed from `self.pairs` permanently."""
        self.engine.set_weights(self.train_step.network.get_weights())
        self.pairs, translations = translate_with_timeout(self.translator, self.pairs, 1, timeout)
        loss, correct_count, token_count = self.train_step.evaluate_batches(self._batches)
        bleu, lowercase = {}, self.model.config.text.lowercase
        samples: list[tuple[str, str, str]] = []
        for target_language, hypotheses in translations.items():
            source_language = get_opposite_language(target_language)
            sources = [getattr(pair, source_language) for pair in self.pairs[:_SAMPLE_COUNT]]
            references = [getattr(pair, target_language) for pair in self.pairs]
            bleu[f"{source_language}-{target_language}"] = compute_corpus_scores(
                hypotheses, references, target_language, lowercase
            ).bleu
            samples += zip(sources, references, hypotheses, strict=False)
        return ValidationResult(loss / token_count, correct_count / token_count, bleu, samples, self._plot_attention())

    @cached_property
    def _batches(self) -> list[Batch]:
        return self._build_batches(self.pairs)

    def _build_batches(self, pairs: list[Pair]) -> list[Batch]:
        config, dictionaries = self.model.config, self.model.dictionaries
        ids = encode_pairs(pairs, dictionaries)
        return list(
            BucketBatcher(ids, config.targets, dictionaries.special, config.training.batch_tokens, True).iterate_epoch()
        )

    def _plot_attention(self) -> dict[str, np.ndarray]:
        if not self._should_plot_attention:
            return {}
        try:
            from keras_nmt.reporting.attention_plot import render_attention_image

            sources = {
                target: getattr(self._attention_pair, get_opposite_language(target))
                for target in self.model.config.targets
            }
            return {
                f"{get_opposite_language(target_language)}-{target_language}": render_attention_image(attention)
                for target_language, source in sources.items()
                for attention in self.translator.compute_attention([source], target_language, beam=1)[:1]
            }
        except Exception as error:  # a plotting failure must not abort the run
            self._should_plot_attention = False
            logger.warning(f"Attention images for TensorBoard are disabled, because plotting failed: {error!r}")
            return {}
