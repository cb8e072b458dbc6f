"""The left half of Figure 1: self-attention, then a feed-forward network."""

from typing import Any

import keras

from keras_nmt.layers.layer_config import LayerConfigMixin, TransformerLayerConfig
from keras_nmt.layers.utils import register_serializable


@register_serializable
class EncoderLayer(LayerConfigMixin, keras.Model):
    """One Transformer encoder layer, as a functional model.

    Args:
        layer_config: A `TransformerLayerConfig`.
        **kwargs: Passed to `keras.Model`, such as `name`.

    Call arguments:
        inputs: A list of
            - the hidden states, `(B·S, D)`, or `(N, D)` if they omit the padding;
            - the boolean padding mask, `(B, 1, 1, S)`;
            - `None`, or the indices `(N,)` of the non-padding tokens among the B·S positions;
            - only with relative positions, the position bias, `(1, H, S, S)`.
        training: Whether to apply dropout.

    Returns:
        A list of the hidden states, in the shape of the input, and the attention weights `(B, H, S, S)`.
    """

    def __init__(self, layer_config: TransformerLayerConfig, **kwargs: Any) -> None:
        hidden_states = layer_config.create_input("tokens", layer_config.width)
        padding_mask = layer_config.create_mask_input("visible")
        token_indices = keras.Input((), dtype="int32", name="rows", optional=True)
        position_bias = layer_config.create_position_bias_inputs()

        x = layer_config.apply_pre_norm(hidden_states, "self_attention")
        self_attention = layer_config.create_attention("self_attention")
        x, weights, _, _ = self_attention(x, x, padding_mask, None, None, *position_bias, token_indices=token_indices)
        x = layer_config.add_residual(hidden_states, x, "self_attention")
        x = layer_config.apply_feed_forward(x)

        inputs = [hidden_states, padding_mask, token_indices, *position_bias]
        super().__init__(inputs=inputs, outputs=[x, weights], **kwargs)
        self.layer_config = layer_config
