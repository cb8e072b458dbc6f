"""The relative position bias of T5 (Raffel et al., 2020)."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_nmt.layers.utils import Shape, Tensor, register_serializable

NUM_BUCKETS = 32
MAX_DISTANCE = 128
# An optimizer changes a weight by about the learning rate per step, and a useful bias has a magnitude of several units.
BIAS_SCALE = 16.0


@register_serializable
class RelativePositionBias(keras.Layer):
    """A learned attention bias for each head and each bucket of distances between a query and a key.

    Args:
        heads: The number of attention heads, H.
        both_ways: Whether attention is bidirectional. If false, all buckets represent preceding positions.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        offsets: Each key's position minus each query's, `(T, S)`.

    Returns:
        The bias to add to the attention scores, `(1, H, T, S)`.
    """

    def __init__(self, heads: int, both_ways: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.both_ways = both_ways

    def build(self, offsets_shape: Shape | None = None) -> None:
        self.table = self.add_weight(shape=(NUM_BUCKETS, self.heads), initializer="zeros", name="bias")

    def call(self, offsets: Tensor) -> Tensor:
        all_offsets = range(-MAX_DISTANCE, MAX_DISTANCE + 1)
        bucket_table = np.array([self._compute_bucket(offset) for offset in all_offsets], "int32")
        bucket_indices = ops.take(bucket_table, ops.clip(offsets, -MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE)
        return ops.expand_dims(ops.transpose(ops.take(self.table * BIAS_SCALE, bucket_indices, axis=0), (2, 0, 1)), 0)

    def _compute_bucket(self, offset: int) -> int:
        """Each distance below `max_exact` has its own bucket. Bucket sizes above it grow logarithmically."""
        num_buckets, distance = (NUM_BUCKETS // 2, abs(offset)) if self.both_ways else (NUM_BUCKETS, max(-offset, 0))
        max_exact = num_buckets // 2
        bucket = distance
        if distance >= max_exact:
            log_fraction = math.log(distance / max_exact, MAX_DISTANCE / max_exact)
            bucket = min(max_exact + int(log_fraction * (num_buckets - max_exact)), num_buckets - 1)
        return bucket + num_buckets * (self.both_ways and offset > 0)

    def compute_output_shape(self, offsets_shape: Shape) -> Shape:
        return (1, self.heads, *offsets_shape)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads, "both_ways": self.both_ways}
