"""Section 3.1: the Transformer's encoder stack."""

from keras import ops

from keras_nmt.layers.encoder_layer import EncoderLayer
from keras_nmt.layers.transformer_stack import TransformerStack
from keras_nmt.layers.utils import Tensor, register_serializable, restore_padding


@register_serializable
class Encoder(TransformerStack):
    """A stack of `EncoderLayer`s.

    Args:
        layer_config: The `TransformerLayerConfig` of every layer.
        depth: The number of layers.
        token_dropout: The fraction of token embeddings zeroed in training, before the positional encoding.
        position_dropout: The fraction of positions zeroed in training, after the positional encoding.
        **kwargs: Passed to `keras.Layer`, such as `name`.

    Call arguments:
        embeddings: The embedded source tokens, `(B, S, D)`.
        source_ids: `(B, S)`, from which the padding mask is computed.
        training: Whether to apply dropout.

    Returns:
        The hidden states that the decoder attends to, `(B, S, D)`.
    """

    layer_class = EncoderLayer
    is_bidirectional = True

    def call(self, embeddings: Tensor, source_ids: Tensor, training: bool = False) -> Tensor:
        x = self.prepare_inputs(embeddings, training=training)
        x = self._apply_layers(x, self.compute_padding_mask(source_ids), None, training)
        return ops.reshape(x, ops.shape(embeddings))

    def encode_unpadded(self, embeddings: Tensor, source_ids: Tensor) -> Tensor:
        """Compute the outputs of `call` at non-padding positions only, which is faster.

        For inference only: XLA cannot compile its dynamic shapes.
        """
        padding_mask = self.compute_padding_mask(source_ids)
        token_indices = ops.nonzero(ops.reshape(padding_mask, (-1,)))[0]  # (N,), into the B·S positions
        x = ops.take(self.prepare_inputs(embeddings), token_indices, axis=0)
        x = self._apply_layers(x, padding_mask, token_indices, training=False)
        return ops.reshape(restore_padding(x, padding_mask), ops.shape(embeddings))

    def _apply_layers(self, x: Tensor, padding_mask: Tensor, token_indices: Tensor, training: bool) -> Tensor:
        position_bias = self.compute_position_bias(ops.shape(padding_mask)[-1])
        for block in self.blocks:
            x, _ = block([x, padding_mask, token_indices, *position_bias], training=training)
        return self.apply_final_norm(x)
