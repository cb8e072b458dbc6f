import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_nmt import UserError, layers
from keras_nmt.config import ModelConfig, TrainingConfig, build_config
from keras_nmt.config.presets import PRESETS
from keras_nmt.data.batching import Batch
from keras_nmt.interop.keras_export import build_functional_model
from keras_nmt.models.recurrent import RecurrentModel
from keras_nmt.models.transformer import Transformer
from keras_nmt.training.losses import compute_batch_loss, compute_copy_loss, compute_fused_loss
from keras_nmt.training.scheduled_sampling import apply_scheduled_sampling

SOURCE_IDS = np.array([[5, 6, 7, 2], [8, 2, 0, 0]], "int32")
TARGET_IDS = np.array([[4, 9, 10, 11, 5], [4, 6, 7, 0, 0]], "int32")
LABELS = np.array([[9, 10, 11, 5, 2], [6, 7, 2, 0, 0]], "int32")


TRANSFORMER = {"width": 16, "heads": 2, "feed_forward": 32, "encoder_layers": 3, "decoder_layers": 2}
RECURRENT = {"architecture": "recurrent", "width": 16, "encoder_layers": 1, "decoder_layers": 1}
VARIANTS = {
    "pre-norm": TRANSFORMER,
    "post-norm": TRANSFORMER | {"norm": "layer", "pre_norm": False, "bias": True, "activation": "swish"},
    "relative": TRANSFORMER | {"positions": "relative", "activation": "gelu", "output_bias": True},
    "gru": RECURRENT,
    "lstm": RECURRENT | {"cell": "lstm", "attention": "dot", "encoder_layers": 2, "decoder_layers": 2},
    "plain": RECURRENT | {"attention": "none"},
    "copying": RECURRENT | {"copy_words": True},
}


def create_network(**overrides):
    keras.utils.set_random_seed(0)
    config = ModelConfig(**overrides)
    network = (Transformer if config.architecture == "transformer" else RecurrentModel)(config, 10, 12)
    for weight in network.weights:  # large enough that a masking error changes the logits
        weight.assign(keras.random.normal(weight.shape, mean=float(weight.name == "gamma"), stddev=0.4))
    return network


@pytest.fixture(scope="module", params=VARIANTS)
def network(request):
    return create_network(**VARIANTS[request.param])


def compute_loss(network, source, target, labels):
    return float(compute_batch_loss(network, Batch(source, target, labels), TrainingConfig(), training=False).loss)


def test_padding_changes_neither_logits_nor_loss(network):
    source, target, labels = (np.pad(ids, ((0, 1), (0, 3))) for ids in (SOURCE_IDS, TARGET_IDS, LABELS))
    np.testing.assert_allclose(network([source, target])[:2, :5], network([SOURCE_IDS, TARGET_IDS]), atol=1e-4)
    assert compute_loss(network, source, target, labels) == pytest.approx(
        compute_loss(network, SOURCE_IDS, TARGET_IDS, LABELS), rel=1e-5
    )


def test_decoder_is_causal(network):
    modified_target_ids = TARGET_IDS.copy()
    modified_target_ids[0, 3] = 7
    original_logits, modified_logits = (
        network([SOURCE_IDS, TARGET_IDS])[0],
        network([SOURCE_IDS, modified_target_ids])[0],
    )
    np.testing.assert_array_equal(original_logits[:3], modified_logits[:3])
    assert np.abs(original_logits[3] - modified_logits[3]).max() > 0.01


def test_cached_decoding_equals_uncached(network):
    expected, state = (
        network([SOURCE_IDS, TARGET_IDS]),
        network.initialize_state(SOURCE_IDS, np.arange(12, dtype="int32")),
    )
    for position in range(TARGET_IDS.shape[1]):
        logits, state, _ = network.decode_step(TARGET_IDS[:, position], position, state)
        np.testing.assert_allclose(logits, expected[:, position], atol=1e-4)


def test_beams_share_per_sentence_state(network):
    state = network.initialize_state(SOURCE_IDS, np.arange(12, dtype="int32"))
    state = state._replace(per_beam=tf.nest.map_structure(lambda cache: tf.repeat(cache, 3, axis=0), state.per_beam))
    token_ids = np.array([4, 5, 6, 4, 5, 6], "int32")
    logits = network.decode_step(token_ids, 0, state).logits
    np.testing.assert_allclose(logits, network([SOURCE_IDS.repeat(3, axis=0), token_ids[:, None]])[:, 0], atol=1e-4)


def test_blocks_are_functional_models_and_output_layer_is_tied():
    network = create_network(**TRANSFORMER)
    assert all(isinstance(block, keras.Function) for block in network.encoder.blocks + network.decoder.blocks)
    assert [weight.shape for weight in network.weights if 12 in weight.shape] == [(12, 16)]


def test_base_preset_matches_paper_dimensions():
    model_config = build_config(PRESETS["base"]).model
    assert (model_config.width, model_config.heads, model_config.feed_forward) == (512, 8, 2048)
    assert (model_config.encoder_layers, model_config.decoder_layers) == (6, 6)


def test_attention_weights_sum_to_one_and_mask_padding(network):
    attention_weights = network.decode_step(
        TARGET_IDS[:, 0], 0, network.initialize_state(SOURCE_IDS, np.arange(12, dtype="int32"))
    ).attention_weights
    assert bool(attention_weights) == (getattr(network.decoder, "attention", "") != "none")
    for weights in attention_weights:
        np.testing.assert_allclose(np.sum(weights, axis=-1), 1, atol=1e-5)
        assert not np.any(weights[1, ..., 2:])


def test_functional_model_loads_from_h5(network, tmp_path):
    build_functional_model(network).save(tmp_path / "model.h5")
    loaded_model = keras.models.load_model(tmp_path / "model.h5", compile=False)
    np.testing.assert_allclose(loaded_model([SOURCE_IDS, TARGET_IDS]), network([SOURCE_IDS, TARGET_IDS]), atol=1e-5)


def test_recurrent_decoder_is_initialized_from_both_encoder_directions():
    network = create_network(**VARIANTS["plain"])
    encoder_outputs, final_states = network.encoder(network.source_embedding(SOURCE_IDS), SOURCE_IDS)
    np.testing.assert_array_equal(
        final_states[1], np.concatenate([encoder_outputs[1, 1, :8], encoder_outputs[1, 0, 8:]])
    )
    assert np.abs(np.diff(network([SOURCE_IDS, TARGET_IDS[:, :1]]), axis=0)).max() > 0.01


def test_input_feeding_changes_next_logits():
    network = create_network(**RECURRENT)
    state = network.initialize_state(SOURCE_IDS, np.arange(12))
    perturbed_state = state._replace(per_beam=[state.per_beam[0] + 1, *state.per_beam[1:]])
    assert (
        np.abs(
            network.decode_step(TARGET_IDS[:, 0], 0, perturbed_state).logits
            - network.decode_step(TARGET_IDS[:, 0], 0, state).logits
        ).max()
        > 0.01
    )


@pytest.mark.parametrize("score", ["general", "dot"])
def test_luong_attention_equals_numpy(score):
    attention, generator = layers.LuongAttention(4, score), np.random.default_rng(0)
    attention.build(None)
    state, encoder_outputs = (
        generator.normal(size=(1, 4)).astype("float32"),
        generator.normal(size=(1, 1, 3, 4)).astype("float32"),
    )
    context, _ = attention(state, attention.compute_keys(encoder_outputs), encoder_outputs, np.ones((1, 1, 1, 3), bool))
    exp_scores = np.exp(encoder_outputs[0, 0] @ [*attention.get_weights(), np.eye(4)][0] @ state[0] / 2)
    np.testing.assert_allclose(context[0], exp_scores / exp_scores.sum() @ encoder_outputs[0, 0], atol=1e-5)


def test_unknown_token_can_only_be_copied():
    probabilities = tf.nn.softmax(
        create_network(**VARIANTS["copying"])([np.array([[5, 1, 2], [5, 6, 2]], "int32"), TARGET_IDS])
    )
    assert np.min(probabilities[0, :, 1]) > 1e-5
    assert np.max(probabilities[1, :, 1]) < 1e-20


@pytest.mark.parametrize("consistency", [0.0, 2.0])
def test_fused_and_unfused_losses_equal_reference_in_value_and_gradient(consistency):
    hidden_states, table, bias = (
        tf.Variable(keras.random.normal(shape, seed=1)) for shape in ((2, 5, 4), (12, 4), (12,))
    )
    with tf.GradientTape(persistent=True) as tape:
        fused_loss = compute_fused_loss(hidden_states, table, LABELS, 0.1, consistency, bias).loss
        logits = hidden_states @ tf.transpose(table) + bias
        unfused_loss = compute_copy_loss(logits, SOURCE_IDS, LABELS, 0.1, consistency).loss
        log_probs = tf.nn.log_softmax(logits) * (LABELS != 0)[..., None]
        reference_loss = -tf.reduce_sum((0.9 * tf.one_hot(LABELS, 12) + 0.1 / 12) * log_probs)
        regularized_loss = reference_loss - consistency * tf.reduce_sum(
            tf.stop_gradient(tf.nn.softmax(logits)[::-1]) * log_probs
        )
    weights = [hidden_states, table, bias]
    for loss in (fused_loss, unfused_loss):
        assert float(loss) == pytest.approx(float(reference_loss), rel=1e-5)
        for actual, expected in zip(
            tape.gradient(loss, weights), tape.gradient(regularized_loss, weights), strict=True
        ):
            np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("output_token_ids", [None, [2, 7, 9, 5, 1]])
def test_copy_pointer_adds_position_weights_to_their_tokens(output_token_ids):
    source, ids = np.array([[5, 1, 5, 6, 1, 2], [7, 7, 2, 0, 0, 0]], "int32"), np.array(output_token_ids or range(12))
    shapes = (2, 3, len(ids)), (2, 3, 4), (2, 6, 4)
    inputs = logits, outputs, encoder_outputs = [tf.Variable(keras.random.normal(shape, seed=2)) for shape in shapes]
    pointer = layers.CopyPointer(4)
    with tf.GradientTape(persistent=True) as tape:
        actual = tf.nn.softmax(pointer(logits, outputs, encoder_outputs, source, output_token_ids and ids))
        copy_weights = (
            tf.exp(tf.matmul(pointer.to_queries(outputs), encoder_outputs, transpose_b=True)) * (source != 0)[:, None]
        )
        weights = tf.exp(logits) * (ids != 1) + copy_weights @ (source[..., None] == ids).astype("float32")
        expected = weights / tf.reduce_sum(weights, axis=-1, keepdims=True)
        objectives = [tf.reduce_sum(distribution * np.arange(len(ids))) for distribution in (actual, expected)]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    for gradient, expected_gradient in zip(
        *(tape.gradient(objective, inputs) for objective in objectives), strict=True
    ):
        np.testing.assert_allclose(gradient, expected_gradient, atol=1e-4)


def test_scheduled_sampling_substitutes_predictions_at_its_rate():
    network, batch = (
        create_network(**RECURRENT),
        Batch(*(np.tile(ids, (200, 1)) for ids in (SOURCE_IDS, TARGET_IDS, LABELS))),
    )
    predicted_ids = np.c_[batch.target[:, 0], np.argmax(network([batch.source, batch.target]), axis=-1)[:, :-1]]
    np.testing.assert_array_equal(apply_scheduled_sampling(network, batch, 1.0).target, predicted_ids)
    is_replaced = np.asarray(apply_scheduled_sampling(network, batch, 0.3).target) != batch.target
    assert is_replaced.sum() / (predicted_ids != batch.target).sum() == pytest.approx(0.3, abs=0.04)

    config = TrainingConfig(scheduled_sampling=0.9)
    network = create_network(**RECURRENT, dropout=0.0)
    initial_loss, final_loss = (
        float(compute_batch_loss(network, batch, config, True, progress_fraction).loss)
        for progress_fraction in (0.0, 1.0)
    )
    assert initial_loss == pytest.approx(compute_loss(network, *batch), rel=1e-6)
    assert final_loss != pytest.approx(initial_loss, rel=1e-4)


def test_activations_give_different_logits():
    logits = [
        create_network(**TRANSFORMER, activation=name)([SOURCE_IDS, TARGET_IDS]) for name in ("relu", "gelu", "swish")
    ]
    assert all(np.abs(logits[index] - logits[index - 1]).max() > 0.01 for index in range(3))


def test_relative_positions_are_shift_invariant_and_order_sensitive():
    network = create_network(**VARIANTS["relative"])

    def encode_ids(*ids):
        return np.asarray(network.encoder(network.source_embedding(np.array([ids])), np.array([ids])))[0]

    np.testing.assert_allclose(encode_ids(0, 0, 5, 6, 7)[2:], encode_ids(5, 6, 7), atol=1e-4)
    assert np.abs(encode_ids(7, 6, 5)[::-1] - encode_ids(5, 6, 7)).max() > 0.01


def test_position_dropout_zeroes_whole_encoded_positions_and_resamples():
    encoder, ones = (
        create_network(**TRANSFORMER, dropout=0.0, position_dropout=0.25).encoder,
        np.ones((50, 20, 16), "float32"),
    )
    first_drop_mask, second_drop_mask = (np.asarray(encoder.prepare_inputs(ones, training=True)) == 0 for _ in range(2))
    assert first_drop_mask.all(axis=1).mean() == pytest.approx(0.25, abs=0.05)
    assert (first_drop_mask.all(axis=1) != second_drop_mask.all(axis=1)).mean() > 0.25
    assert not (np.asarray(encoder.prepare_inputs(ones)) == 0).all(axis=1).any()


@pytest.mark.parametrize("overrides", [{"cell": "lstm"}, RECURRENT | {"positions": "relative"}])
def test_config_rejects_option_of_other_architecture(overrides):
    with pytest.raises(UserError, match=r"is for the \w+ architecture"):
        build_config({"model": overrides})
