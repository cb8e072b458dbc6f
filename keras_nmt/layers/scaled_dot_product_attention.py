"""Equation 1: scaled dot-product attention."""

import keras
from keras import ops

from keras_nmt.layers.utils import Tensor, register_serializable

# Finite, so that a fully masked row gives uniform weights rather than NaN.
_MASKED_SCORE = -1e9


@register_serializable
class ScaledDotProductAttention(keras.Layer):
    """Computes Attention(Q, K, V) = softmax(Q Kᵀ / √d) V.

    Call arguments:
        queries: `(B, H, T, d)`.
        keys: `(B, H, S, d)`.
        values: `(B, H, S, d)`.
        attention_mask: Boolean, true where a query may attend to a key. It broadcasts to `(B, H, T, S)`.
        bias: Optional, added to the scores. It broadcasts to `(B, H, T, S)`.

    Returns:
        The output `(B, H, T, d)` and the attention weights `(B, H, T, S)`.
    """

    def call(
        self, queries: Tensor, keys: Tensor, values: Tensor, attention_mask: Tensor, bias: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        scores = ops.matmul(queries, ops.transpose(keys, (0, 1, 3, 2)))
        scores = ops.cast(scores, "float32") * queries.shape[-1] ** -0.5  # softmax needs full precision
        if bias is not None:
            scores = scores + ops.cast(bias, "float32")
        weights = ops.cast(ops.softmax(ops.where(attention_mask, scores, _MASKED_SCORE)), values.dtype)
        return ops.matmul(weights, values), weights
