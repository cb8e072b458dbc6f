"""Type aliases and utilities that all layers share."""

from typing import Any

import keras
from keras import ops

type Tensor = Any  # a tensor of the active Keras backend
type Shape = tuple[int | None, ...]

# Sublayers initially add little to the residual stream, which permits a high learning rate from the first step.
OUTPUT_GAIN = 0.2

register_serializable = keras.saving.register_keras_serializable(package="keras_nmt")


def create_projection(
    parent: keras.Layer, name: str, units: int, use_bias: bool, gain: float = 1.0
) -> keras.layers.Dense:
    """Create a `Dense` layer with the dtype policy of `parent`, whose initial outputs are `gain` times its inputs."""
    initializer = keras.initializers.VarianceScaling(gain**2, distribution="uniform")
    return keras.layers.Dense(
        units, use_bias=use_bias, kernel_initializer=initializer, dtype=parent.dtype_policy, name=name
    )


def restore_padding(inputs: Tensor, padding_mask: Tensor) -> Tensor:
    """Expand the non-padding rows `(N, D)` to `(B·S, D)`.

    Where `padding_mask` `(B, 1, 1, S)` is false, the previous non-padding row is repeated.
    """
    return ops.take(inputs, ops.cumsum(ops.cast(ops.reshape(padding_mask, (-1,)), "int32")) - 1, axis=0)
