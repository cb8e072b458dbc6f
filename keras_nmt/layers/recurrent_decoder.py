"""The recurrent decoder, with attention and input feeding (Luong et al., 2015)."""

from typing import Any

import keras
from keras import ops

from keras_nmt.layers.luong_attention import LuongAttention
from keras_nmt.layers.recurrent_stack import STATES_PER_CELL, RecurrentStack, create_cell
from keras_nmt.layers.utils import Shape, Tensor, create_projection, register_serializable


class DecoderCell(keras.Layer):
    """One decoder step: h = cells([token; previous output]), c = attention(h), output = tanh(W [h; c]).

    Args:
        width: The hidden size, D.
        depth: The number of stacked cells.
        cell: `"gru"` or `"lstm"`.
        attention: The `score` of `LuongAttention`, or `"none"`.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        embeddings: One embedded token for each sentence, `(B, D)`.
        states: The previous output and each cell's states, each `(B, D)`, followed by the attention cache.

    Returns:
        The output `(B, D)` and the next `states`.
    """

    def __init__(self, width: int, depth: int, cell: str, attention: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        dtype = self.dtype_policy
        self.output_size = width
        self.states_per_cell = STATES_PER_CELL[cell]
        self.num_recurrent_states = 1 + depth * self.states_per_cell  # the previous output, then each cell's
        self.cells = [create_cell(cell, width, dtype, f"layer_{index}") for index in range(depth)]
        self.attention = None if attention == "none" else LuongAttention(width, attention, dtype=dtype, name="luong")
        self.combine = create_projection(self, "combine", width, use_bias=False)
        # `keras.layers.RNN` takes no constants, so the three tensors of the attention cache are passed as states.
        self.state_size = [width] * (self.num_recurrent_states + 3 * (self.attention is not None))

    def build(self, embeddings_shape: Shape | None = None) -> None:
        concatenated_size = self.output_size * (1 if self.attention is None else 2)
        for index, cell in enumerate(self.cells):
            cell.build((None, self.output_size if index else concatenated_size))
        if self.attention is not None:
            self.attention.build(None)
        self.combine.build((None, concatenated_size))

    def call(self, embeddings: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        recurrent_states = list(states[: self.num_recurrent_states])
        attention_cache = list(states[self.num_recurrent_states :])
        output, next_states, _ = self.decode_step(embeddings, recurrent_states, attention_cache)
        return output, next_states + attention_cache

    def decode_step(
        self, embeddings: Tensor, states: list[Tensor], attention_cache: list[Tensor]
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """Decode one token for each of a sentence's K beams.

        Args:
            embeddings: `(B·K, D)`.
            states: The previous output and each cell's states, each `(B·K, D)`.
            attention_cache: The result of `RecurrentDecoder.compute_attention_cache`, with B rows.

        Returns:
            The output `(B·K, D)`, the next `states`, and a list of the attention weights `(B, 1, K, S)`, which is
            empty without attention.
        """
        previous_output, *states = states
        x = embeddings if self.attention is None else ops.concatenate([embeddings, previous_output], axis=1)
        next_states, attention_weights = [], []
        for index, cell in enumerate(self.cells):
            x, cell_states = cell(x, states[index * self.states_per_cell : (index + 1) * self.states_per_cell])
            next_states += cell_states
        if self.attention is not None:
            keys, values, padding_mask = attention_cache
            context, weights = self.attention(x, keys, values, padding_mask > 0)
            x, attention_weights = ops.concatenate([x, context], axis=1), [weights]
        output = ops.tanh(self.combine(x))
        return output, [output, *next_states], attention_weights


@register_serializable
class RecurrentDecoder(RecurrentStack):
    """A stack of GRU or LSTM cells that decodes a whole target with teacher forcing.

    Args:
        width: The hidden size, D.
        depth: The number of stacked cells.
        cell: `"gru"` or `"lstm"`.
        dropout: The dropout rate of the inputs and the outputs.
        token_dropout: The fraction of token embeddings zeroed in training.
        attention: The `score` of `LuongAttention`. With `"none"`, the decoder depends only on `encoder_states`.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        embeddings: The embedded target tokens, `(B, T, D)`.
        encoder_outputs: `(B, S, D)`.
        encoder_states: The encoder's final states, `(B, D)` for a GRU or `(B, 2·D)` for an LSTM.
        source_ids: `(B, S)`, from which the padding mask is computed.
        training: Whether to apply dropout.

    Returns:
        The hidden states, `(B, T, D)`.
    """

    def __init__(self, *args: Any, attention: str = "general", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.attention = attention
        cell = DecoderCell(self.width, self.depth, self.cell, attention, dtype=self.dtype_policy, name="cell")
        self.loop = keras.layers.RNN(cell, return_sequences=True, dtype=self.dtype_policy, name="loop")
        self.bridge = create_projection(self, "bridge", self.width * (cell.num_recurrent_states - 1), use_bias=True)

    def build(self, embeddings_shape: Shape | None = None) -> None:
        self.bridge.build((None, self.width * STATES_PER_CELL[self.cell]))
        self.loop.build((None, None, self.width))

    def call(
        self,
        embeddings: Tensor,
        encoder_outputs: Tensor,
        encoder_states: Tensor,
        source_ids: Tensor,
        training: bool = False,
    ) -> Tensor:
        x = self.apply_dropout(self.blank_tokens(embeddings, training=training), training)
        states = self.compute_initial_states(encoder_states) + self.compute_attention_cache(encoder_outputs, source_ids)
        return self.apply_dropout(self.loop.call(x, initial_state=states), training)

    def compute_initial_states(self, encoder_states: Tensor) -> list[Tensor]:
        """Return zeros as the previous output, then each cell's states projected from `encoder_states`."""
        states = ops.split(ops.tanh(self.bridge(encoder_states)), self.loop.cell.num_recurrent_states - 1, axis=1)
        return [ops.zeros_like(states[0]), *states]

    def compute_attention_cache(self, encoder_outputs: Tensor, source_ids: Tensor) -> list[Tensor]:
        """Return the keys and values `(B, 1, S, D)` and a float padding mask `(B, 1, 1, S)`; none without attention."""
        if self.attention == "none":
            return []
        values = ops.expand_dims(encoder_outputs, 1)
        padding_mask = ops.cast(ops.expand_dims(ops.not_equal(source_ids, 0), (1, 2)), values.dtype)
        return [self.loop.cell.attention.compute_keys(values), values, padding_mask]

    def compute_output_shape(self, embeddings_shape: Shape) -> Shape:
        return embeddings_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "attention": self.attention}
