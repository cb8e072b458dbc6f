"""The base class of the Transformer's encoder and decoder."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_nmt.layers.layer_config import LayerConfigMixin, TransformerLayerConfig
from keras_nmt.layers.pooled_dropout import PooledDropout
from keras_nmt.layers.positional_encoding import PositionalEncoding
from keras_nmt.layers.relative_position_bias import RelativePositionBias
from keras_nmt.layers.utils import Shape, Tensor


class TransformerStack(LayerConfigMixin, keras.Layer):
    """Holds the input dropout, the position layer, the blocks and the final norm of `Encoder` and `Decoder`."""

    layer_class: Callable[..., keras.Model]
    is_bidirectional: bool

    def __init__(
        self,
        layer_config: TransformerLayerConfig,
        depth: int,
        token_dropout: float = 0.0,
        position_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        dtype = layer_config.dtype
        super().__init__(dtype=dtype, **kwargs)
        self.layer_config = layer_config
        self.depth = depth
        self.token_dropout = token_dropout
        self.position_dropout = position_dropout
        # Zeroing whole tokens forces the model to use their context.
        self.blank_tokens = keras.layers.Dropout(token_dropout, noise_shape=(None, None, 1), dtype=dtype)
        self.blank_positions = keras.layers.Dropout(position_dropout, noise_shape=(None, None, 1), dtype=dtype)
        self.has_relative_positions = layer_config.positions == "relative"
        self.positions = (
            RelativePositionBias(layer_config.heads, self.is_bidirectional, dtype=dtype, name="positions")
            if self.has_relative_positions
            else PositionalEncoding(layer_config.positions == "sinusoidal_halves", dtype=dtype, name="positions")
        )
        self.dropout = PooledDropout(layer_config.dropout, dtype=dtype, name="dropout")
        self.blocks = [self._create_block(f"layer_{index}") for index in range(depth)]
        # The output of a post-norm layer is already normalized.
        self.final_norm = layer_config.create_norm("final_norm") if layer_config.pre_norm else None

    def _create_block(self, name: str) -> keras.Model:
        # An .h5 file names weights and optimizer variables by path, so each path must be unique in the whole model.
        with keras.name_scope(self.name), keras.name_scope(name):
            return self.layer_class(self.layer_config, name=name)

    def build(self, embeddings_shape: Shape | None = None) -> None:
        if self.has_relative_positions:
            self.positions.build(None)
        if self.final_norm is not None:
            self.final_norm.build((None, self.layer_config.width))

    def prepare_inputs(self, embeddings: Tensor, start_index: Tensor = 0, training: bool = False) -> Tensor:
        """Apply dropout and the positional encoding to `embeddings` `(B, T, D)`, and flatten them to `(B·T, D)`."""
        x = self.blank_tokens(embeddings, training=training)
        if not self.has_relative_positions:
            x = self.positions(x, start_index=start_index)
        x = self.blank_positions(x, training=training)
        return self.dropout(ops.reshape(x, (-1, self.layer_config.width)), training=training)

    def compute_position_bias(self, length: Tensor, start_index: Tensor = 0) -> list[Tensor]:
        """Return `[bias]` for `length` queries from `start_index` on, or `[]` without relative positions."""
        if not self.has_relative_positions:
            return []
        key_positions = ops.arange(start_index + length, dtype="int32")
        return [self.positions(key_positions - ops.expand_dims(key_positions[start_index:], 1))]

    def compute_padding_mask(self, token_ids: Tensor) -> Tensor:
        """Return a boolean mask `(B, 1, 1, S)` that is false at padding."""
        return ops.expand_dims(ops.not_equal(token_ids, self.layer_config.padding_id), (1, 2))

    def apply_final_norm(self, inputs: Tensor) -> Tensor:
        return inputs if self.final_norm is None else self.final_norm(inputs)

    def compute_output_shape(self, embeddings_shape: Shape) -> Shape:
        return embeddings_shape

    def get_config(self) -> dict[str, Any]:
        config_keys = ("depth", "token_dropout", "position_dropout")
        return {**super().get_config(), **{key: getattr(self, key) for key in config_keys}}
