"""Decoding a given target, to compute its log-probabilities or its attention weights."""

from typing import Any

import tensorflow as tf

from keras_nmt.decoding.tensor_utils import gather_per_row, gather_rows, make_shape_invariants
from keras_nmt.models.protocol import DecoderState, DecodingModel


def run_forced_decoding(
    model: DecodingModel,
    source_ids: tf.Tensor,
    target_ids: tf.Tensor,
    target_lengths: tf.Tensor,
    start_token_id: int,
    output_token_ids: tf.Tensor,
    return_attention: bool = False,
) -> tf.Tensor:
    """Run the decoding steps that a search would run if it output `target_ids`.

    Args:
        model: The model to decode with.
        source_ids: Padded, `(B, S)`.
        target_ids: Padded, `(B, T)`. An id that is not in `output_token_ids` is scored as the first of them.
        target_lengths: `(B,)`. A sentence is removed from the batch after this many steps.
        start_token_id: The decoder's first input.
        output_token_ids: The ids over which the softmax is computed, `(C,)`.
        return_attention: Whether to return attention weights rather than log-probabilities.

    Returns:
        Each token's log-probability `(B, T)`, or the cross-attention weights `(B, layers, H, T, S)`.
    """
    batch_size = tf.shape(target_ids)[0]
    decoder_inputs = tf.pad(target_ids, [[0, 0], [1, 0]], constant_values=start_token_id)
    table_size = 1 + tf.maximum(tf.reduce_max(output_token_ids), tf.reduce_max(target_ids))
    lookup_table = tf.math.unsorted_segment_sum(tf.range(tf.size(output_token_ids)), output_token_ids, table_size)
    token_indices = tf.gather(lookup_table, target_ids)

    def run_step(
        position: tf.Tensor, batch_indices: tf.Tensor, state: DecoderState, outputs: tf.TensorArray
    ) -> tuple[Any, ...]:
        token_ids = tf.gather(decoder_inputs[:, position], batch_indices)
        logits, next_state, attention_weights = model.decode_step(token_ids, position, state)
        if return_attention:
            values = tf.cast(tf.stack(attention_weights, axis=1)[:, :, :, 0], tf.float32)
        else:
            values = gather_per_row(tf.nn.log_softmax(logits), tf.gather(token_indices[:, position], batch_indices))
        output_shape = tf.concat([[batch_size], tf.shape(values)[1:]], 0)
        outputs = outputs.write(position, tf.scatter_nd(batch_indices[:, None], values, output_shape))
        active_rows = tf.where(tf.gather(target_lengths, batch_indices) > position + 1)[:, 0]
        batch_indices, per_sentence, per_beam = gather_rows(
            (batch_indices, next_state.per_sentence, next_state.per_beam), active_rows
        )
        return position + 1, batch_indices, DecoderState(state.shared, per_sentence, per_beam), outputs

    loop_vars = (tf.constant(0), tf.range(batch_size), model.initialize_state(source_ids, output_token_ids))
    *_, outputs = tf.while_loop(
        lambda _, batch_indices, *__: tf.size(batch_indices) > 0,
        run_step,
        (*loop_vars, tf.TensorArray(tf.float32, tf.reduce_max(target_lengths), infer_shape=False)),
        shape_invariants=(*make_shape_invariants(loop_vars), tf.TensorShape(None)),
    )
    return tf.transpose(outputs.stack(), (1, 2, 3, 0, 4) if return_attention else (1, 0))
