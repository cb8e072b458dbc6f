"""The private Keras and TensorFlow APIs that training uses. Importing this module imports neither library."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import keras


def get_variable_index(optimizer: keras.Optimizer, variable: Any) -> int:
    """Return the index of `variable` among the variables that `optimizer` was built with."""
    return _get_private_attribute(optimizer, "_get_variable_index")(variable)


def get_momentum(optimizer: keras.optimizers.Adam, variable_index: int) -> keras.Variable:
    """Return Adam's first-moment slot for the variable at `variable_index`."""
    return _get_private_attribute(optimizer, "_momentums")[variable_index]


def disable_gradient_all_reduce(optimizer: keras.Optimizer) -> None:
    """Make `optimizer` accept gradients that are already summed over the replicas.

    Keras sums them itself, but only after clipping and the overflow check, which need the sum.
    """
    inner_optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    _get_private_attribute(inner_optimizer, "_all_reduce_sum_gradients")
    inner_optimizer._all_reduce_sum_gradients = list


def disable_memory_optimizer() -> None:
    """Disable Grappler's memory optimizer for the graphs that this thread calls.

    In a large model it sums gradients in a named temporary variable, which concurrent calls would share.
    """
    import tensorflow as tf
    from tensorflow.python.eager import context

    call_options = _get_private_attribute(context.context(), "function_call_options")
    config_proto = tf.compat.v1.ConfigProto.FromString(_get_private_attribute(call_options, "config_proto_serialized"))
    rewrite_options = config_proto.graph_options.rewrite_options
    rewrite_options.memory_optimization = rewrite_options.NO_MEM_OPT
    call_options.config_proto_serialized = config_proto


def _get_private_attribute(owner: object, name: str) -> Any:
    if not hasattr(owner, name):
        raise RuntimeError(f"{type(owner).__name__}.{name} does not exist in this version of Keras or TensorFlow.")
    return getattr(owner, name)
