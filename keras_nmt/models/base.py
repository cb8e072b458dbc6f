"""The base class of both architectures."""

from typing import Any

import keras
from keras import ops

from keras_nmt.config import ModelConfig
from keras_nmt.layers import TokenEmbedding
from keras_nmt.layers.utils import Tensor


class Seq2SeqModel(keras.Model):
    """An encoder–decoder model whose output layer is tied to the target embedding.

    Weight files are keyed by the attributes that hold layers, so renaming one breaks stored models.

    Args:
        config: The hyperparameters.
        source_vocabulary_size: `None` if both languages share the target's vocabulary and embedding.
        target_vocabulary_size: The number of target tokens, V.
        dtype: The name of the Keras dtype policy.
        padding_id: The id of the padding token.
        **kwargs: Passed to `keras.Model`, such as `name`.

    Call arguments:
        inputs: `[source_ids, target_ids]`, of shapes `(B, S)` and `(B, T)`.
        training: Whether to apply dropout.

    Returns:
        The float32 logits `(B, T, V)` of the token that follows each target token.
    """

    def __init__(
        self,
        config: ModelConfig,
        source_vocabulary_size: int | None,
        target_vocabulary_size: int,
        dtype: str = "float32",
        padding_id: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(dtype=dtype, **kwargs)
        self.padding_id = padding_id
        self.seed_generator = keras.random.SeedGenerator()  # for scheduled sampling
        self.has_copy_pointer = config.copy_words
        self.target_embedding = TokenEmbedding(
            target_vocabulary_size, config.width, config.output_bias, dtype=dtype, name="target_embedding"
        )
        self.source_embedding = (
            TokenEmbedding(source_vocabulary_size, config.width, dtype=dtype, name="source_embedding")
            if source_vocabulary_size
            else self.target_embedding
        )
        self.create_stacks(config, dtype)
        self.build()

    def create_stacks(self, config: ModelConfig, dtype: str) -> None:
        """Create `self.encoder` and `self.decoder`."""
        raise NotImplementedError

    def compute_hidden_states(self, source_ids: Tensor, target_ids: Tensor, training: bool | None = None) -> Tensor:
        """Return the decoder's outputs `(B, T, D)`, for a loss that computes the logits itself."""
        raise NotImplementedError

    def build(self, input_shape: Any = None) -> None:
        for layer in self.layers:
            if not layer.built:
                layer.build(None)

    def call(self, inputs: list[Tensor], training: bool | None = None) -> Tensor:
        source_ids, target_ids = inputs
        hidden_states = self.compute_hidden_states(source_ids, target_ids, training=training)
        return self.target_embedding(hidden_states, reverse=True)

    def gather_output_weights(self, output_token_ids: Tensor) -> list[Tensor]:
        """Restrict the output layer to `output_token_ids` `(C,)`: a kernel `(D, C)`, and its bias `(C,)` if any."""
        table = ops.cast(ops.take(self.target_embedding.table, output_token_ids, axis=0), self.compute_dtype)
        kernel, bias = ops.transpose(table), self.target_embedding.bias
        return [kernel] if bias is None else [kernel, ops.cast(ops.take(bias, output_token_ids), "float32")]

    def compute_output_logits(self, hidden_states: Tensor, output_weights: list[Tensor]) -> Tensor:
        """Project `hidden_states` `(N, D)` to float32 logits `(N, C)` with the result of `gather_output_weights`."""
        kernel, *bias = output_weights
        logits = ops.cast(ops.matmul(hidden_states, kernel), "float32")
        return logits + bias[0] if bias else logits
