"""Section 3.5: the sinusoidal positional encoding."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_nmt.layers.utils import Shape, Tensor, register_serializable


@register_serializable
class PositionalEncoding(keras.Layer):
    """Adds PE(pos, 2i) = sin(pos / 10000^(2i/D)) and PE(pos, 2i+1) = cos(pos / 10000^(2i/D)) to its input.

    Args:
        halves: Whether all sines precede all cosines, as in Marian. By default they are interleaved.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        embeddings: `(B, T, D)`.
        start_index: The scalar position of the first token, for cached decoding.

    Returns:
        A tensor of shape `(B, T, D)`.
    """

    def __init__(self, halves: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.halves = halves

    def call(self, embeddings: Tensor, start_index: Tensor = 0) -> Tensor:
        dimensions = np.arange(embeddings.shape[-1])
        if self.halves:
            dimensions = np.concatenate([dimensions[0::2], dimensions[1::2]])
        frequencies = (10000.0 ** (-(dimensions // 2 * 2) / len(dimensions))).astype("float32")  # (D,)
        phases = (dimensions % 2 * np.pi / 2).astype("float32")  # cos(x) = sin(x + π/2)
        positions = ops.cast(ops.arange(ops.shape(embeddings)[1], dtype="int32") + start_index, "float32")  # (T,)
        encoding = ops.sin(ops.expand_dims(positions, 1) * frequencies + phases)  # (T, D)
        return embeddings + ops.cast(encoding, embeddings.dtype)

    def compute_output_shape(self, embeddings_shape: Shape) -> Shape:
        return embeddings_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "halves": self.halves}
