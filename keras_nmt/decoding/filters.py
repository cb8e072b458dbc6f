"""Filters on the probabilities `(R, C)` of one search step, where R is the number of active beams.

Sampling is a filter that masks all tokens but one, followed by greedy search.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from keras_nmt.decoding.tensor_utils import compute_log_probs

MASKED_PROBABILITY = -1.0  # filters do not renormalize, so scores remain those of the model
_TOP_P_BISECTION_STEPS = 12


class BeamPrefixes(NamedTuple):
    """The tokens that the active beams have output so far."""

    token_indices: tf.Tensor  # (R, length), column indices of the probabilities; 0 is the end token
    length: tf.Tensor  # a scalar
    batch_indices: tf.Tensor  # the index in the batch of each unfinished sentence


type ProbabilityFilter = Callable[[tf.Tensor, BeamPrefixes], tf.Tensor]


def enforce_min_length(min_length: tf.Tensor, probabilities: tf.Tensor, prefixes: BeamPrefixes) -> tf.Tensor:
    """Mask the end token while the prefixes are shorter than `min_length`."""
    end_probabilities = tf.where(prefixes.length < min_length, MASKED_PROBABILITY, probabilities[:, :1])
    return tf.concat([end_probabilities, probabilities[:, 1:]], axis=1)


def apply_repetition_penalty(penalty: tf.Tensor, probabilities: tf.Tensor, prefixes: BeamPrefixes) -> tf.Tensor:
    """Multiply the log-probability of each token in a beam's prefix by `penalty` (after Keskar et al., 2019)."""
    indices = _compute_scatter_indices(prefixes.token_indices, tf.ones_like(prefixes.token_indices, tf.bool))
    return tf.tensor_scatter_nd_update(probabilities, indices, tf.gather_nd(probabilities, indices) ** penalty)


def block_repeated_ngrams(ngram_size: tf.Tensor, probabilities: tf.Tensor, prefixes: BeamPrefixes) -> tf.Tensor:
    """Mask each token that would complete an n-gram that occurs in its beam's prefix."""
    ngram_starts = tf.range(tf.maximum(prefixes.length - ngram_size + 1, 0))  # (W,)
    ngrams = tf.gather(prefixes.token_indices, ngram_starts[:, None] + tf.range(ngram_size), axis=1)  # (R, W, n)
    suffixes = tf.pad(prefixes.token_indices, [[0, 0], [ngram_size, 0]])[:, prefixes.length + 1 :]  # (R, n − 1)
    indices = _compute_scatter_indices(ngrams[:, :, -1], tf.reduce_all(ngrams[:, :, :-1] == suffixes[:, None], axis=2))
    return tf.tensor_scatter_nd_update(probabilities, indices, tf.fill(tf.shape(indices)[:1], MASKED_PROBABILITY))


def apply_top_k(k: tf.Tensor, probabilities: tf.Tensor, prefixes: BeamPrefixes) -> tf.Tensor:
    """Mask all but the `k` most probable tokens."""
    threshold = tf.math.top_k(probabilities, tf.minimum(k, tf.shape(probabilities)[1])).values[:, -1:]
    return tf.where(probabilities >= threshold, probabilities, MASKED_PROBABILITY)


def create_sampling_filter(
    random_values: tf.Tensor, temperature: tf.Tensor | None = None, top_p: tf.Tensor | None = None
) -> ProbabilityFilter:
    """Create a filter that masks all tokens but a sampled one.

    Args:
        random_values: Uniform in [0, 1), `(B, L)`: one for each sentence and step, so that a sample does not depend
            on its batch.
        temperature: An optional scalar that divides the log-probabilities.
        top_p: The optional scalar probability mass of nucleus sampling.
    """

    def sample_token(probabilities: tf.Tensor, prefixes: BeamPrefixes) -> tf.Tensor:
        weights = tf.maximum(probabilities, 0.0)
        if temperature is not None:
            weights = tf.nn.softmax(compute_log_probs(probabilities) / temperature)
        if top_p is not None:
            weights = _apply_top_p(weights, top_p)
        # Inverse transform sampling: the first token whose cumulative weight exceeds the threshold.
        cumulative_weights = tf.cumsum(weights, axis=1)
        step_values = tf.gather(random_values[:, prefixes.length], prefixes.batch_indices)[:, None]
        thresholds = step_values * (1 - 1e-6) * cumulative_weights[:, -1:]
        sampled_indices = tf.searchsorted(cumulative_weights, thresholds, side="right")
        return tf.where(tf.range(tf.shape(weights)[1]) == sampled_indices, probabilities, MASKED_PROBABILITY)

    return sample_token


def _apply_top_p(weights: tf.Tensor, top_p: tf.Tensor) -> tf.Tensor:
    """Zero all but the fewest tokens that hold the fraction `top_p` of `weights` (Holtzman et al., 2020).

    Bisecting for the threshold is far cheaper than sorting the vocabulary.
    """
    total_weight = tf.reduce_sum(weights, axis=1, keepdims=True)
    # The tokens below this bound hold less than the fraction 1 − top_p.
    lower_bound = (1 - top_p) * total_weight / tf.cast(tf.shape(weights)[1], tf.float32)
    upper_bound = tf.reduce_max(weights, axis=1, keepdims=True)

    def apply_threshold(threshold: tf.Tensor) -> tf.Tensor:
        return weights * tf.cast(weights >= threshold, tf.float32)

    for _ in range(_TOP_P_BISECTION_STEPS):
        midpoint = tf.sqrt(lower_bound) * tf.sqrt(upper_bound)
        reaches_top_p = tf.reduce_sum(apply_threshold(midpoint), axis=1, keepdims=True) >= top_p * total_weight
        lower_bound = tf.where(reaches_top_p, midpoint, lower_bound)
        upper_bound = tf.where(reaches_top_p, upper_bound, midpoint)
    return apply_threshold(lower_bound)


def _compute_scatter_indices(token_indices: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Return `(row, token index)` for each entry of `token_indices` `(R, W)` at which `mask` is true."""
    coordinates = tf.cast(tf.where(mask), tf.int32)
    return tf.stack([coordinates[:, 0], tf.gather_nd(token_indices, coordinates)], axis=1)
