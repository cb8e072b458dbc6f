"""Checking each precision on the local devices against float32 on the CPU, and measuring its throughput."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_nmt.config import Config, build_config
from keras_nmt.data.batching import Batch, BucketBatcher
from keras_nmt.data.corpus import STARTER_CORPUS, read_held_out
from keras_nmt.decoding.options import DEFAULT_BEAM_SIZE
from keras_nmt.evaluation.metrics import compute_corpus_scores, translate_pairs
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.languages import Language
from keras_nmt.training.distribution import DeviceGroup
from keras_nmt.training.losses import compute_batch_loss
from keras_nmt.training.tensorflow_step import build_train_step
from keras_nmt.training.validation import encode_pairs
from keras_nmt.translation.translator import Translator

# Of the loss and the gradient norm. A GPU's float32 products keep 10 mantissa bits, as float16 does; bfloat16 keeps 7.
RELATIVE_TOLERANCES = {"float32": 0.01, "mixed_float16": 0.02, "mixed_bfloat16": 0.05}
_MAX_OVERFLOW_COUNT = 16  # each halves the float16 loss scale
_MIN_STEP_COUNT, _LEARNING_RATE = 5, 3e-4
_TRANSLATION_PAIR_COUNT = 256


class TrialResult(NamedTuple):
    precision: str
    xla: bool
    loss_error: float  # relative
    gradient_norm_error: float  # relative
    has_loss_decreased: bool
    tokens_per_second: float

    @property
    def passed(self) -> bool:
        errors = self.loss_error, self.gradient_norm_error
        return self.has_loss_decreased and all(error < RELATIVE_TOLERANCES[self.precision] for error in errors)


class DeviceBenchmark:
    """Holds one step's batches of the starter corpus, with their loss and gradient norm in float32 on the CPU.

    Args:
        model: A trained model.
        devices: The devices to check.
        batch_tokens: The number of tokens in each batch.
    """

    def __init__(self, model: ModelDirectory, devices: DeviceGroup, batch_tokens: int) -> None:
        self.model, self.devices, self.batch_tokens = model, devices, batch_tokens
        self.pairs = read_held_out([str(STARTER_CORPUS)])
        self.batches = list(islice(self._generate_batches(), devices.device_count * devices.stream_count))
        with tf.device("CPU:0"):
            network = model.load_network()
            self.weights = network.get_weights()
            joined_batch = Batch(*(tf.constant(np.concatenate(arrays)) for arrays in zip(*self.batches, strict=True)))
            with tf.GradientTape() as tape:
                statistics = compute_batch_loss(network, joined_batch, self._build_config(xla=False).training, False)
                loss = statistics.loss / statistics.token_count
            self.expected_loss = float(loss)
            self.expected_norm = float(tf.linalg.global_norm(tape.gradient(loss, network.weights)))

    def run_trial(self, precision: str, xla: bool, seconds: float) -> TrialResult:
        """Compare one step in `precision` with the reference, then train for `seconds` to measure the throughput."""
        train_step = build_train_step(replace(self.model, config=self._build_config(xla)), precision, self.devices)
        train_step.network.set_weights(self.weights)
        for _ in range(_MAX_OVERFLOW_COUNT):
            initial_statistics, gradient_norm = train_step(self.batches, 0.0, (0,))
            if math.isfinite(gradient_norm):
                break
        train_step(self.batches, 0.0, (0,))  # completes the compilation
        start_time, step_count = time.monotonic(), 0
        while step_count < _MIN_STEP_COUNT or time.monotonic() - start_time < seconds:
            final_loss = train_step(self.batches, _LEARNING_RATE, (0,))[0].loss
            step_count += 1
        initial_loss, _, token_count = initial_statistics
        tokens_per_second = step_count * token_count / (time.monotonic() - start_time)
        errors = abs(initial_loss / token_count / self.expected_loss - 1), abs(gradient_norm / self.expected_norm - 1)
        return TrialResult(precision, xla, *errors, final_loss < initial_loss, tokens_per_second)

    def measure_translation(self, target_language: Language) -> tuple[float, float]:
        """Return the sentences per second and the BLEU of beam search on starter pairs."""
        translator = Translator.load(self.model.find_trained_weights())
        translate_pairs(
            translator, self.pairs[-_TRANSLATION_PAIR_COUNT // 4 :], target_language, DEFAULT_BEAM_SIZE
        )  # warm-up
        start_time = time.monotonic()
        outputs = translate_pairs(translator, self.pairs[:_TRANSLATION_PAIR_COUNT], target_language, DEFAULT_BEAM_SIZE)
        return _TRANSLATION_PAIR_COUNT / (time.monotonic() - start_time), compute_corpus_scores(
            *outputs, target_language
        ).bleu

    def _build_config(self, xla: bool) -> Config:
        """Disable all random operations, whose results differ between devices."""
        model = {"dropout": 0.0, "token_dropout": 0.0, "position_dropout": 0.0}
        training = {"xla": xla, "consistency": 0.0, "scheduled_sampling": 0.0, "batch_tokens": self.batch_tokens}
        return build_config(self.model.config.model_dump(), {"model": model, "training": training})

    def _generate_batches(self) -> Iterator[Batch]:
        """Yield batches of one shape, each with a fully padded row, which must not produce NaN in float16."""
        dictionaries = self.model.dictionaries
        ids = encode_pairs(self.pairs, dictionaries)
        batcher = BucketBatcher(ids, self.model.config.targets, dictionaries.special, self.batch_tokens, True)
        bucket = max(batcher.buckets, key=lambda bucket: len(bucket.examples))
        generator = np.random.default_rng(0)
        while True:
            yield batcher.build_batch(generator.choice(bucket.examples, max(1, bucket.batch_size - 1)), bucket)
