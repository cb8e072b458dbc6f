from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from keras_nmt.compat import tensorflow_internals
from keras_nmt.engines.graph_functions import create_forced_decoding_function
from keras_nmt.engines.graph_session import GraphSession, trace_graph
from keras_nmt.models.model_directory import ModelDirectory


@pytest.fixture(scope="module", params=["version2_transformer", "version2_recurrent"])
def traced_model(request, repository_root):
    """A stored model, its network, and its graph before any rewrite."""
    model = ModelDirectory.open(repository_root / "tests/stored" / request.param)
    network = model.load_network()
    return model, network, trace_graph(create_forced_decoding_function(model, "en", False), [network])


@pytest.mark.parametrize(
    "rewrite_graph",
    [
        tensorflow_internals.fuse_key_transposes,
        tensorflow_internals.replace_batch_matmuls,
        tensorflow_internals.replace_attention_softmaxes,
    ],
)
def test_rewrite_changes_one_node_or_more_per_attention_layer(traced_model, rewrite_graph):
    model, _, original_graph = traced_model
    config, graph_def = model.config.model, deepcopy(original_graph)
    attention_count = config.encoder_layers + 2 * config.decoder_layers if config.architecture == "transformer" else 1
    assert rewrite_graph(graph_def) >= attention_count
    assert graph_def != original_graph


def test_rewrites_preserve_results(traced_model):
    _, network, original_graph = traced_model
    optimized_graph = deepcopy(original_graph)
    tensorflow_internals.optimize_attention_ops(optimized_graph)
    token_ids = np.array([[20, 21, 22, 2], [23, 2, 0, 0]], "int32")
    results = []
    for graph_def in (optimized_graph, original_graph):
        session = GraphSession(graph_def)
        session.set_weights(network.get_weights())
        results.append(session(source_ids=token_ids, target_ids=token_ids))
    np.testing.assert_allclose(*results, atol=1e-4)


def test_rewrite_rejects_tensorflow_without_replacement_op(monkeypatch):
    monkeypatch.setattr(tf, "raw_ops", SimpleNamespace(BatchMatMulV2=None))
    with pytest.raises(RuntimeError, match="BatchMatMulV3"):
        tensorflow_internals.replace_batch_matmuls(tf.compat.v1.GraphDef())


def test_single_threaded_executor_runs_graph():
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    tensorflow_internals.use_single_threaded_executor(config)
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        operand = tf.compat.v1.placeholder(tf.int32, ())
        assert session.run(operand + 1, {operand: 2}) == 3


def test_single_threaded_executor_rejects_config_without_option():
    with pytest.raises(RuntimeError, match="executor_type"):
        tensorflow_internals.use_single_threaded_executor(SimpleNamespace(experimental=object()))
