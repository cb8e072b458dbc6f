"""The private Keras APIs that training uses. test_step.py tests `disable_memory_optimizer`."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_nmt.compat.training_internals import disable_gradient_all_reduce, get_momentum, get_variable_index


def test_get_momentum_returns_the_first_moment_of_the_variable():
    variables, optimizer = [keras.Variable([0.0]), keras.Variable([0.0])], keras.optimizers.AdamW(beta_1=0.5)
    optimizer.apply([tf.constant([2.0]), tf.constant([6.0])], variables)
    np.testing.assert_allclose(get_momentum(optimizer, get_variable_index(optimizer, variables[1])).numpy(), [3.0])


def test_disable_gradient_all_reduce_replaces_the_method_that_keras_calls(monkeypatch):
    calls = []
    monkeypatch.setattr(keras.optimizers.AdamW, "_all_reduce_sum_gradients", lambda _, pairs: calls.append(1) or pairs)
    optimizer, variable = keras.optimizers.AdamW(), keras.Variable([0.0])
    optimizer.apply([tf.constant([1.0])], [variable])
    disable_gradient_all_reduce(keras.optimizers.LossScaleOptimizer(optimizer))
    optimizer.apply([tf.constant([1.0])], [variable])
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("function", "arguments"), [(get_momentum, [0]), (get_variable_index, [None]), (disable_gradient_all_reduce, [])]
)
def test_missing_private_attribute_raises(function, arguments):
    with pytest.raises(RuntimeError, match="does not exist in this version"):
        function(SimpleNamespace(), *arguments)
