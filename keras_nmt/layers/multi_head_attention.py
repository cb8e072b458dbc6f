"""Section 3.2.2: multi-head attention."""

from typing import Any

import keras
from keras import ops

from keras_nmt.layers.scaled_dot_product_attention import ScaledDotProductAttention
from keras_nmt.layers.utils import OUTPUT_GAIN, Shape, Tensor, create_projection, register_serializable, restore_padding


@register_serializable
class MultiHeadAttention(keras.Layer):
    """Attention in several learned subspaces, with a key-value cache.

    Args:
        width: The hidden size, D.
        heads: The number of heads, H.
        bias: Whether the four projections have a bias.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        inputs: The hidden states that are projected to queries, `(B·T, D)`.
        context: The hidden states that are projected to keys and values, `(B·S, D)`. `None` uses only the cache.
        attention_mask: Boolean, `(B, 1, T or 1, S or 1)`, true where a query may attend to a key.
        cached_keys: Optional keys of earlier calls, `(B, H, P, D/H)`, which precede those of `context`.
        cached_values: The values that belong to `cached_keys`.
        position_bias: Optional, added to the attention scores. It broadcasts to `(B, H, T, S)`.
        token_indices: Optional, for self-attention without padding. The indices `(N,)` of the non-padding tokens
            among the B·S positions; `inputs`, `context` and the output are then `(N, D)`.

    Returns:
        The output `(B·T, D)`, the attention weights `(B, H, T, P + S)`, and the keys and the values including the
        cached ones, each `(B, H, P + S, D/H)`.

    Raises:
        ValueError: If `width` is not a multiple of `heads`.
    """

    def __init__(self, width: int, heads: int, bias: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if width % heads:
            raise ValueError(f"`width` must be a multiple of `heads`. Received: width={width}, heads={heads}")
        self.width = width
        self.heads = heads
        self.bias = bias
        self.to_queries = create_projection(self, "queries", width, bias)
        self.to_keys = create_projection(self, "keys", width, bias)
        self.to_values = create_projection(self, "values", width, bias)
        self.to_output = create_projection(self, "output", width, bias, OUTPUT_GAIN)
        self.attention = ScaledDotProductAttention(dtype=self.dtype_policy, name="attention")

    def build(self, input_shape: Shape | None = None) -> None:
        for projection in (self.to_queries, self.to_keys, self.to_values, self.to_output):
            projection.build((None, self.width))

    def call(
        self,
        inputs: Tensor,
        context: Tensor,
        attention_mask: Tensor,
        cached_keys: Tensor = None,
        cached_values: Tensor = None,
        position_bias: Tensor = None,
        token_indices: Tensor = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        keys, values = cached_keys, cached_values
        if context is not None:
            keys, values = self.compute_keys_and_values(context, attention_mask, token_indices)
            if cached_keys is not None:
                keys = ops.concatenate([cached_keys, keys], axis=2)
                values = ops.concatenate([cached_values, values], axis=2)
        queries = self._split_heads(self.to_queries(inputs), attention_mask, token_indices)
        head_outputs, weights = self.attention(queries, keys, values, attention_mask, position_bias)
        merged_heads = ops.reshape(ops.transpose(head_outputs, (0, 2, 1, 3)), (-1, self.width))
        if token_indices is not None:
            merged_heads = ops.take(merged_heads, token_indices, axis=0)
        return self.to_output(merged_heads), weights, keys, values

    def compute_keys_and_values(
        self, context: Tensor, attention_mask: Tensor, token_indices: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        """Project `context` `(B·S, D)` to keys and values, each `(B, H, S, D/H)`."""
        keys, values = self.to_keys(context), self.to_values(context)
        keys = self._split_heads(keys, attention_mask, token_indices)
        return keys, self._split_heads(values, attention_mask, token_indices)

    def _split_heads(self, x: Tensor, attention_mask: Tensor, token_indices: Tensor) -> Tensor:
        """Reshape `(B·T, D)` to `(B, H, T, D/H)`."""
        x = x if token_indices is None else restore_padding(x, attention_mask)
        split_shape = (ops.shape(attention_mask)[0], -1, self.heads, self.width // self.heads)
        return ops.transpose(ops.reshape(x, split_shape), (0, 2, 1, 3))

    def compute_output_shape(self, input_shape: Shape) -> tuple[Shape, ...]:
        cache_shape = (None, self.heads, None, self.width // self.heads)
        return input_shape, (None, self.heads, None, None), cache_shape, cache_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "width": self.width, "heads": self.heads, "bias": self.bias}
