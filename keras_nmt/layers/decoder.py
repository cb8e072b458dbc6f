"""Section 3.1: the Transformer's decoder stack."""

from keras import ops

from keras_nmt.layers.decoder_layer import DecoderLayer
from keras_nmt.layers.transformer_stack import TransformerStack
from keras_nmt.layers.utils import Tensor, register_serializable

type KeyValueCache = list[tuple[Tensor, Tensor]]  # keys and values for each layer, each (B, H, length, D/H)
type CrossAttentionCache = tuple[Tensor, KeyValueCache]  # the source's padding mask, and its keys and values


@register_serializable
class Decoder(TransformerStack):
    """A stack of `DecoderLayer`s with a causal mask. `call` decodes a whole target, and `decode_step` one token.

    Args:
        layer_config: The `TransformerLayerConfig` of every layer.
        depth: The number of layers.
        token_dropout: The fraction of token embeddings zeroed in training, before the positional encoding.
        position_dropout: The fraction of positions zeroed in training, after the positional encoding.
        **kwargs: Passed to `keras.Layer`, such as `name`.

    Call arguments:
        embeddings: The embedded target tokens, `(B, T, D)`.
        encoder_outputs: `(B, S, D)`.
        source_ids: `(B, S)`, from which the padding mask is computed.
        training: Whether to apply dropout.

    Returns:
        The hidden states, `(B, T, D)`.
    """

    layer_class = DecoderLayer
    is_bidirectional = False

    def call(self, embeddings: Tensor, encoder_outputs: Tensor, source_ids: Tensor, training: bool = False) -> Tensor:
        batch_size, length, _ = ops.shape(embeddings)
        positions = ops.arange(length, dtype="int32")
        causal_mask = ops.expand_dims(positions, 1) >= positions  # (T, T); it also masks trailing padding
        attention_mask = ops.broadcast_to(causal_mask, (batch_size, 1, length, length))
        x = self.prepare_inputs(embeddings, training=training)
        empty_cache = [(None, None)] * self.depth
        cross_attention_cache = self.compute_cross_attention_cache(encoder_outputs, source_ids)
        position_bias = self.compute_position_bias(length)
        x, _, _ = self._apply_layers(x, attention_mask, empty_cache, cross_attention_cache, position_bias, training)
        return ops.reshape(x, ops.shape(embeddings))

    def compute_cross_attention_cache(self, encoder_outputs: Tensor, source_ids: Tensor) -> CrossAttentionCache:
        """Project `encoder_outputs` `(B, S, D)` to keys and values once, for all steps and beams."""
        context = ops.reshape(encoder_outputs, (-1, self.layer_config.width))
        padding_mask = self.compute_padding_mask(source_ids)
        attention_layers = [block.get_layer("source_attention") for block in self.blocks]
        return padding_mask, [layer.compute_keys_and_values(context, padding_mask) for layer in attention_layers]

    def decode_step(
        self,
        embeddings: Tensor,
        position: Tensor,
        self_attention_cache: KeyValueCache,
        cross_attention_cache: CrossAttentionCache,
    ) -> tuple[Tensor, KeyValueCache, list[Tensor]]:
        """Decode one token for each of a sentence's K beams.

        Args:
            embeddings: The embedded tokens, `(B·K, 1, D)`.
            position: The scalar index of these tokens in the target.
            self_attention_cache: The keys and values of the previous tokens, with B·K rows.
            cross_attention_cache: It has B rows, since cross-attention treats K beams as K queries of one sentence.

        Returns:
            The hidden states `(B·K, D)`, the extended `self_attention_cache`, and each layer's cross-attention
            weights `(B, H, K, S)`.
        """
        attention_mask = ops.ones((ops.shape(embeddings)[0], 1, 1, 1), "bool")
        position_bias = self.compute_position_bias(1, position)
        x = self.prepare_inputs(embeddings, position)
        return self._apply_layers(x, attention_mask, self_attention_cache, cross_attention_cache, position_bias, False)

    def _apply_layers(
        self,
        x: Tensor,
        attention_mask: Tensor,
        self_attention_cache: KeyValueCache,
        cross_attention_cache: CrossAttentionCache,
        position_bias: list[Tensor],
        training: bool,
    ) -> tuple[Tensor, KeyValueCache, list[Tensor]]:
        source_mask, source_cache = cross_attention_cache
        updated_cache, attention_weights = [], []
        for block, self_cache, cross_cache in zip(self.blocks, self_attention_cache, source_cache, strict=True):
            inputs = [x, attention_mask, *self_cache, source_mask, *cross_cache, *position_bias]
            x, keys, values, weights = block(inputs, training=training)
            updated_cache.append((keys, values))
            attention_weights.append(weights)
        return self.apply_final_norm(x), updated_cache, attention_weights
