"""Mapping a Marian model's tensors to the weights of `Transformer`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from keras_nmt.errors import UserError
from keras_nmt.interop.opus.config import MarianConfig
from keras_nmt.interop.opus.torch_file import read_torch_file

if TYPE_CHECKING:
    from keras_nmt.models.transformer import Transformer

type Tensors = dict[str, np.ndarray]

WEIGHT_FILENAMES = ("model.safetensors", "pytorch_model.bin")
_EMBEDDING_KEY, _OUTPUT_BIAS_KEY = "model.shared.weight", "final_logits_bias"
_TIED_EMBEDDING_KEYS = (
    _EMBEDDING_KEY,
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight",
    "lm_head.weight",
)
_POSITION_EMBEDDING_KEYS = ("model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight")
_ATTENTION_LAYER_NAMES = {
    "encoder": {"self_attn": "self_attention"},
    "decoder": {"self_attn": "self_attention", "encoder_attn": "source_attention"},
}
_PROJECTION_NAMES = {"q_proj": "to_queries", "k_proj": "to_keys", "v_proj": "to_values", "out_proj": "to_output"}


def read_tensors(path: Path, config: MarianConfig) -> Tensors:
    """Return the float32 tensors in a safetensors or PyTorch file, by their PyTorch names.

    Raises:
        UserError: If the file is corrupt, or its names and shapes are not exactly those that `config` implies.
    """
    try:
        tensors = safetensors.numpy.load_file(path) if path.name == WEIGHT_FILENAMES[0] else read_torch_file(path)
    except Exception as error:  # a corrupt pickle can raise any exception type
        raise UserError(f"{path} cannot be read as weights: {str(error) or type(error).__name__}.") from None

    embedding_tables = [
        tensors.pop(name) for name in _TIED_EMBEDDING_KEYS if name in tensors
    ]  # any subset may be present
    if not all(np.array_equal(table, embedding_tables[0]) for table in embedding_tables[1:]):
        raise UserError(f"{path} has separate embeddings for input and output, which cannot be imported.")
    if embedding_tables:
        tensors[_EMBEDDING_KEY] = embedding_tables[0]
    if not all(_is_sinusoidal(tensors.pop(name)) for name in _POSITION_EMBEDDING_KEYS if name in tensors):
        raise UserError(f"{path} has learned position embeddings, which cannot be imported.")

    validated_tensors = {}
    for name, shape in _iterate_expected_shapes(config):
        if name not in tensors or tensors[name].shape != shape:
            actual = f"is {tensors[name].shape}" if name in tensors else "is missing"
            raise UserError(f"{path} does not match its config.json: {name} {actual}, expected shape {shape}.")
        validated_tensors[name] = tensors.pop(name).astype("float32", copy=False)
        if not np.isfinite(validated_tensors[name]).all():
            raise UserError(f"{path} is corrupt: {name} holds values that are not finite.")
    if tensors:
        raise UserError(f"{path} has weights that its config.json does not define: {min(tensors)}.")
    return validated_tensors


def set_weights(network: Transformer, tensors: Tensors, config: MarianConfig) -> None:
    """Assign the output of `read_tensors` to `network`."""
    network.target_embedding.set_weights([tensors[_EMBEDDING_KEY], tensors[_OUTPUT_BIAS_KEY][0]])
    for stack_name, index, torch_name, keras_name, _ in _iterate_sublayers(config):
        name, _, sublayer_name = keras_name.partition(".")
        layer = getattr(network, stack_name).blocks[index].get_layer(name)
        # A kernel is (outputs, inputs) in PyTorch, and (inputs, outputs) in Keras.
        weights = [tensors[f"{torch_name}.weight"].T, tensors[f"{torch_name}.bias"]]
        (getattr(layer, sublayer_name) if sublayer_name else layer).set_weights(weights)


def _iterate_sublayers(config: MarianConfig) -> Iterator[tuple[str, int, str, str, tuple[int, ...]]]:
    """Yield (stack name, block index, PyTorch name, Keras name, PyTorch weight shape) per projection and norm."""
    width, feed_forward_dim = config.d_model, config.encoder_ffn_dim
    for stack_name, layer_count in (("encoder", config.encoder_layers), ("decoder", config.decoder_layers)):
        sublayers: list[tuple[str, str, tuple[int, ...]]] = [
            ("fc1", "feed_forward.expand", (feed_forward_dim, width)),
            ("fc2", "feed_forward.contract", (width, feed_forward_dim)),
            ("final_layer_norm", "feed_forward_norm", (width,)),
        ]
        for torch_name, keras_name in _ATTENTION_LAYER_NAMES[stack_name].items():
            sublayers += [
                (f"{torch_name}.{key}", f"{keras_name}.{name}", (width, width))
                for key, name in _PROJECTION_NAMES.items()
            ]
            sublayers += [(f"{torch_name}_layer_norm", f"{keras_name}_norm", (width,))]
        for index in range(layer_count):
            for torch_name, keras_name, shape in sublayers:
                yield stack_name, index, f"model.{stack_name}.layers.{index}.{torch_name}", keras_name, shape


def _iterate_expected_shapes(config: MarianConfig) -> Iterator[tuple[str, tuple[int, ...]]]:
    yield _EMBEDDING_KEY, (config.vocab_size, config.d_model)
    yield _OUTPUT_BIAS_KEY, (1, config.vocab_size)
    for _, _, name, _, shape in _iterate_sublayers(config):
        yield f"{name}.weight", shape
        yield f"{name}.bias", shape[:1]


def _is_sinusoidal(table: np.ndarray) -> bool:
    """Compare a stored position table, which may be rounded to 16 bits, with the computed one."""
    if table.ndim != 2 or table.shape[1] % 2:
        return False
    position_count, width = table.shape
    angles = np.outer(np.arange(position_count), 10000.0 ** (-np.arange(0, width, 2) / width))
    return np.allclose(table.astype("float32"), np.hstack([np.sin(angles), np.cos(angles)]), atol=0.01)
