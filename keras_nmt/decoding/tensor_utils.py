"""Tensor utilities that the decoding loops share."""

from typing import Any

import tensorflow as tf

MASKED_LOG_PROB = -1e9  # a finite substitute for log(0)
_MIN_PROBABILITY = 1e-37


def compute_log_probs(probabilities: tf.Tensor) -> tf.Tensor:
    """Return the finite logarithm of `probabilities`, and `MASKED_LOG_PROB` where a filter has made them negative."""
    return tf.where(probabilities < 0, MASKED_LOG_PROB, tf.math.log(tf.maximum(probabilities, _MIN_PROBABILITY)))


def gather_per_row(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Return `values[row, indices[row]]` for each row."""
    return tf.raw_ops.GatherV2(params=values, indices=indices, axis=1, batch_dims=1)


def gather_rows(structure: Any, row_indices: tf.Tensor) -> Any:
    """Gather `row_indices` from each tensor of the nested `structure`."""
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, row_indices), structure)


def make_shape_invariants(structure: Any) -> Any:
    """Return `tf.while_loop` shape invariants under which every axis of each tensor in `structure` may change."""
    return tf.nest.map_structure(lambda tensor: tf.TensorShape([None] * tensor.shape.rank), structure)
