"""The train step on Keras's JAX backend, for a GPU machine that has no TensorFlow."""

import os
from collections.abc import Sequence

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras

from keras_nmt.config import TrainingConfig
from keras_nmt.data.batching import Batch
from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.training.losses import LossStatistics, compute_batch_loss
from keras_nmt.training.optimizers import build_optimizer, clip_by_global_norm
from keras_nmt.training.train_step import create_seed_states


class JaxStep:
    """A `TrainStep` of exactly one batch. The variables of `network` are invalid until `sync_weights` is called."""

    def __init__(self, network: Seq2SeqModel, config: TrainingConfig) -> None:
        self.network = network
        self.config = config
        self.optimizer = build_optimizer(network, config)
        self.weights = [variable.value for variable in network.trainable_variables]
        self.slots = [variable.value for variable in self.optimizer.variables]
        self._update_function = jax.jit(self._compute_update, donate_argnums=(0, 1))

    def __call__(
        self, batches: Sequence[Batch], learning_rate: float, seed: Sequence[int], progress_fraction: float = 0.0
    ) -> tuple[LossStatistics, float]:
        """The dropout masks depend only on the last element of `seed`, which is the step."""
        [batch] = batches
        self.weights, self.slots, metrics = self._update_function(
            self.weights, self.slots, batch, learning_rate, seed[-1], progress_fraction
        )
        *statistics, gradient_norm = metrics.tolist()
        return LossStatistics(*statistics), gradient_norm

    def sync_weights(self) -> None:
        """Assign the trained weights to the variables of the network."""
        for variable, value in zip(self.network.trainable_variables, self.weights, strict=True):
            variable.assign(value)

    def _compute_update(
        self, weights: list, slots: list, batch: Batch, learning_rate: float, seed: int, progress_fraction: float
    ) -> tuple:
        variables = self.network.trainable_variables
        with keras.StatelessScope(list(zip(self.optimizer.variables, slots, strict=True))) as scope:
            self.optimizer.learning_rate = learning_rate
            loss_scale = self.optimizer.scale_loss(1.0)
        slots = [scope.get_current_value(variable) for variable in self.optimizer.variables]

        def compute_scaled_loss(weights: list) -> tuple:
            with keras.StatelessScope([*zip(variables, weights, strict=True), *create_seed_states(self.network, seed)]):
                statistics = compute_batch_loss(self.network, batch, self.config, True, progress_fraction)
            return statistics.loss / statistics.token_count * loss_scale, statistics

        gradients, statistics = jax.grad(compute_scaled_loss, has_aux=True)(weights)
        gradients, gradient_norm = clip_by_global_norm(gradients, self.config.clip_norm, loss_scale)
        return *self.optimizer.stateless_apply(slots, gradients, weights), jax.numpy.stack([*statistics, gradient_norm])
