"""The global attention of Luong et al. (2015)."""

from typing import Any

import keras
from keras import ops

from keras_nmt.layers.scaled_dot_product_attention import ScaledDotProductAttention
from keras_nmt.layers.utils import Shape, Tensor, create_projection, register_serializable


@register_serializable
class LuongAttention(keras.Layer):
    """Single-head attention from a recurrent decoder's state to the encoder's outputs.

    Scores are divided by √D, as in the Transformer. Without that, the softmax saturates on one position.

    Args:
        width: The hidden size, D.
        score: The score of state h and encoder output m: `"dot"` for hᵀ m, or `"general"` for hᵀ W m.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        states: The decoder states of K beams for each sentence, `(B·K, D)`.
        keys: The result of `compute_keys`, `(B, 1, S, D)`.
        values: The encoder's outputs, `(B, 1, S, D)`.
        attention_mask: Boolean, `(B, 1, 1, S)`, false at padding.

    Returns:
        The context vectors `(B·K, D)` and the attention weights `(B, 1, K, S)`.
    """

    def __init__(self, width: int, score: str = "general", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.score = score
        self.to_keys = create_projection(self, "keys", width, use_bias=False, gain=0.5) if score == "general" else None
        self.attention = ScaledDotProductAttention(dtype=self.dtype_policy, name="attention")

    def build(self, states_shape: Shape | None = None) -> None:
        if self.to_keys is not None:
            self.to_keys.build((None, self.width))

    def compute_keys(self, encoder_outputs: Tensor) -> Tensor:
        """Compute W m for `encoder_outputs` `(B, 1, S, D)` once, for all steps and beams."""
        if self.to_keys is None:
            return encoder_outputs
        return ops.reshape(self.to_keys(ops.reshape(encoder_outputs, (-1, self.width))), ops.shape(encoder_outputs))

    def call(self, states: Tensor, keys: Tensor, values: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        queries = ops.reshape(states, (ops.shape(values)[0], 1, -1, self.width))
        contexts, weights = self.attention(queries, keys, values, attention_mask)
        return ops.reshape(contexts, (-1, self.width)), weights

    def compute_output_shape(self, states_shape: Shape) -> tuple[Shape, Shape]:
        return states_shape, (None, 1, None, None)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "width": self.width, "score": self.score}
