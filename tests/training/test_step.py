from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

from keras_nmt.compat.training_internals import disable_memory_optimizer
from keras_nmt.config import ModelConfig, TrainingConfig
from keras_nmt.data.batching import Batch, BucketBatcher
from keras_nmt.data.ragged_array import RaggedArray
from keras_nmt.decoding.beam_search import beam_search
from keras_nmt.models.transformer import Transformer
from keras_nmt.runtime import select_precision
from keras_nmt.text.vocabulary import DEFAULT_SPECIAL_IDS
from keras_nmt.training.losses import compute_fused_loss
from keras_nmt.training.optimizers import clip_by_global_norm, orthogonalize_matrix
from keras_nmt.training.schedules import WarmupLinearDecay
from keras_nmt.training.tensorflow_step import TensorFlowStep

VOCABULARY_SIZE = 16


def build_network(dtype="float32", dropout=0.0, width=32):
    keras.utils.set_random_seed(0)
    config = ModelConfig(width=width, heads=2, feed_forward=64, encoder_layers=1, decoder_layers=1, dropout=dropout)
    return Transformer(config, VOCABULARY_SIZE, VOCABULARY_SIZE, dtype)


def create_task_batcher(transform, count=2000, seed=0, tokens=400, **options):
    generator = np.random.default_rng(seed)
    sources = [generator.integers(5, VOCABULARY_SIZE, generator.integers(2, 7)).tolist() for _ in range(count)]
    return BucketBatcher(
        {"zh": RaggedArray.from_lists(sources), "en": RaggedArray.from_lists(list(map(transform, sources)))},
        ["en"],
        DEFAULT_SPECIAL_IDS,
        tokens,
        **options,
    )


def compute_fused_and_reference_gradients(compute_extra_loss, consistency):
    generator = np.random.default_rng(0)
    hidden_states, embeddings = (
        tf.constant(generator.normal(size=shape), tf.float32) for shape in ((4, 3, 8), (VOCABULARY_SIZE, 8))
    )
    labels = np.array([[5, 6, 2], [7, 2, 0]] * 2, "int32")
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([hidden_states, embeddings])
        actual = compute_fused_loss(hidden_states, embeddings, labels, 0.1, consistency).loss
        logits = hidden_states @ tf.transpose(embeddings)
        smoothed = keras.losses.categorical_crossentropy(tf.one_hot(labels, VOCABULARY_SIZE), logits, True, 0.1)
        expected = tf.reduce_sum((smoothed + compute_extra_loss(logits)) * (labels != 0))
    assert float(actual) == pytest.approx(float(tf.reduce_sum(smoothed * (labels != 0))), rel=1e-5)
    return zip(
        tape.gradient(actual, [hidden_states, embeddings]),
        tape.gradient(expected, [hidden_states, embeddings]),
        strict=True,
    )


def test_fused_loss_matches_keras_cross_entropy_in_value_and_gradient():
    for actual, expected in compute_fused_and_reference_gradients(lambda logits: 0.0, consistency=0.0):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_consistency_adds_the_gradient_of_the_divergence_between_batch_halves():
    def compute_divergence(logits):
        paired_probabilities = tf.stop_gradient(tf.nn.softmax(tf.roll(logits, 2, axis=0)))
        return -3 * tf.reduce_sum(paired_probabilities * tf.nn.log_softmax(logits), axis=-1)

    for actual, expected in compute_fused_and_reference_gradients(compute_divergence, consistency=3.0):
        np.testing.assert_allclose(actual, expected, atol=2e-5)


@pytest.mark.parametrize(
    ("dtype", "xla"),
    [("float32", False), ("mixed_bfloat16", False), ("mixed_float16", False), ("float32", True)],
)
def test_train_step_lowers_the_loss_with_a_fully_padded_row(dtype, xla):
    train_step = TensorFlowStep(build_network(dtype, dropout=0.1), TrainingConfig(xla=xla, consistency=1.0))
    batch = Batch(
        *(np.pad(ids, ((0, 1), (0, 0))) for ids in next(create_task_batcher(list, tokens=100).iterate_batches(0)))
    )
    results = [train_step([batch], 5e-3, (0, step_index)) for step_index in range(15)]
    assert results[-1][0].loss < 0.9 * results[0][0].loss
    assert np.isfinite(results[-1][1])
    assert all(np.isfinite(weight).all() for weight in train_step.network.get_weights())


@pytest.mark.parametrize(
    ("transform", "optimizer"), [(list, "adam"), (lambda ids: ids[::-1], "muon")], ids=["copy", "reverse"]
)
def test_model_learns_a_synthetic_task_and_generalizes(transform, optimizer):
    train_step = TensorFlowStep(build_network(width=64), TrainingConfig(optimiser=optimizer), stream_count=2)
    batches, schedule = create_task_batcher(transform, tokens=200).iterate_batches(0), WarmupLinearDecay(6e-3, 30, 500)
    for step_index in range(500):
        train_step(list(islice(batches, 2)), float(schedule(step_index)), (0, step_index))

    test_batch = create_task_batcher(transform, count=100, seed=1).build_batch(np.arange(100))
    settings = map(tf.constant, ([2, *range(5, VOCABULARY_SIZE)], [7] * 100, 3, 1, 0.6))
    token_indices, _ = beam_search(train_step.network, tf.constant(test_batch.source), 4, *settings)
    output_ids = np.array([0, *range(5, VOCABULARY_SIZE)])[token_indices[:, 0]]
    assert np.mean(np.all(output_ids == np.where(test_batch.labels == 2, 0, test_batch.labels), axis=1)) >= 0.95


def test_accumulating_two_batches_equals_one_joined_batch():
    batcher, config = create_task_batcher(list), TrainingConfig(optimiser="adam")
    accumulated_step, joined_step = (
        TensorFlowStep(build_network(), config, stream_count=2),
        TensorFlowStep(build_network(), config),
    )
    for step_index in range(2):
        _, accumulated_norm = accumulated_step(
            [batcher.build_batch(np.arange(3)), batcher.build_batch(np.arange(3, 20))], 1e-3, (step_index,)
        )
        _, joined_norm = joined_step([batcher.build_batch(np.arange(20))], 1e-3, (step_index,))
        assert accumulated_norm == pytest.approx(joined_norm, rel=1e-4)
    for first, second in zip(accumulated_step.network.get_weights(), joined_step.network.get_weights(), strict=True):
        np.testing.assert_allclose(first, second, atol=1e-4)


def test_disable_memory_optimizer_removes_temporary_variables():
    def collect_op_types(**options):
        """The op types in the optimized graph of a sum of 100 MB tensors."""
        total = tf.function(lambda x: tf.reduce_sum(tf.add_n([tf.fill((5000, 5000), x + n) for n in range(3)])))
        context.enable_run_metadata()
        with ThreadPoolExecutor(1, **options) as pool:
            pool.submit(total, tf.constant(1.0)).result()
        graphs = [
            graph for function in context.export_run_metadata().function_graphs for graph in function.partition_graphs
        ]
        context.disable_run_metadata()
        return {node.op for graph in graphs for node in graph.node}

    assert "TemporaryVariable" in collect_op_types()
    assert "TemporaryVariable" not in collect_op_types(initializer=disable_memory_optimizer)


def test_batch_halves_have_equal_shapes_and_hold_every_row():
    batch = create_task_batcher(list).build_batch(np.arange(5))
    first, second = batch.split_in_half(0)
    assert first.source.shape == second.source.shape
    np.testing.assert_array_equal(np.concatenate([first.labels, second.labels]), np.pad(batch.labels, ((0, 1), (0, 0))))


def test_dropout_masks_depend_only_on_the_seed():
    train_step, batch = (
        TensorFlowStep(build_network(dropout=0.3), TrainingConfig()),
        next(create_task_batcher(list).iterate_batches(0)),
    )
    first, other, repeated = (train_step([batch], 0.0, (seed,))[0].loss for seed in (1, 2, 1))
    assert first == repeated != other


def test_clipping_bounds_the_unscaled_norm():
    clipped, norm = clip_by_global_norm([tf.constant([24.0]), tf.constant([32.0])], max_norm=1.0, loss_scale=8.0)
    assert float(norm) == 5
    np.testing.assert_allclose(clipped, [[4.8], [6.4]], rtol=1e-6)


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_orthogonalize_matrix_moves_singular_values_towards_one(shape):
    matrix = (np.random.default_rng(0).normal(size=shape) * np.linspace(1, 10, shape[1])).astype("float32")
    singular_values = np.linalg.svd(orthogonalize_matrix(tf.constant(matrix), "float32"), compute_uv=False)
    assert singular_values.min() > 0.5
    assert singular_values.max() < 1.4


def test_fixed_shape_batches_have_four_shapes_in_multiples_of_8():
    sentences = RaggedArray.from_lists([[5] * length for length in range(1, 101)] * 3)
    batcher = BucketBatcher(
        {"zh": sentences, "en": sentences}, ["en"], DEFAULT_SPECIAL_IDS, 3000, use_fixed_shapes=True
    )
    train_step = TensorFlowStep(build_network(), TrainingConfig())
    shapes, gradient_function = set(), train_step._gradient_function

    def record_shapes(arguments):
        """XLA compiles once for each shape of its arguments, and never for a tensor's value."""
        assert all(map(tf.is_tensor, tf.nest.flatten(arguments)))
        shapes.add(tuple(tuple(tensor.shape) for tensor in tf.nest.flatten(arguments)))
        return gradient_function(arguments)

    train_step._gradient_function = record_shapes
    for step_index, batch in enumerate(batcher.iterate_epoch()):
        train_step([batch], 1e-3 / (step_index + 1), (0, step_index), step_index / 100)
    assert len(shapes) == 4
    assert all(size % 8 == 0 for arguments in shapes for shape in arguments for size in shape)


@pytest.mark.parametrize(
    ("gpu", "cpu_bfloat16", "expected"),
    [
        (None, True, "mixed_bfloat16"),
        (None, False, "float32"),
        ({"compute_capability": (8, 6)}, False, "mixed_bfloat16"),
        ({"compute_capability": (7, 5)}, True, "mixed_float16"),
        ({"compute_capability": (6, 1)}, True, "float32"),
    ],
)
def test_fastest_precision_depends_on_the_hardware(gpu, cpu_bfloat16, expected):
    assert select_precision(gpu, cpu_bfloat16) == expected
