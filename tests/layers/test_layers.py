import keras
import numpy as np
import pytest

from keras_nmt import layers
from keras_nmt.layers.layer_config import TransformerLayerConfig

GENERATOR = np.random.default_rng(0)


def sample_normal(*shape):
    return GENERATOR.normal(size=shape).astype("float32")


def compute_numpy_attention(queries, keys, values, attention_mask):
    scores = queries @ keys.swapaxes(-1, -2) / np.sqrt(queries.shape[-1])
    weights = np.exp(scores) * attention_mask
    weights /= weights.sum(-1, keepdims=True)
    return weights @ values, weights


TOKEN_IDS = np.array([[5, 6, 7], [8, 9, 0]], "int32")
PADDING_MASK = (TOKEN_IDS != 0)[:, None, None, :]
HEAD_TENSORS = [sample_normal(2, 2, 3, 4) for _ in range(4)]
LAYER_CASES = {
    "PositionalEncoding": (lambda dtype: layers.PositionalEncoding(dtype=dtype), [sample_normal(2, 3, 8)]),
    "TokenEmbedding": (lambda dtype: layers.TokenEmbedding(10, 8, dtype=dtype), [TOKEN_IDS]),
    "ScaledDotProductAttention": (
        lambda dtype: layers.ScaledDotProductAttention(dtype=dtype),
        [*HEAD_TENSORS[:3], PADDING_MASK],
    ),
    "MultiHeadAttention": (
        lambda dtype: layers.MultiHeadAttention(8, 2, True, dtype=dtype),
        [sample_normal(6, 8), sample_normal(6, 8), PADDING_MASK],
    ),
    "FeedForward": (lambda dtype: layers.FeedForward(8, 16, True, dtype=dtype), [sample_normal(6, 8)]),
    "RMSNorm": (lambda dtype: layers.RMSNorm(dtype=dtype), [sample_normal(6, 8)]),
    "PooledDropout": (lambda dtype: layers.PooledDropout(0.5, dtype=dtype), [sample_normal(6, 8)]),
    "EncoderLayer": (
        lambda dtype: layers.EncoderLayer(TransformerLayerConfig(8, 2, 16, dtype=dtype)),
        [sample_normal(5, 8), PADDING_MASK, np.flatnonzero(PADDING_MASK).astype("int32")],
    ),
    "DecoderLayer": (
        lambda dtype: layers.DecoderLayer(TransformerLayerConfig(8, 2, 16, "layer", False, True, dtype=dtype)),
        [sample_normal(6, 8), PADDING_MASK[..., :1], *HEAD_TENSORS[:2], PADDING_MASK, *HEAD_TENSORS[2:]],
    ),
    "Encoder": (
        lambda dtype: layers.Encoder(TransformerLayerConfig(8, 2, 16, "layer", dtype=dtype), 2),
        [sample_normal(2, 3, 8), TOKEN_IDS],
    ),
    "RelativePositionBias": (lambda dtype: layers.RelativePositionBias(2, True, dtype=dtype), [TOKEN_IDS]),
    "LuongAttention": (
        lambda dtype: layers.LuongAttention(4, dtype=dtype),
        [sample_normal(2, 4), HEAD_TENSORS[0][:, :1], HEAD_TENSORS[1][:, :1], PADDING_MASK],
    ),
    "RecurrentEncoder": (lambda dtype: layers.RecurrentEncoder(8, 2, dtype=dtype), [sample_normal(2, 3, 8), TOKEN_IDS]),
    "RecurrentDecoder": (
        lambda dtype: layers.RecurrentDecoder(8, 2, "lstm", dtype=dtype),
        [sample_normal(2, 4, 8), sample_normal(2, 3, 8), sample_normal(2, 16), TOKEN_IDS],
    ),
    "CopyPointer": (
        lambda dtype: layers.CopyPointer(8, dtype=dtype),
        [sample_normal(2, 4, 10), sample_normal(2, 4, 8), sample_normal(2, 3, 8), TOKEN_IDS],
    ),
    "Decoder": (
        lambda dtype: layers.Decoder(TransformerLayerConfig(8, 2, 16, dtype=dtype), 2, 0.1),
        [sample_normal(2, 4, 8), sample_normal(2, 3, 8), TOKEN_IDS],
    ),
}


def wrap_in_model(name, dtype):
    create_layer, arrays = LAYER_CASES[name]
    inputs = [keras.Input(array.shape[1:], dtype=array.dtype.name) for array in arrays]
    layer = create_layer(dtype)
    outputs = layer(inputs) if isinstance(layer, keras.Model) else layer(*inputs)
    return keras.Model(inputs, keras.tree.flatten(outputs)[0]), arrays


def test_every_public_layer_has_test_case():
    assert sorted(LAYER_CASES) == sorted(layers.__all__)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize("name", LAYER_CASES)
def test_layer_saves_and_loads(name, suffix, tmp_path):
    model, arrays = wrap_in_model(name, "float32")
    model.save(tmp_path / f"model{suffix}")
    loaded_model = keras.models.load_model(tmp_path / f"model{suffix}", compile=False)
    np.testing.assert_array_equal(loaded_model(arrays), model(arrays))


@pytest.mark.parametrize("half_dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", LAYER_CASES)
def test_layer_in_mixed_precision_is_close_to_float32(name, half_dtype):
    (float32_model, arrays), (mixed_model, _) = (
        wrap_in_model(name, "float32"),
        wrap_in_model(name, f"mixed_{half_dtype}"),
    )
    mixed_model.set_weights(float32_model.get_weights())
    output = mixed_model(arrays)
    assert output.dtype == ("float32" if name == "CopyPointer" else half_dtype)  # CopyPointer returns logits
    assert all(weight.dtype == "float32" for weight in mixed_model.weights)
    np.testing.assert_allclose(keras.ops.cast(output, "float32"), float32_model(arrays), atol=0.08)


@pytest.mark.parametrize("positions", ["sinusoidal", "relative"])
def test_encode_unpadded_equals_call_at_non_padding_positions(positions):
    encoder = layers.Encoder(TransformerLayerConfig(8, 2, 16, "layer", bias=True, positions=positions), 2)
    embeddings, token_ids = (
        sample_normal(4, 5, 8),
        np.array([[3] * length + [0] * (5 - length) for length in (1, 5, 2, 4)], "int32"),
    )
    padded_outputs, unpadded_outputs = (
        np.array(encoder(embeddings, token_ids)),
        np.array(encoder.encode_unpadded(embeddings, token_ids)),
    )
    np.testing.assert_allclose(unpadded_outputs[token_ids != 0], padded_outputs[token_ids != 0], atol=1e-5)


def test_scaled_dot_product_attention_equals_numpy():
    outputs = layers.ScaledDotProductAttention()(*HEAD_TENSORS[:3], PADDING_MASK)
    for actual, expected in zip(outputs, compute_numpy_attention(*HEAD_TENSORS[:3], PADDING_MASK), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_multi_head_attention_equals_numpy():
    attention, x, context = layers.MultiHeadAttention(8, 2), sample_normal(2, 5, 8), sample_normal(2, 3, 8)
    output, weights, _, _ = attention(x.reshape(-1, 8), context.reshape(-1, 8), PADDING_MASK)

    query_kernel, key_kernel, value_kernel, output_kernel = attention.get_weights()
    projections = [
        (inputs @ kernel).reshape(2, -1, 2, 4).swapaxes(1, 2)
        for inputs, kernel in ((x, query_kernel), (context, key_kernel), (context, value_kernel))
    ]
    head_outputs, expected_weights = compute_numpy_attention(*projections, PADDING_MASK)
    np.testing.assert_allclose(output, head_outputs.swapaxes(1, 2).reshape(-1, 8) @ output_kernel, atol=1e-5)
    np.testing.assert_allclose(weights, expected_weights, atol=1e-6)


def test_positional_encoding_matches_paper_formula():
    encoding = np.asarray(layers.PositionalEncoding()(np.zeros((1, 50, 8), "float32"), start_index=3))[0]
    angles = np.arange(3, 53)[:, None] / 10000 ** (np.arange(0, 8, 2) / 8)
    np.testing.assert_allclose(encoding[:, 0::2], np.sin(angles), atol=1e-5)
    np.testing.assert_allclose(encoding[:, 1::2], np.cos(angles), atol=1e-5)


def test_pooled_dropout_resamples_masks_at_its_rate_and_preserves_mean():
    keras.utils.set_random_seed(0)
    dropout, ones = layers.PooledDropout(0.25), np.ones((2000, 256), "float32")
    first_output, second_output = (np.asarray(dropout(ones, training=True)) for _ in range(2))
    assert (first_output == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert first_output.mean() == pytest.approx(1, abs=0.03)
    assert (first_output != second_output).mean() > 0.3


def test_rms_norm_does_not_overflow_float16():
    normalized = layers.RMSNorm(dtype="mixed_float16")(np.full((1, 256), 1000, "float32"))
    np.testing.assert_allclose(normalized, 1, atol=1e-3)
