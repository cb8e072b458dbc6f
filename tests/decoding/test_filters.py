import numpy as np
import pytest
import tensorflow as tf

from keras_nmt.decoding import filters
from keras_nmt.decoding.ensemble import Ensemble
from keras_nmt.decoding.filters import BeamPrefixes
from keras_nmt.models.protocol import DecoderState, DecoderStepOutput

PROBABILITIES = np.array([0.05, 0.4, 0.25, 0.15, 0.1, 0.05], "float32")


def make_prefixes(token_indices):
    token_indices = np.array(token_indices, "int32")
    return BeamPrefixes(tf.constant(token_indices), tf.constant(token_indices.shape[1]), tf.range(len(token_indices)))


@pytest.mark.parametrize("seed", range(12))
def test_ngram_blocking_masks_exactly_the_repeating_tokens(seed):
    generator = np.random.default_rng(seed)
    ngram_size, rows = 1 + seed % 4, generator.integers(1, 4, (5, seed)).tolist()
    filtered = filters.block_repeated_ngrams(tf.constant(ngram_size), tf.ones((5, 6)), make_prefixes(rows)).numpy()
    for row, probabilities in zip(rows, filtered, strict=True):
        prefix_ngrams = [row[start : start + ngram_size] for start in range(len(row) - ngram_size + 1)]
        assert (probabilities < 0).tolist() == [[*row, token][-ngram_size:] in prefix_ngrams for token in range(6)]


def test_repetition_penalty_scales_log_probabilities_of_prefix_tokens():
    filtered = filters.apply_repetition_penalty(tf.constant(2.0), PROBABILITIES[None], make_prefixes([[1, 3, 1]]))
    np.testing.assert_allclose(np.log(filtered[0]) / np.log(PROBABILITIES), [1, 2, 1, 2, 1, 1], rtol=1e-5)


@pytest.mark.parametrize(
    ("top_k", "options", "expected"),
    [
        (6, {}, PROBABILITIES),
        (6, {"temperature": 0.5}, PROBABILITIES**2),
        (2, {"temperature": 2.0}, PROBABILITIES**0.5 * [0, 1, 1, 0, 0, 0]),
        (6, {"top_p": 0.7}, PROBABILITIES * [0, 1, 1, 1, 0, 0]),
        (99, {"top_p": 0.01}, PROBABILITIES * [0, 1, 0, 0, 0, 0]),
    ],
)
def test_samples_follow_distribution_and_keep_model_probability(top_k, options, expected):
    random_values, empty_prefixes = (
        tf.constant(np.linspace(0, 1, 2000, endpoint=False, dtype="float32")[:, None]),
        make_prefixes([[]] * 2000),
    )
    top_k_probabilities = filters.apply_top_k(
        tf.constant(top_k), tf.constant(np.tile(PROBABILITIES, (2000, 1))), empty_prefixes
    )
    filtered = filters.create_sampling_filter(random_values, **options)(top_k_probabilities, empty_prefixes).numpy()
    assert ((filtered >= 0).sum(axis=1) == 1).all()
    np.testing.assert_allclose((filtered >= 0).mean(axis=0), expected / expected.sum(), atol=0.002)
    np.testing.assert_array_equal(filtered.max(axis=1), PROBABILITIES[filtered.argmax(axis=1)])


def test_ensemble_predicts_mean_probability():
    class ConstantModel:
        def __init__(self, probabilities):
            self.logits = np.log(probabilities[None]) + 3

        def initialize_state(self, source_ids, output_token_ids):
            return DecoderState(self.logits, (), ())

        def decode_step(self, token_ids, position, state):
            return DecoderStepOutput(state.shared, state, [])

    ensemble = Ensemble([ConstantModel(PROBABILITIES), ConstantModel(PROBABILITIES[::-1])])
    logits = ensemble.decode_step(None, 0, ensemble.initialize_state(None, None)).logits
    np.testing.assert_allclose(np.exp(logits[0]), (PROBABILITIES + PROBABILITIES[::-1]) / 2, rtol=1e-5)
