from types import SimpleNamespace

import keras
import numpy as np
import pytest

from keras_nmt.compat import keras_internals


def create_functional_model():
    inputs = keras.Input((3,))
    return keras.Model(inputs, keras.layers.Dense(2)(inputs))


def test_write_hdf5_writes_loadable_weights(tmp_path):
    model, restored_model = create_functional_model(), create_functional_model()
    keras_internals.write_hdf5(model.save_weights, tmp_path / "model.weights.h5")
    restored_model.load_weights(tmp_path / "model.weights.h5")
    np.testing.assert_array_equal(restored_model.get_weights()[0], model.get_weights()[0])


def test_write_hdf5_rejects_save_function_that_ignores_stream(tmp_path):
    with pytest.raises(RuntimeError, match=r"did not write model\.h5"):
        keras_internals.write_hdf5(lambda stream: None, tmp_path / "model.h5")
    assert not (tmp_path / "model.h5").exists()


def test_patched_optimizer_build_defaults_to_trainable_variables():
    model = create_functional_model()
    model.compile("adam", "mse")
    keras_internals.patch_optimizer_build(model)
    model.optimizer.build([])
    # The iteration count and the learning rate, then two moments for each weight.
    assert len(model.optimizer.variables) == 2 + 2 * len(model.trainable_variables)


def test_patch_optimizer_build_rejects_optimizer_without_build():
    with pytest.raises(RuntimeError, match="build"):
        keras_internals.patch_optimizer_build(SimpleNamespace(optimizer=object()))


def test_functional_loader_deserializes_functional_models(tmp_path):
    loaded_names = []

    class RecordingLoader(keras.Model):
        @classmethod
        def from_config(cls, config, custom_objects=None):
            loaded_names.append(config["name"])
            return keras.Model.from_config(config, custom_objects)

    model, custom_objects = create_functional_model(), keras.saving.get_custom_objects()
    model.save(tmp_path / "model.h5")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(custom_objects, "Functional", None)  # restores the registry afterwards
        keras_internals.override_functional_loader(RecordingLoader)
        keras.models.load_model(tmp_path / "model.h5")
    assert loaded_names == [model.name]


def test_override_functional_loader_rejects_keras_without_functional_class(monkeypatch):
    monkeypatch.setattr(keras_internals, "_FUNCTIONAL_CLASS_NAME", "MissingClass")
    with pytest.raises(RuntimeError, match="MissingClass"):
        keras_internals.override_functional_loader(keras.Model)
