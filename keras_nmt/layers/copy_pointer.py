"""The copy mechanism of Gu et al. (2016)."""

from typing import Any

import keras
from keras import ops

from keras_nmt.layers.utils import Shape, Tensor, create_projection, register_serializable
from keras_nmt.text.vocabulary import DEFAULT_SPECIAL_IDS

_MASKED_SCORE = -1e9
_LOG_EPSILON = 1e-30


@register_serializable
class CopyPointer(keras.Layer):
    """Adds copy scores to the logits, so that generating a token and copying a source token share one softmax.

    A token's weight becomes exp(its logit) + Σ exp(the score of each source position that holds it). `<unk>` can
    only be copied, so in a translation it always stands for a source word.

    Args:
        width: The hidden size, D.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        logits: The float32 logits of the output layer, `(B, T, C)`.
        decoder_outputs: The hidden states that gave `logits`, `(B, T, D)`.
        encoder_outputs: `(B, S, D)`.
        source_ids: `(B, S)`.
        output_token_ids: The token id of each logit, `(C,)`. Defaults to the whole vocabulary.

    Returns:
        The updated float32 logits, `(B, T, C)`.
    """

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)  # logits stay in float32
        self.width = width
        self.to_queries = create_projection(self, "queries", width, use_bias=False, gain=0.5)

    def build(self, logits_shape: Shape | None = None) -> None:
        self.to_queries.build((None, self.width))

    def call(
        self,
        logits: Tensor,
        decoder_outputs: Tensor,
        encoder_outputs: Tensor,
        source_ids: Tensor,
        output_token_ids: Tensor = None,
    ) -> Tensor:
        keys = ops.transpose(ops.cast(encoder_outputs, self.compute_dtype), (0, 2, 1))
        copy_scores = ops.cast(ops.matmul(self.to_queries(decoder_outputs), keys), "float32")  # (B, T, S)
        copy_scores = ops.where(
            ops.expand_dims(ops.not_equal(source_ids, DEFAULT_SPECIAL_IDS.pad), 1), copy_scores, _MASKED_SCORE
        )
        # An extra position holds <unk>, so that its logit is replaced even if the source has no unknown token.
        token_ids = ops.pad(
            ops.cast(source_ids, "int32"), ((0, 0), (0, 1)), constant_values=DEFAULT_SPECIAL_IDS.unknown
        )
        copy_scores = ops.pad(copy_scores, ((0, 0), (0, 0), (0, 1)), constant_values=_MASKED_SCORE)

        # Only the logits of source tokens change, so the computation covers S columns rather than all C.
        token_indices = ops.expand_dims(_find_token_indices(token_ids, output_token_ids), 1)  # (B, 1, S)
        batch_size, length, token_count = ops.shape(logits)
        offsets = ops.reshape(ops.arange(batch_size * length, dtype="int32") * token_count, (batch_size, length, 1))
        flat_indices = offsets + ops.maximum(token_indices, 0)  # (B, T, S), into the flattened logits
        source_logits = ops.take(ops.reshape(logits, (-1,)), flat_indices, axis=0)
        updates = ops.where(token_indices >= 0, _compute_logit_updates(source_logits, copy_scores, token_ids), 0.0)
        flat_shape = (batch_size * length * token_count,)
        flat_updates = ops.scatter(ops.reshape(flat_indices, (-1, 1)), ops.reshape(updates, (-1,)), flat_shape)
        return logits + ops.reshape(flat_updates, ops.shape(logits))

    def compute_output_spec(self, logits: Tensor, *args: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor(logits.shape, "float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "width": self.width}


def _compute_logit_updates(source_logits: Tensor, copy_scores: Tensor, token_ids: Tensor) -> Tensor:
    """Return what each source position adds to its token's logit, `(B, T, S)`."""
    is_unknown = ops.expand_dims(ops.equal(token_ids, DEFAULT_SPECIAL_IDS.unknown), 1)
    generation_scores = ops.where(is_unknown, _MASKED_SCORE, source_logits)
    is_same_token = ops.equal(ops.expand_dims(token_ids, 2), ops.expand_dims(token_ids, 1))  # (B, S, S)
    is_same_token = ops.cast(is_same_token, "float32")
    max_score = ops.stop_gradient(ops.max(ops.maximum(generation_scores, copy_scores), 2, keepdims=True))
    weights = ops.exp(generation_scores - max_score) + ops.matmul(ops.exp(copy_scores - max_score), is_same_token)
    combined_logits = max_score + ops.log(weights + _LOG_EPSILON)
    # The positions that hold the same token each add an equal fraction of its update.
    return (combined_logits - source_logits) / ops.sum(is_same_token, 1, keepdims=True)


def _find_token_indices(token_ids: Tensor, output_token_ids: Tensor) -> Tensor:
    """Return the index of each of `token_ids` in `output_token_ids`, or -1."""
    if output_token_ids is None:
        return token_ids
    output_token_ids = ops.cast(output_token_ids, "int32")
    one_based_indices = ops.arange(ops.shape(output_token_ids)[0], dtype="int32") + 1
    table_size = ops.maximum(ops.max(output_token_ids), ops.max(token_ids)) + 1
    lookup_table = ops.scatter(ops.expand_dims(output_token_ids, 1), one_based_indices, (table_size,))
    return ops.take(lookup_table, token_ids, axis=0) - 1
