"""An application loads an export, trains it, and saves it with its optimizer state."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

from keras_nmt.config import ModelConfig
from keras_nmt.interop.keras_export import build_functional_model
from keras_nmt.models.recurrent import RecurrentModel
from keras_nmt.models.transformer import Transformer

SCRIPT_PATH = Path(__file__).with_name("resave_exports.py")
STORED_EXPORTS = Path(__file__).parents[1] / "stored/exports"
MODEL_SIZE = {"width": 8, "encoder_layers": 2, "decoder_layers": 2}


@pytest.mark.parametrize(
    ("backend", "filenames"),
    [
        ("tensorflow", ["version2_transformer.h5", "version2_recurrent.keras"]),
        ("jax", ["version2_recurrent.h5", "version2_transformer.keras"]),
    ],
)
def test_stored_export_is_trained_saved_and_reloaded(run_python, tmp_path, backend, filenames):
    paths = [shutil.copy(STORED_EXPORTS / filename, tmp_path) for filename in filenames]
    assert run_python(SCRIPT_PATH, *paths, env={"KERAS_BACKEND": backend}).stdout.strip() == backend


@pytest.mark.parametrize(
    ("network_class", "settings", "source_size", "optimizer"),
    [
        (Transformer, {}, None, "adam"),
        (Transformer, {"positions": "relative", "norm": "layer", "bias": True, "output_bias": True}, 30, "adamw"),
        (Transformer, {"norm": "layer", "pre_norm": False}, 30, "rmsprop"),
        (RecurrentModel, {"architecture": "recurrent", "copy_words": True}, None, "adam"),
        (RecurrentModel, {"architecture": "recurrent", "cell": "lstm", "attention": "none"}, 30, "nadam"),
    ],
)
def test_every_architecture_keeps_its_optimizer_state_in_h5(tmp_path, network_class, settings, source_size, optimizer):
    path = tmp_path / "model.h5"
    build_functional_model(network_class(ModelConfig(**MODEL_SIZE, **settings), source_size, 30)).save(path)
    model = keras.models.load_model(path)
    model.compile(optimizer, "sparse_categorical_crossentropy")
    model.optimizer.build(model.trainable_variables)
    generator = np.random.default_rng(0)
    for variable in model.optimizer.variables:
        variable.assign(generator.integers(1, 1000, variable.shape))
    model.save(path)
    reloaded = keras.models.load_model(path)
    for actual, expected in zip(reloaded.optimizer.variables, model.optimizer.variables, strict=True):
        np.testing.assert_array_equal(actual.numpy(), expected.numpy())


@pytest.mark.parametrize("suffix", ["h5", "keras"])
def test_user_defined_functional_model_loads_as_a_plain_keras_model(tmp_path, suffix):
    inputs, inner_inputs = keras.Input((3,)), keras.Input((3,))
    inner_model = keras.Model(inner_inputs, keras.layers.Dense(2)(inner_inputs), name="inner")
    model = keras.Model(inputs, inner_model(inputs))
    model.save(tmp_path / f"user.{suffix}")
    reloaded = keras.models.load_model(tmp_path / f"user.{suffix}")
    assert type(reloaded) is type(reloaded.get_layer("inner")) is type(model)
    np.testing.assert_array_equal(reloaded(np.ones((1, 3))), model(np.ones((1, 3))))
