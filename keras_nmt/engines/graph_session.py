"""Tracing a decoding function into a graph, and running that graph without the Keras model or a second trace."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from keras_nmt.compat.tensorflow_internals import GraphDef, use_single_threaded_executor
from keras_nmt.decoding.ensemble import Ensemble
from keras_nmt.engines.graph_functions import GraphFunction
from keras_nmt.models.model_spec import ModelSpec
from keras_nmt.models.protocol import DecoderState, DecodingModel

tf_v1 = tf.compat.v1

_CACHE_ALIASING_STRIDE = 512
_PADDING_UNITS = 16  # one cache line of float32


def pad_feed_forward_dim(spec: ModelSpec) -> ModelSpec:
    """Return `spec` with a slightly larger `feed_forward`, if that is faster. Zero weights keep the outputs equal.

    Matrix rows whose stride is a large power of two evict each other from the CPU cache. With AVX2, a multiplication
    with 1,024 columns takes twice as long as one with 1,040.
    """
    model_config = spec.config.model
    if model_config.feed_forward % _CACHE_ALIASING_STRIDE:
        return spec
    padded_config = model_config.model_copy(update={"feed_forward": model_config.feed_forward + _PADDING_UNITS})
    return replace(spec, config=spec.config.model_copy(update={"model": padded_config}))


def trace_graph(function: GraphFunction, networks: Sequence[keras.Model]) -> GraphDef:
    """Trace `function` on one network, or on an ensemble of several.

    Returns:
        A graph from the function's inputs and `weight_0`, `weight_1`, … to `result_0`, `result_1`, …
    """
    variables = [variable for network in networks for variable in network.weights]
    model = _SharedStateMarker(networks[0] if len(networks) == 1 else Ensemble(networks))

    def run_stateless(inputs: dict[str, tf.Tensor], weights: list[tf.Tensor]) -> list[tf.Tensor]:
        with keras.StatelessScope(list(zip(variables, weights, strict=True))):
            results = function.run(model, **inputs)
        return [tf.identity(tensor, f"result_{index}") for index, tensor in enumerate(results)]

    weight_specs = [
        tf.TensorSpec(variable.shape, variable.dtype, f"weight_{index}") for index, variable in enumerate(variables)
    ]
    concrete_function = tf.function(run_stateless, autograph=False).get_concrete_function(function.inputs, weight_specs)
    return concrete_function.graph.as_graph_def()


class _SharedStateMarker:
    """Wraps each tensor of `DecoderState.shared` in a placeholder, so that a `GraphSession` computes it only once."""

    def __init__(self, model: DecodingModel) -> None:
        self.model = model
        self.decode_step = model.decode_step

    def initialize_state(self, source_ids: tf.Tensor, output_token_ids: tf.Tensor) -> DecoderState:
        state = self.model.initialize_state(source_ids, output_token_ids)
        placeholders = tf.nest.map_structure(
            lambda tensor: tf_v1.placeholder_with_default(tensor, tensor.shape, "shared"), state.shared
        )
        return state._replace(shared=placeholders)


class GraphSession:
    """Runs a graph, with a variable for each weight and each shared tensor. Call `set_weights` first.

    Args:
        graph_def: The result of `trace_graph`.
    """

    def __init__(self, graph_def: GraphDef) -> None:
        placeholder_nodes = [node for node in graph_def.node if node.op == "Placeholder"]
        weight_nodes = [node for node in placeholder_nodes if node.name.startswith("weight_")]
        shared_nodes = [node for node in graph_def.node if node.op == "PlaceholderWithDefault"]
        with tf.Graph().as_default() as graph:
            variables = {
                f"{node.name}:0": tf.Variable(tf_v1.placeholder(node.attr["dtype"].type, node.attr["shape"].shape))
                for node in weight_nodes + shared_nodes
            }
            input_map = {name: variable.read_value() for name, variable in variables.items()}
            shared_names = [node.name for node in shared_nodes]
            shared_ops = tf.import_graph_def(graph_def, input_map, shared_names, name="decoding")
            self._assign_weight_ops = [variables[f"{node.name}:0"].initializer for node in weight_nodes]
            self._assign_shared_ops = [
                variables[f"{node.name}:0"].assign(op.inputs[0], read_value=False)
                for node, op in zip(shared_nodes, shared_ops, strict=True)
            ]
        self._session = tf_v1.Session(graph=graph, config=_create_session_config())
        self._input_names = [node.name for node in placeholder_nodes if not node.name.startswith("weight_")]
        fetches = [f"decoding/{node.name}:0" for node in graph_def.node if node.name.startswith("result_")]
        self._run_graph = self._session.make_callable(fetches, [f"decoding/{name}:0" for name in self._input_names])

    def __call__(self, **inputs: Any) -> list[np.ndarray]:
        """Run the graph and return its results. Inputs that the graph does not have are ignored."""
        return self._run_graph(*(inputs[name] for name in self._input_names))

    def set_weights(self, weights: Sequence[ArrayLike]) -> None:
        """Assign `weights`, zero-padded to the shapes in the graph, and recompute the shared tensors."""
        placeholders = (op.inputs[1] for op in self._assign_weight_ops)
        feed_dict = {
            placeholder: _pad_to_shape(np.asarray(weight), placeholder.shape)
            for placeholder, weight in zip(placeholders, weights, strict=True)
        }
        self._session.run(self._assign_weight_ops, feed_dict)
        self._session.run(self._assign_shared_ops)


def _create_session_config() -> tf.compat.v1.ConfigProto:
    config = tf_v1.ConfigProto(allow_soft_placement=True)
    config.gpu_options.allow_growth = True
    if not tf.config.list_physical_devices("GPU"):
        use_single_threaded_executor(config)
    return config


def _pad_to_shape(weight: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    paddings = [(0, padded_size - size) for padded_size, size in zip(shape, weight.shape, strict=True)]
    return weight if weight.shape == tuple(shape) else np.pad(weight, paddings)
