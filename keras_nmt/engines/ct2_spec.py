"""Mapping the weights of a Keras Transformer to CTranslate2's `TransformerSpec`."""

from typing import Any

import keras
import numpy as np
from ctranslate2 import specs
from ctranslate2.specs.model_spec import visit_spec

from keras_nmt.decoding.options import MAX_MIN_LENGTH, compute_max_output_length
from keras_nmt.layers import MultiHeadAttention
from keras_nmt.layers.relative_position_bias import BIAS_SCALE, MAX_DISTANCE
from keras_nmt.layers.transformer_stack import TransformerStack
from keras_nmt.models.alignment import get_alignment_layer_index
from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.models.model_spec import ModelSpec

_SUPPRESSION_BIAS = -1e4  # prevents a token from being output, and fits in float16
_DEFAULT_MAX_SOURCE_LENGTH = 512
# Without VNNI, oneDNN adds two uint8 × int8 products in a saturating int16. 2 × 255 × 64 fits; with 127 it does not.
_MAX_INT8_WEIGHT = 64
_MIN_ROW_MAXIMUM = 1e-8  # keeps the scale of a row of zeros finite


def build_transformer_spec(
    model: ModelSpec, network: Seq2SeqModel, source_ids: list[int], suppressed_ids: list[int], output_ids: list[int]
) -> Any:
    """Return a `ctranslate2.specs.TransformerSpec` that holds the weights of `network`.

    Args:
        model: The spec from which `network` was built.
        network: A trained Transformer.
        source_ids: The token ids of the source vocabulary, in order.
        suppressed_ids: The first token ids of the target vocabulary, which are never output.
        output_ids: The remaining token ids of the target vocabulary.
    """
    config = model.config.model
    depths = config.encoder_layers, config.decoder_layers
    spec = specs.TransformerSpec.from_config(
        depths,
        config.heads,
        pre_norm=config.pre_norm,
        rms_norm=config.norm == "rms",
        activation=specs.Activation[config.activation.upper()],
        relative_attention_bias=config.positions == "relative",
        alignment_layer=get_alignment_layer_index(config.decoder_layers),
        alignment_heads=config.heads,
    )
    spec.config.layer_norm_epsilon = config.norm_epsilon

    spec.encoder.embeddings[0].weight = network.source_embedding.table.numpy()[source_ids]
    target_table = network.target_embedding.table.numpy()[suppressed_ids + output_ids]
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = target_table
    id_counts = [len(suppressed_ids), len(output_ids)]
    spec.decoder.projection.bias = np.repeat(np.array([_SUPPRESSION_BIAS, 0], "float32"), id_counts)
    if network.target_embedding.bias is not None:
        spec.decoder.projection.bias += network.target_embedding.bias.numpy()[suppressed_ids + output_ids]

    max_positions = compute_max_output_length(
        max(_DEFAULT_MAX_SOURCE_LENGTH, *model.max_source_lengths.values()) + 1, MAX_MIN_LENGTH
    )
    for stack_spec, stack in ((spec.encoder, network.encoder), (spec.decoder, network.decoder)):
        if not stack.has_relative_positions:
            encodings = stack.positions(np.zeros((1, max_positions, config.width), "float32"))
            stack_spec.position_encodings.encodings = np.array(encodings)[0]
        _set_stack(stack_spec, stack)
    return spec


def quantize_weights(spec: Any) -> None:
    """Replace each matrix by int8 values and a scale for each row, as CTranslate2 would but in a narrower range."""

    def quantize_matrix(layer_spec: Any, name: str, matrix: Any) -> None:
        if name.endswith("/weight") and hasattr(layer_spec, "weight_scale"):
            row_maxima = np.maximum(np.abs(matrix).max(axis=1), _MIN_ROW_MAXIMUM)
            layer_spec.weight_scale = (_MAX_INT8_WEIGHT / row_maxima).astype("float32")
            layer_spec.weight = np.rint(matrix * layer_spec.weight_scale[:, None]).astype("int8")

    visit_spec(spec, quantize_matrix)


def _set_stack(spec: Any, stack: TransformerStack) -> None:
    width = stack.layer_config.width
    if stack.final_norm is not None:
        _set_norm(spec.layer_norm, stack.final_norm, width)
    for layer_spec, block in zip(spec.layer, stack.blocks, strict=True):
        sublayer_specs = {"self_attention": layer_spec.self_attention, "feed_forward": layer_spec.ffn}
        if stack.has_relative_positions:
            layer_spec.self_attention.relative_attention_bias = stack.positions.table.numpy() * BIAS_SCALE
            layer_spec.self_attention.relative_attention_max_distance = np.int32(MAX_DISTANCE)
        if hasattr(layer_spec, "attention"):
            sublayer_specs["source_attention"] = layer_spec.attention
        for name, sublayer_spec in sublayer_specs.items():
            _set_norm(sublayer_spec.layer_norm, block.get_layer(f"{name}_norm"), width)
            sublayer = block.get_layer(name)
            if isinstance(sublayer, MultiHeadAttention):
                _set_attention(sublayer_spec, sublayer)
            else:
                _set_linear(sublayer_spec.linear_0, sublayer.expand)
                _set_linear(sublayer_spec.linear_1, sublayer.contract)


def _set_attention(spec: Any, attention: MultiHeadAttention) -> None:
    """CTranslate2 fuses the projections that have the same input."""
    *input_specs, output_spec = spec.linear
    if len(input_specs) == 1:
        _set_linear(input_specs[0], attention.to_queries, attention.to_keys, attention.to_values)
    else:
        _set_linear(input_specs[0], attention.to_queries)
        _set_linear(input_specs[1], attention.to_keys, attention.to_values)
    _set_linear(output_spec, attention.to_output)


def _set_linear(spec: Any, *layers: keras.layers.Dense) -> None:
    spec.weight = np.ascontiguousarray(np.concatenate([layer.kernel.numpy().T for layer in layers]))
    if layers[0].use_bias:
        spec.bias = np.concatenate([layer.bias.numpy() for layer in layers])


def _set_norm(spec: Any, norm: keras.Layer, width: int) -> None:
    if norm.weights:
        spec.gamma, spec.beta = norm.get_weights()
    else:
        spec.gamma = np.ones(width, "float32")
