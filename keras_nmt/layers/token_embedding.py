"""Section 3.4: the token embedding, tied to the output layer."""

from typing import Any

import keras
from keras import ops

from keras_nmt.layers.utils import Shape, Tensor, register_serializable


@register_serializable
class TokenEmbedding(keras.Layer):
    """An embedding table, scaled by √D, whose transpose also projects hidden states to logits.

    Args:
        vocabulary_size: The number of tokens, V.
        width: The embedding size, D.
        output_bias: Whether the logits have a bias.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        inputs: Token ids `(...)` or, with `reverse`, hidden states `(..., D)`.
        reverse: Whether to compute logits rather than embeddings.

    Returns:
        Embeddings `(..., D)` or, with `reverse`, float32 logits `(..., V)`.
    """

    def __init__(self, vocabulary_size: int, width: int, output_bias: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.width = width
        self.output_bias = output_bias

    def build(self, input_shape: Shape | None = None) -> None:
        initializer = keras.initializers.RandomNormal(stddev=0.5 * self.width**-0.5)
        self.table = self.add_weight(
            shape=(self.vocabulary_size, self.width), initializer=initializer, name="table", autocast=False
        )
        self.bias = None
        if self.output_bias:
            self.bias = self.add_weight(shape=(self.vocabulary_size,), initializer="zeros", name="bias", autocast=False)

    def call(self, inputs: Tensor, reverse: bool = False) -> Tensor:
        if reverse:
            return compute_tied_logits(inputs, self.table, self.bias)
        return ops.cast(ops.take(self.table, inputs, axis=0) * self.width**0.5, self.compute_dtype)

    def compute_output_spec(self, inputs: Tensor, reverse: bool = False) -> keras.KerasTensor:
        if reverse:
            return keras.KerasTensor((*inputs.shape[:-1], self.vocabulary_size), "float32")
        return keras.KerasTensor((*inputs.shape, self.width), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        config_keys = ("vocabulary_size", "width", "output_bias")
        return {**super().get_config(), **{key: getattr(self, key) for key in config_keys}}


def compute_tied_logits(hidden_states: Tensor, table: Tensor, bias: Tensor = None) -> Tensor:
    """Multiply `hidden_states` `(..., D)` by the transpose of `table` `(V, D)`, giving float32 logits `(..., V)`."""
    logits = ops.cast(ops.matmul(hidden_states, ops.transpose(ops.cast(table, hidden_states.dtype))), "float32")
    return logits if bias is None else logits + ops.cast(bias, "float32")
