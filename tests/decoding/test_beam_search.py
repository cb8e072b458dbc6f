from itertools import product

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_nmt.config import ModelConfig
from keras_nmt.decoding.beam_search import beam_search, find_top_continuations
from keras_nmt.models.transformer import Transformer

START_ID, END_ID = 4, 2
OUTPUT_TOKEN_IDS = [END_ID, 5, 6, 7]
SOURCES = np.array([[5, 6, 7, 2], [7, 2, 0, 0], [6, 6, 2, 0]], "int32")
MAX_LENGTHS = np.array([4, 3, 4], "int32")


@pytest.fixture(scope="module")
def network():
    keras.utils.set_random_seed(3)
    network = Transformer(ModelConfig(width=16, heads=2, feed_forward=16, encoder_layers=1, decoder_layers=2), None, 8)
    for weight in network.weights:
        weight.assign(keras.random.normal(weight.shape, stddev=0.35))
    return network


@pytest.fixture(scope="module")
def run_search(network):
    @tf.function(reduce_retracing=True, autograph=False)
    def run_traced_search(sources, max_lengths, *options):
        return beam_search(network, sources, START_ID, tf.constant(OUTPUT_TOKEN_IDS), max_lengths, *options)

    def search_and_decode(beam_size, n_best=1, penalty=0.0, sources=SOURCES, max_lengths=MAX_LENGTHS):
        token_indices, scores = run_traced_search(*map(tf.constant, (sources, max_lengths, beam_size, n_best, penalty)))
        return [
            [tuple(OUTPUT_TOKEN_IDS[index] for index in row if index) for row in rows] for rows in token_indices.numpy()
        ], scores.numpy()

    return search_and_decode


def compute_log_probs(network, source, prefixes):
    targets = np.array([[START_ID, *prefix] for prefix in prefixes], "int32")
    logits = network([np.tile(source, (len(targets), 1)), targets]).numpy()[..., OUTPUT_TOKEN_IDS]
    return tf.nn.log_softmax(logits).numpy()


@pytest.mark.parametrize("penalty", [0.0, 0.6, 1.5])
def test_wide_beam_equals_exhaustive_search(network, run_search, penalty):
    token_ids, scores = run_search(beam_size=40, n_best=5, penalty=penalty)
    for row, (source, max_length) in enumerate(zip(SOURCES, MAX_LENGTHS, strict=True)):
        all_scores = {}
        for length in range(1, max_length):
            outputs = list(product(OUTPUT_TOKEN_IDS[1:], repeat=length))
            for output, log_probs in zip(outputs, compute_log_probs(network, source, outputs), strict=True):
                total_log_prob = sum(
                    log_probs[position, OUTPUT_TOKEN_IDS.index(token)]
                    for position, token in enumerate((*output, END_ID))
                )
                all_scores[output] = total_log_prob / (length + 1) ** penalty
        best_outputs = sorted(all_scores, key=all_scores.get, reverse=True)[:5]
        assert token_ids[row] == best_outputs
        np.testing.assert_allclose(scores[row], [all_scores[output] for output in best_outputs], atol=1e-4)


def test_beam_size_one_equals_greedy_search(network, run_search):
    token_ids, _ = run_search(beam_size=1, penalty=0.6, max_lengths=MAX_LENGTHS + 5)
    for hypotheses, source, max_length in zip(token_ids, SOURCES, MAX_LENGTHS + 5, strict=True):
        output = []
        while len(output) < max_length - 1:
            log_probs = compute_log_probs(network, source, [output])[0, -1]
            token = OUTPUT_TOKEN_IDS[log_probs.argmax() if output else 1 + log_probs[1:].argmax()]
            if token == END_ID:
                break
            output.append(token)
        assert hypotheses == [tuple(output)]


def test_search_result_is_independent_of_batch(run_search):
    max_lengths = np.array([12, 3, 7], "int32")
    batched_outputs, _ = run_search(3, 2, 0.6, max_lengths=max_lengths)
    assert batched_outputs == [run_search(3, 2, 0.6, SOURCES[[row]], max_lengths[[row]])[0][0] for row in range(3)]
    assert all(
        0 < len(output) < max_length
        for outputs, max_length in zip(batched_outputs, max_lengths, strict=True)
        for output in outputs
    )


@pytest.mark.parametrize("seed", range(20))
def test_top_continuations_equal_full_sort(seed):
    generator = np.random.default_rng(seed)
    sentence_count, beam_size, token_count, k = (
        int(generator.integers(low, high)) for low, high in ((1, 4), (1, 6), (50, 900), (1, 50))
    )
    scores = generator.normal(size=(sentence_count, beam_size)).astype("float32")
    probabilities = generator.dirichlet(np.ones(token_count), sentence_count * beam_size).astype("float32")
    top_scores, beam_indices, token_indices = (
        tensor.numpy() for tensor in find_top_continuations(scores, probabilities, k)
    )
    all_scores = scores.reshape(-1, 1) + np.log(probabilities)
    np.testing.assert_allclose(top_scores, -np.sort(-all_scores.reshape(sentence_count, -1))[:, :k], atol=1e-5)
    np.testing.assert_allclose(top_scores, all_scores[beam_indices, token_indices], atol=1e-5)
