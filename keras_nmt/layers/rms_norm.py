"""Root mean square normalization (Zhang and Sennrich, 2019)."""

from typing import Any

import keras
from keras import ops

from keras_nmt.layers.utils import Shape, Tensor, register_serializable

EPSILON = 1e-6


@register_serializable
class RMSNorm(keras.Layer):
    """Computes x / √(mean(x²) + ε). It has no learned scale, which the following projection would absorb.

    Args:
        epsilon: The constant ε.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        inputs: `(..., D)`, normalized over the last axis.

    Returns:
        A tensor of the same shape and dtype.
    """

    def __init__(self, epsilon: float = EPSILON, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon

    def call(self, inputs: Tensor) -> Tensor:
        x = ops.cast(inputs, "float32") if self.compute_dtype == "float16" else inputs  # squares overflow float16
        mean_square = ops.sum(x * x, axis=-1, keepdims=True) * (1 / inputs.shape[-1])
        return ops.cast(x * ops.rsqrt(mean_square + self.epsilon), inputs.dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "epsilon": self.epsilon}
