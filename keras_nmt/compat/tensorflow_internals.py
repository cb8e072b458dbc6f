"""Optimizations that depend on TensorFlow's op names, node names and experimental session options.

The graph rewrites replace the ops of attention by equivalents that TensorFlow does not dispatch to oneDNN. oneDNN
compiles a kernel for each new shape, which takes ten times as long as attention's small matrix multiplications, and
in a search nearly every step has a new shape. Each rewrite returns the number of nodes that it changed.
"""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

type GraphDef = Any  # tf.compat.v1.GraphDef, a protocol buffer
type NodeList = Any  # a repeated field of tf.compat.v1.NodeDef


def optimize_attention_ops(graph_def: GraphDef) -> None:
    """Apply all rewrites to `graph_def` in place. The graph's results do not change."""
    fuse_key_transposes(graph_def)
    replace_batch_matmuls(graph_def)
    replace_attention_softmaxes(graph_def)


def fuse_key_transposes(graph_def: GraphDef) -> int:
    """Replace the `Transpose` of Q Kᵀ by the multiplication's `adj_y` attribute, which has no cost."""
    changed_count = 0
    for nodes, _ in _iterate_node_lists(graph_def):
        transposes = {node.name: node for node in nodes if node.op == "Transpose"}
        for node in _find_nodes(nodes, "BatchMatMulV2"):
            transpose = transposes.get(node.input[1].partition(":")[0])
            # This is the only transpose in the name scope of `ScaledDotProductAttention`.
            if transpose and transpose.name.rpartition("/")[0] == node.name.rpartition("/")[0]:
                node.input[1] = transpose.input[0]
                node.attr["adj_y"].b = True
                changed_count += 1
    return changed_count


def replace_batch_matmuls(graph_def: GraphDef) -> int:
    """Replace each `BatchMatMulV2` by `BatchMatMulV3`."""
    _require_ops("BatchMatMulV2", "BatchMatMulV3")
    matmuls = [node for nodes, _ in _iterate_node_lists(graph_def) for node in _find_nodes(nodes, "BatchMatMulV2")]
    for node in matmuls:
        node.op = "BatchMatMulV3"
        node.attr["Ta"].type = node.attr["Tb"].type = node.attr["Tout"].type = node.attr["T"].type
        del node.attr["T"]
    return len(matmuls)


def replace_attention_softmaxes(graph_def: GraphDef) -> int:
    """Replace each `Softmax` whose node name contains "attention" by `Exp` of `LogSoftmax`."""
    _require_ops("Softmax", "LogSoftmax", "Exp")
    changed_count = 0
    for nodes, is_function in _iterate_node_lists(graph_def):
        for node in _find_nodes(nodes, "Softmax"):
            if "attention" in node.name:
                _replace_softmax(node, nodes, is_function)
                changed_count += 1
    return changed_count


def use_single_threaded_executor(config: tf.compat.v1.ConfigProto) -> None:
    """Make a session run its graph in the calling thread, so that small ops bypass the scheduler.

    Raises:
        RuntimeError: If `config` lacks the experimental option.
    """
    if not hasattr(config.experimental, "executor_type"):
        raise RuntimeError(f"Unsupported TensorFlow version: {tf.__version__} has no session option `executor_type`.")
    config.inter_op_parallelism_threads = -1
    config.experimental.executor_type = "SINGLE_THREADED_EXECUTOR"


def _replace_softmax(node: Any, nodes: NodeList, is_function: bool) -> None:
    log_softmax = nodes.add(name=f"{node.name}/log", op="LogSoftmax", input=node.input, attr={"T": node.attr["T"]})
    node.op = "Exp"
    # An input is written `node` in the main graph, and `node:output_name:0` in a function such as a loop body.
    node.input[:] = [f"{log_softmax.name}:logsoftmax:0" if is_function else log_softmax.name]
    for consumer in nodes:
        consumer.input[:] = [name.replace(f"{node.name}:softmax:", f"{node.name}:y:") for name in consumer.input]


def _iterate_node_lists(graph_def: GraphDef) -> Iterator[tuple[NodeList, bool]]:
    """Yield `(nodes, is_function)` for the main graph and for each function in its library."""
    yield graph_def.node, False
    for function in graph_def.library.function:
        yield function.node_def, True


def _find_nodes(nodes: NodeList, op_name: str) -> list[Any]:
    return [node for node in nodes if node.op == op_name]


def _require_ops(*op_names: str) -> None:
    for op_name in op_names:
        if not hasattr(tf.raw_ops, op_name):
            raise RuntimeError(f"Unsupported TensorFlow version: {tf.__version__} has no op `{op_name}`.")
