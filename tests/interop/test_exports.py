import re

import keras
import numpy as np
import pytest

from keras_nmt import Translator, UserError
from keras_nmt.config import build_config
from keras_nmt.interop import keras_export
from keras_nmt.interop.export import export_model
from keras_nmt.models.model_directory import ModelDirectory

LOAD_AND_TRAIN_SCRIPT = """
import sys, keras, numpy, keras_nmt.layers
ids = numpy.array([[20, 21, 22, 2], [23, 2, 0, 0]])
model = keras.models.load_model(sys.argv[1])
numpy.save(sys.argv[2], model.predict_on_batch([ids, ids]))
model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=0))
losses = model.fit([ids, ids], ids, epochs=15, verbose=0).history["loss"]
assert losses[-1] < losses[0], losses
print(keras.backend.backend())
"""


@pytest.mark.parametrize(("suffix", "backend"), [("h5", "tensorflow"), ("h5", "jax"), ("keras", "jax")])
def test_keras_export_loads_and_trains_in_a_fresh_process(
    run_cli, run_python, unidirectional_model_directory, tmp_path, suffix, backend
):
    path = tmp_path / f"model.{suffix}"
    run_cli("export", "--model", unidirectional_model_directory, "--format", suffix, "--out", path)
    process = run_python("-c", LOAD_AND_TRAIN_SCRIPT, path, tmp_path / "logits.npy", env={"KERAS_BACKEND": backend})
    assert process.stdout.strip() == backend
    ids = np.array([[20, 21, 22, 2], [23, 2, 0, 0]], "int32")
    expected = ModelDirectory.open(unidirectional_model_directory).load_network()([ids, ids])
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), expected, atol=1e-4)


def test_documented_export_examples_run(run_cli, run_python, repository_root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documentation = (repository_root / "docs/export.md").read_text("utf-8")
    for command in re.findall(r"^keras-nmt (export .*)$", documentation, re.MULTILINE):
        run_cli(*command.split())
    examples = re.findall(r"```python\n(.*?)```", documentation, re.DOTALL)
    assert len(examples) == 3
    for example in examples:
        expected = re.findall(r"print\(.*\)  # (.*)", example)
        assert run_python("-c", example, env={"PYTHONIOENCODING": "utf-8"}).stdout.splitlines() == expected != []


@pytest.mark.parametrize("precision", ["float32", "float16", "int8"])
def test_ct2_export_supports_a_post_norm_model(unidirectional_model_directory, tmp_path, precision):
    trained_model = ModelDirectory.open(unidirectional_model_directory)
    config = build_config(
        trained_model.config.model_dump(), {"model": {"norm": "layer", "pre_norm": False, "bias": True}}
    )
    model = ModelDirectory(tmp_path / "model", config, trained_model.dictionaries, trained_model.max_source_lengths, "")
    model.create()
    keras.utils.set_random_seed(0)
    network = model.build_network()
    for weight in network.weights:
        weight.assign_add(keras.random.normal(weight.shape, stddev=0.1))
    model.save_weights(network, "best")

    export_model(model, "ct2", tmp_path / "ct2", precision)  # raises unless its scores match the network's
    assert (tmp_path / "ct2/zh-en/model.bin").is_file()
    assert Translator.load(model.path, "ct2").translate(["你好"]) != [""]


def test_export_that_fails_verification_is_not_written(unidirectional_model_directory, tmp_path, monkeypatch):
    model = ModelDirectory.open(unidirectional_model_directory)
    untrained_model = keras_export.build_functional_model(model.build_network())
    monkeypatch.setattr(keras_export, "build_functional_model", lambda network: untrained_model)
    with pytest.raises(UserError, match="differ from the original"):
        export_model(model, "h5", tmp_path / "model.h5")
    assert not list(tmp_path.iterdir())


def test_export_does_not_overwrite_existing_paths(run_cli_expecting_error, tmp_path):
    (tmp_path / "model.h5").write_text("existing")
    assert "already exists" in run_cli_expecting_error("export", "--format", "h5", "--out", tmp_path / "model.h5")
    assert "already exists" in run_cli_expecting_error("export", "--format", "savedmodel", "--out", tmp_path)
    assert (tmp_path / "model.h5").read_text() == "existing"
