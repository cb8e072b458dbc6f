"""The train step on TensorFlow, compiled with `tf.function`. It is the same on one device and on many."""

import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import tensorflow as tf

from keras_nmt.compat.training_internals import disable_gradient_all_reduce, disable_memory_optimizer
from keras_nmt.config import TrainingConfig
from keras_nmt.data.batching import Batch
from keras_nmt.errors import Parameter, UserError
from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.training.distribution import DeviceGroup
from keras_nmt.training.losses import LossStatistics, compute_batch_loss
from keras_nmt.training.optimizers import build_optimizer, clip_by_global_norm
from keras_nmt.training.train_step import create_seed_states
from keras_nmt.training.training_state import TrainingVariables

_IDS_SPEC = tf.TensorSpec((None, None), tf.int32)  # dynamic shapes: one trace serves every batch
_BATCH_SPEC = Batch(_IDS_SPEC, _IDS_SPEC, _IDS_SPEC)
_INT_SPEC, _FLOAT_SPEC = tf.TensorSpec((), tf.int32), tf.TensorSpec((), tf.float32)

GradientSums = list[tf.Tensor]  # a gradient for each trainable variable, then the stacked `LossStatistics`


class TensorFlowStep:
    """A `TrainStep` that distributes its batches over the devices, sums their gradients and applies the sum.

    Args:
        network: The model to train, built in the scope of `devices.strategy`.
        config: The optimizer, loss and compilation settings.
        stream_count: The number of batches that each device processes concurrently.
        devices: The devices to train on. Defaults to one.
    """

    def __init__(
        self, network: Seq2SeqModel, config: TrainingConfig, stream_count: int = 1, devices: DeviceGroup | None = None
    ) -> None:
        self.network = network
        self.config = config
        self.devices = devices = devices or DeviceGroup()
        with devices.strategy.scope():
            self.optimizer = build_optimizer(network, config)
        disable_gradient_all_reduce(self.optimizer)
        # TensorFlow releases the GIL while a graph runs.
        self._pool = ThreadPoolExecutor(
            stream_count, initializer=disable_memory_optimizer if stream_count > 1 else None
        )

        shapes = [*(variable.shape for variable in network.trainable_variables), (len(LossStatistics._fields),)]
        sums_spec = [tf.TensorSpec(shape) for shape in shapes]
        self._gradient_function = devices.compile_function(
            self._compute_gradients, _BATCH_SPEC, _INT_SPEC, _FLOAT_SPEC, _FLOAT_SPEC, xla=config.xla
        )
        self._add_function = devices.compile_function(
            lambda *operands: tf.nest.map_structure(tf.add, *operands), sums_spec, sums_spec, xla=config.xla
        )
        # The Keras optimizer makes cross-replica calls, which an XLA function inside a replica may not.
        self._update_function = devices.compile_function(
            self._apply_gradients, sums_spec, _FLOAT_SPEC, xla=config.xla and devices.replica_count == 1
        )
        self._test_function = tf.function(self._compute_statistics, input_signature=[_BATCH_SPEC], autograph=False)

    @property
    def variables(self) -> TrainingVariables:
        inner_variables = getattr(self.optimizer, "inner_optimizer", self.optimizer).variables
        loss_scale_variables = self.optimizer.variables[: -len(inner_variables)]
        return TrainingVariables(self.network.weights, loss_scale_variables, inner_variables)

    def __call__(
        self, batches: Sequence[Batch], learning_rate: float, seed: Sequence[int], progress_fraction: float = 0.0
    ) -> tuple[LossStatistics, float]:
        """See `TrainStep`. Raises `UserError` if a device runs out of memory."""
        if self.config.consistency:  # it duplicates each row, so half batches keep the peak memory unchanged
            batches = [half for batch in batches for half in batch.split_in_half(self.network.padding_id)]
        try:
            device_sums = self.devices.sum_across_workers(self._accumulate_gradients(batches, seed, progress_fraction))
            rate_tensor = tf.constant(learning_rate, tf.float32)
            statistics, gradient_norm = self._update_function([(sums, rate_tensor) for sums in device_sums])[0]
            return LossStatistics(*statistics.numpy().tolist()), float(gradient_norm)
        except tf.errors.ResourceExhaustedError:
            raise _create_out_of_memory_error(self.config) from None

    def evaluate_batches(self, batches: Iterable[Batch]) -> LossStatistics:
        """Sum the loss over `batches` on the first device, without dropout or an update."""
        self._test_function.get_concrete_function()  # tracing is not thread-safe in Keras
        return LossStatistics(*np.sum(list(self._pool.map(self._test_function, batches)), axis=0).tolist())

    def _accumulate_gradients(
        self, batches: Sequence[Batch], seed: Sequence[int], progress_fraction: float
    ) -> list[GradientSums]:
        """Return the sums of each local device."""
        padding_id = self.network.padding_id
        token_count = sum(np.count_nonzero(batch.labels != padding_id) for batch in batches)
        loss_weight, fraction_tensor = (
            tf.constant(x, tf.float32) for x in (1 / max(1, token_count), progress_fraction)
        )

        def build_arguments(index: int) -> tuple:
            """Dropout masks depend on `index`, not on the device. A device without a batch receives padding."""
            batch = batches[index] if index < len(batches) else [np.full_like(ids, padding_id) for ids in batches[0]]
            dropout_seed = zlib.crc32(np.array([*seed, index], np.int64).tobytes()) >> 1
            return Batch(*map(tf.constant, batch)), tf.constant(dropout_seed), loss_weight, fraction_tensor

        def compute_device_gradients(offset: int) -> list[GradientSums]:
            return self._gradient_function([build_arguments(offset + index) for index in self.devices.local_indices])

        results = self._pool.map(compute_device_gradients, range(0, len(batches), self.devices.device_count))
        device_sums = next(results)
        for result in results:
            device_sums = self._add_function(list(zip(device_sums, result, strict=True)))
        return device_sums

    def _compute_gradients(
        self, batch: Batch, seed: tf.Tensor, loss_weight: tf.Tensor, progress_fraction: tf.Tensor
    ) -> GradientSums:
        loss_weight = self.optimizer.scale_loss(loss_weight)
        with tf.GradientTape() as tape, keras.StatelessScope(create_seed_states(self.network, seed)):
            statistics = compute_batch_loss(self.network, batch, self.config, True, progress_fraction)
            loss = statistics.loss * loss_weight
        gradients = tape.gradient(loss, self.network.trainable_variables)
        return [*map(tf.convert_to_tensor, gradients), tf.stack(statistics)]

    def _apply_gradients(self, sums: GradientSums, learning_rate: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Summed first, so that all replicas clip identically and all skip an overflow.
        *gradients, statistics = self.devices.sum_across_replicas(sums)
        gradients, gradient_norm = clip_by_global_norm(gradients, self.config.clip_norm, self.optimizer.scale_loss(1.0))
        self.optimizer.learning_rate.assign(learning_rate)
        self.optimizer.apply(gradients, self.network.trainable_variables)
        return statistics, gradient_norm

    def _compute_statistics(self, batch: Batch) -> tf.Tensor:
        return tf.stack(compute_batch_loss(self.network, batch, self.config, training=False))


def build_train_step(model: ModelDirectory, precision: str, devices: DeviceGroup) -> TensorFlowStep:
    """Build a newly initialized network with the architecture of `model`, and its train step."""
    with devices.strategy.scope():
        network = model.build_network(precision)
    return TensorFlowStep(network, model.config.training, devices.stream_count, devices)


def _create_out_of_memory_error(config: TrainingConfig) -> UserError:
    batch_tokens = Parameter("batch_tokens", config.batch_tokens // 2)
    accumulate = Parameter("accumulate", config.accumulate * 2)
    return UserError(
        t"Out of memory with batches of {config.batch_tokens:,} tokens. For steps of the same size in smaller "
        t"batches, add: {Parameter('resume', True)} {batch_tokens} {accumulate}"
    )
