"""Trains each export named in the arguments, saves it over itself, and checks the reloaded model.

It is a script because the Keras backend is fixed at import.
"""

import sys
from pathlib import Path

import keras
import numpy as np

import keras_nmt.layers  # noqa: F401

IDS = np.array([[20, 21, 22, 2], [23, 2, 0, 0]])


def assert_equal_state(path, expected_model):
    model = keras.models.load_model(path)
    actual = [*model.weights, *model.optimizer.variables]
    expected = [*expected_model.weights, *expected_model.optimizer.variables]
    for variable, expected_variable in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(variable.numpy(), expected_variable.numpy(), f"{path}: {variable.path}")
    return model


def check_export(path):
    model = keras.models.load_model(path)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=0))
    checkpoint_path = path.with_name(f"{path.name}.checkpoint.h5")
    model.fit([IDS, IDS], IDS, epochs=2, verbose=0, callbacks=[keras.callbacks.ModelCheckpoint(checkpoint_path)])
    model.save(path)
    assert_equal_state(checkpoint_path, model)
    return assert_equal_state(path, model)


if __name__ == "__main__":
    for index, path in enumerate(map(Path, sys.argv[1:])):
        model = check_export(path)
        if index == 0:  # tracing a training step takes seconds
            model.fit([IDS, IDS], IDS, verbose=0)
            assert int(model.optimizer.iterations.numpy()) == 3
            model.save(path)
            assert_equal_state(path, model)
    print(keras.backend.backend())
