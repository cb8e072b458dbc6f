"""Dropout that generates few random numbers."""

from typing import Any

import keras
from keras import ops

from keras_nmt.layers.utils import Shape, Tensor, register_serializable

_POOL_SIZE = 64


@register_serializable
class PooledDropout(keras.Layer):
    """Dropout that samples a new pool of masks at each call, and applies a random one of them to each row.

    On a CPU, a random number for every activation costs about as much as the projection that computed it.

    Args:
        rate: The fraction of activations to drop.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        inputs: `(N, D)`.
        training: Whether to apply dropout. If false, the layer is the identity.

    Returns:
        A tensor of shape `(N, D)`.
    """

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        noise = keras.random.uniform((_POOL_SIZE, inputs.shape[-1]), dtype="float32", seed=self.seed_generator)
        mask_pool = ops.cast(ops.cast(noise >= self.rate, "float32") / (1 - self.rate), inputs.dtype)
        mask_indices = keras.random.randint((ops.shape(inputs)[0],), 0, _POOL_SIZE, seed=self.seed_generator)
        return inputs * ops.take(mask_pool, mask_indices, axis=0)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}
