"""The bidirectional recurrent encoder."""

from typing import Any

import keras
from keras import ops

from keras_nmt.layers.recurrent_stack import STATES_PER_CELL, RecurrentStack, create_cell
from keras_nmt.layers.utils import Shape, Tensor, register_serializable


@register_serializable
class RecurrentEncoder(RecurrentStack):
    """A stack of bidirectional GRU or LSTM layers.

    Args:
        width: The hidden size, D. Each direction has D/2 units.
        depth: The number of layers.
        cell: `"gru"` or `"lstm"`.
        dropout: The dropout rate of each layer's inputs, and of the outputs.
        token_dropout: The fraction of token embeddings zeroed in training.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        embeddings: The embedded source tokens, `(B, S, D)`.
        source_ids: `(B, S)`. At padding, which is id 0, a cell keeps its state.
        training: Whether to apply dropout.

    Returns:
        The outputs `(B, S, D)`, and the concatenated final states of the last layer, `(B, D)` for a GRU or
        `(B, 2·D)` for an LSTM.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.blocks = [self._create_block(f"layer_{index}") for index in range(self.depth)]

    def _create_block(self, name: str) -> keras.Layer:
        # An .h5 file needs a distinct path for each weight, and Keras derives it from the inner layers' names only.
        cell = create_cell(self.cell, self.width // 2, self.dtype_policy, f"{name}_cell")
        rnn = keras.layers.RNN(cell, return_sequences=True, return_state=True, dtype=self.dtype_policy, name="rnn")
        block = keras.layers.Bidirectional(rnn, dtype=self.dtype_policy, name=name)
        for layer in (block, block.forward_layer, block.backward_layer):
            layer.supports_masking = True  # suppresses an incorrect warning of Keras 3.16
        return block

    def build(self, embeddings_shape: Shape | None = None) -> None:
        for block in self.blocks:
            block.build((None, None, self.width))

    def call(self, embeddings: Tensor, source_ids: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        x = self.blank_tokens(embeddings, training=training)
        for block in self.blocks:
            x, *final_states = block(self.apply_dropout(x, training), mask=ops.not_equal(source_ids, 0))
        return self.apply_dropout(x, training), ops.concatenate(final_states, axis=1)

    def compute_output_shape(self, embeddings_shape: Shape) -> tuple[Shape, Shape]:
        return embeddings_shape, (embeddings_shape[0], self.width * STATES_PER_CELL[self.cell])
