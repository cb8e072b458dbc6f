"""The right half of Figure 1: self-attention, cross-attention, then a feed-forward network."""

from typing import Any

import keras

from keras_nmt.layers.layer_config import LayerConfigMixin, TransformerLayerConfig
from keras_nmt.layers.utils import register_serializable


@register_serializable
class DecoderLayer(LayerConfigMixin, keras.Model):
    """One Transformer decoder layer, as a functional model that serves both training and cached decoding.

    Args:
        layer_config: A `TransformerLayerConfig`.
        **kwargs: Passed to `keras.Model`, such as `name`.

    Call arguments:
        inputs: A list of
            - the hidden states, `(B·T, D)`;
            - the boolean self-attention mask, `(B, 1, T or 1, T or 1)`;
            - the cached keys, then values, of P previous tokens, each `(B, H, P, D/H)`, or `None` in training;
            - the boolean padding mask of the source, `(B, 1, 1, S)`;
            - the keys, then values, of the source, each `(B, H, S, D/H)`;
            - only with relative positions, the position bias, `(1, H, T, P + T)`.
        training: Whether to apply dropout.

    Returns:
        A list of the hidden states `(B·T, D)`, the self-attention keys and values, each `(B, H, P + T, D/H)`, and
        the cross-attention weights `(B, H, T, S)`.
    """

    def __init__(self, layer_config: TransformerLayerConfig, **kwargs: Any) -> None:
        cache_shape = (layer_config.heads, None, layer_config.width // layer_config.heads)
        hidden_states = layer_config.create_input("tokens", layer_config.width)
        attention_mask = layer_config.create_mask_input("visible")
        source_mask = layer_config.create_mask_input("source_visible")
        self_cache = [
            layer_config.create_input(name, *cache_shape, optional=True) for name in ("past_keys", "past_values")
        ]
        cross_cache = [layer_config.create_input(name, *cache_shape) for name in ("source_keys", "source_values")]
        position_bias = layer_config.create_position_bias_inputs()

        x = layer_config.apply_pre_norm(hidden_states, "self_attention")
        self_attention = layer_config.create_attention("self_attention")
        x, _, keys, values = self_attention(x, x, attention_mask, *self_cache, *position_bias)
        residual = layer_config.add_residual(hidden_states, x, "self_attention")

        x = layer_config.apply_pre_norm(residual, "source_attention")
        cross_attention = layer_config.create_attention("source_attention")
        x, attention_weights, _, _ = cross_attention(x, None, source_mask, *cross_cache)
        x = layer_config.add_residual(residual, x, "source_attention")
        x = layer_config.apply_feed_forward(x)

        inputs = [hidden_states, attention_mask, *self_cache, source_mask, *cross_cache, *position_bias]
        super().__init__(inputs=inputs, outputs=[x, keys, values, attention_weights], **kwargs)
        self.layer_config = layer_config
