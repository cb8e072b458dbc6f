"""Batched beam search in one `tf.while_loop`. A beam size of 1 is greedy search.

Shapes: B is the batch size, A the number of unfinished sentences, K the beam size, N `n_best`, L the maximum output
length and C the number of `output_token_ids`. A token index is an index into `output_token_ids`; 0 is the end token.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_nmt.decoding.filters import BeamPrefixes, ProbabilityFilter
from keras_nmt.decoding.tensor_utils import (
    MASKED_LOG_PROB,
    compute_log_probs,
    gather_per_row,
    gather_rows,
    make_shape_invariants,
)
from keras_nmt.models.protocol import DecoderState, DecodingModel

# The stopping bound assumes that this many more tokens have probability 1. Assuming it up to the maximum length would
# be exact, but searches far longer for the same output.
_LOOKAHEAD_TOKENS = 2
_TOP_K_BLOCK_SIZES = range(24, 97)
_DEFAULT_TOP_K_BLOCK_SIZE = 32


class SearchResults(NamedTuple):
    token_indices: tf.Tensor  # (B, N, L), padded with 0
    scores: tf.Tensor  # (B, N), best first; about MASKED_LOG_PROB where fewer than N hypotheses exist


class _ActiveBeams(NamedTuple):
    batch_indices: tf.Tensor  # (A,)
    log_probs: tf.Tensor  # (A, K)
    token_indices: tf.Tensor  # (A·K, L)
    last_token_ids: tf.Tensor  # (A·K,)
    state: DecoderState


def beam_search(
    model: DecodingModel,
    source_ids: tf.Tensor,
    start_token_id: int,
    output_token_ids: tf.Tensor,
    max_lengths: tf.Tensor,
    beam_size: tf.Tensor,
    n_best: tf.Tensor,
    length_penalty: tf.Tensor,
    filters: Sequence[ProbabilityFilter] = (),
) -> SearchResults:
    """Find the non-empty outputs with the highest log-probability / length ** `length_penalty`.

    Args:
        model: The model to decode with.
        source_ids: Padded, `(B, S)`.
        start_token_id: The decoder's first input.
        output_token_ids: The ids that may be output, `(C,)`, the end token first.
        max_lengths: Each output's maximum length including the end token, `(B,)`.
        beam_size: The scalar K.
        n_best: The scalar N.
        length_penalty: The scalar exponent of the length.
        filters: Applied in order to the probabilities of each step.

    Returns:
        The N best outputs of each sentence, and their scores.
    """
    batch_size, max_length = tf.shape(source_ids)[0], tf.reduce_max(max_lengths)
    exponent = tf.where(beam_size == 1, 0.0, length_penalty)  # greedy search stops at its first end token

    def apply_length_penalty(log_probs: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        return log_probs / tf.cast(length, tf.float32) ** exponent

    def run_step(
        position: tf.Tensor, beams: _ActiveBeams, results: SearchResults
    ) -> tuple[tf.Tensor, _ActiveBeams, SearchResults]:
        logits, state, _ = model.decode_step(beams.last_token_ids, position, beams.state)
        probabilities = unfiltered_probabilities = tf.nn.softmax(logits)
        for probability_filter in filters:
            prefixes = BeamPrefixes(beams.token_indices[:, :position], position, beams.batch_indices)
            probabilities = probability_filter(probabilities, prefixes)
        probabilities.set_shape((None, *output_token_ids.shape))
        # 2·K continuations leave K unfinished ones, even if every beam ends at this step.
        log_probs, beam_indices, next_indices = find_top_continuations(beams.log_probs, probabilities, 2 * beam_size)

        # A beam ends if the end token is among the sentence's K best continuations, or at the maximum length.
        active_max_lengths = tf.gather(max_lengths, beams.batch_indices)
        is_at_max_length = position + 1 >= active_max_lengths
        end_probabilities = tf.reshape(probabilities[:, 0], tf.shape(beams.log_probs))
        if filters:  # no filter may mask the end token at the maximum length
            unfiltered_end_probabilities = tf.reshape(unfiltered_probabilities[:, 0], tf.shape(end_probabilities))
            end_probabilities = tf.where(is_at_max_length[:, None], unfiltered_end_probabilities, end_probabilities)
        end_log_probs = beams.log_probs + compute_log_probs(end_probabilities)
        is_in_top_k = end_log_probs >= log_probs[:, beam_size - 1, None] - 1e-5
        can_end = (is_in_top_k | is_at_max_length[:, None]) & (position > 0) & (end_log_probs > MASKED_LOG_PROB / 2)
        end_scores = tf.where(can_end, apply_length_penalty(end_log_probs, position + 1), MASKED_LOG_PROB)
        results, nth_best_scores = _merge_finished_beams(results, beams, end_scores)

        log_probs, top_indices = tf.math.top_k(tf.where(next_indices == 0, MASKED_LOG_PROB, log_probs), beam_size)
        # Log-probabilities only decrease, so a sentence is finished when its best beam cannot reach the Nth result.
        lookahead_lengths = tf.minimum(active_max_lengths, position + 1 + _LOOKAHEAD_TOKENS)
        score_bounds = apply_length_penalty(log_probs[:, 0], lookahead_lengths)
        active_rows = tf.where((score_bounds > nth_best_scores) & ~is_at_max_length)[:, 0]

        beam_indices = tf.reshape(tf.gather(gather_per_row(beam_indices, top_indices), active_rows), (-1,))
        next_indices = tf.reshape(tf.gather(gather_per_row(next_indices, top_indices), active_rows), (-1,))
        position_mask = tf.one_hot(position, max_length, dtype=tf.int32)
        next_beams = _ActiveBeams(
            batch_indices=tf.gather(beams.batch_indices, active_rows),
            log_probs=tf.gather(log_probs, active_rows),
            token_indices=tf.gather(beams.token_indices, beam_indices) + next_indices[:, None] * position_mask,
            last_token_ids=tf.gather(output_token_ids, next_indices),
            state=DecoderState(
                state.shared, gather_rows(state.per_sentence, active_rows), gather_rows(state.per_beam, beam_indices)
            ),
        )
        return position + 1, next_beams, results

    # Each sentence starts with one beam, since K identical beams would only repeat the computation.
    beams = _ActiveBeams(
        batch_indices=tf.range(batch_size),
        log_probs=tf.zeros((batch_size, 1)),
        token_indices=tf.zeros((batch_size, max_length), tf.int32),
        last_token_ids=tf.fill((batch_size,), start_token_id),
        state=model.initialize_state(source_ids, output_token_ids),
    )
    results = SearchResults(
        tf.zeros((batch_size, n_best, max_length), tf.int32), tf.fill((batch_size, n_best), MASKED_LOG_PROB)
    )
    loop_vars = (tf.constant(0), beams, results)
    _, _, results = tf.while_loop(
        lambda _, beams, __: tf.size(beams.batch_indices) > 0, run_step, loop_vars, make_shape_invariants(loop_vars)
    )
    # The scores of greedy search have no length penalty yet.
    lengths = 1 + tf.math.count_nonzero(results.token_indices, axis=2, dtype=tf.float32)
    return results._replace(scores=results.scores / lengths ** (length_penalty - exponent))


def _merge_finished_beams(
    results: SearchResults, beams: _ActiveBeams, end_scores: tf.Tensor
) -> tuple[SearchResults, tf.Tensor]:
    """Merge `beams`, ended with `end_scores` `(A, K)`, into `results`. Also return each sentence's Nth best score."""
    previous = gather_rows(results, beams.batch_indices)
    token_indices = tf.reshape(beams.token_indices, (tf.shape(end_scores)[0], tf.shape(end_scores)[1], -1))
    scores, top_indices = tf.math.top_k(tf.concat([previous.scores, end_scores], axis=1), tf.shape(previous.scores)[1])
    token_indices = gather_per_row(tf.concat([previous.token_indices, token_indices], axis=1), top_indices)
    scatter_indices = beams.batch_indices[:, None]
    merged_results = SearchResults(
        tf.tensor_scatter_nd_update(results.token_indices, scatter_indices, token_indices),
        tf.tensor_scatter_nd_update(results.scores, scatter_indices, scores),
    )
    return merged_results, scores[:, -1]


def find_top_continuations(log_probs: tf.Tensor, probabilities: tf.Tensor, k: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Find each sentence's `k` highest values of `log_probs` + log `probabilities`, without sorting the vocabulary.

    The `k` best entries lie in the `k` blocks of tokens with the highest maxima, and a maximum is far cheaper than a
    top-k.

    Args:
        log_probs: The log-probability of each beam, `(A, K)`.
        probabilities: The probability of each beam's next token, `(A·K, C)`.
        k: The scalar number of continuations.

    Returns:
        The log-probabilities, the row indices in `probabilities` and the token indices, each `(A, k)`. If there are
        fewer than `k` continuations, the remaining log-probabilities are about `MASKED_LOG_PROB`.
    """
    sentence_count, beam_size, token_count = tf.shape(log_probs)[0], tf.shape(log_probs)[1], probabilities.shape[1]
    # A block size that divides `token_count` needs no padding, which would copy `probabilities`.
    block_size = next((size for size in _TOP_K_BLOCK_SIZES if token_count % size == 0), _DEFAULT_TOP_K_BLOCK_SIZE)
    blocks_per_beam = tf.maximum((token_count - 1) // block_size, (k - 1) // block_size) + 1
    paddings = [[0, 0], [0, blocks_per_beam * block_size - token_count]]
    blocks = tf.reshape(tf.pad(probabilities, paddings, constant_values=-1.0), (-1, block_size))
    beam_weights = tf.reshape(tf.exp(log_probs - tf.reduce_max(log_probs, axis=1, keepdims=True)), (-1, 1))
    log_probs = tf.reshape(log_probs, (-1, 1))

    block_maxima = beam_weights * tf.reshape(tf.reduce_max(blocks, axis=1), (-1, blocks_per_beam))
    blocks_per_sentence = beam_size * blocks_per_beam
    _, top_blocks = tf.math.top_k(tf.reshape(block_maxima, (sentence_count, -1)), tf.minimum(k, blocks_per_sentence))
    top_blocks += tf.range(sentence_count)[:, None] * blocks_per_sentence  # (A, k), row indices in `blocks`

    beam_log_probs = tf.gather(log_probs, top_blocks // blocks_per_beam)
    block_log_probs = beam_log_probs + compute_log_probs(tf.gather(blocks, top_blocks))  # (A, k, block_size)
    top_log_probs, top_indices = tf.math.top_k(tf.reshape(block_log_probs, (sentence_count, -1)), k)
    block_indices = gather_per_row(top_blocks, top_indices // block_size)
    token_indices = block_indices % blocks_per_beam * block_size + top_indices % block_size
    return top_log_probs, block_indices // blocks_per_beam, tf.minimum(token_indices, token_count - 1)
