"""Model directories and exports that released versions wrote. Never regenerate them with later code.

Each model was trained for 600 steps on pairs.tsv, a part of the model-written starter corpus: version1/ in format 1,
and version2_*/ in format 2 by 0.2.0, which also wrote exports/. NAME.json holds the outputs of that same code.
"""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_nmt.layers  # noqa: F401
from keras_nmt import Translator
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.dictionaries import Dictionaries

STORED_DIRECTORY = Path(__file__).parent
FORMAT_VERSIONS = {"version1": 1, "version2_transformer": 2, "version2_recurrent": 2}
EXPORT_FILENAMES = [f"version2_{kind}.{suffix}" for kind in ("transformer", "recurrent") for suffix in ("h5", "keras")]


def read_expected_outputs(name):
    return json.loads((STORED_DIRECTORY / f"{name}.json").read_bytes())


def assert_recorded_logits(model, name):
    expected = read_expected_outputs(name)
    logits = model([np.array(expected["source_ids"]), np.array(expected["target_ids"])])
    np.testing.assert_allclose(logits[0, -1, :12], expected["first_logits"], rtol=1e-6, atol=1e-4)


@pytest.mark.parametrize("name", FORMAT_VERSIONS)
def test_stored_model_gives_recorded_translations(name):
    expected = read_expected_outputs(name)["translations"]
    translator = Translator.load(STORED_DIRECTORY / name)
    assert translator.model_directory.config.format_version == FORMAT_VERSIONS[name]
    assert translator.translate(list(expected)) == list(expected.values())


@pytest.mark.parametrize("name", FORMAT_VERSIONS)
def test_stored_model_gives_recorded_logits(name):
    assert_recorded_logits(ModelDirectory.open(STORED_DIRECTORY / name).load_network(), name)


@pytest.mark.parametrize("name", FORMAT_VERSIONS)
def test_stored_run_resumes_with_its_weights_and_optimizer_state(run_cli, tmp_path, name):
    run_directory = shutil.copytree(STORED_DIRECTORY / name, tmp_path / "run")
    output = run_cli(
        "train", "--resume", "--out", run_directory, "--data", STORED_DIRECTORY / "pairs.tsv", "--steps", 601
    )
    assert "Resuming from step 600" in output.err
    with (
        np.load(STORED_DIRECTORY / name / "state.npz") as stored_state,
        np.load(run_directory / "state.npz") as resumed_state,
    ):
        assert stored_state.files == resumed_state.files
        weight_count = len(ModelDirectory.open(run_directory).build_network().weights)
        for index in range(weight_count):
            np.testing.assert_allclose(resumed_state[f"arr_{index}"], stored_state[f"arr_{index}"], atol=0.05)
        assert resumed_state[f"arr_{weight_count}"] == 601  # the optimizer's iteration count


@pytest.mark.parametrize("filename", EXPORT_FILENAMES)
def test_stored_export_gives_recorded_logits(filename):
    path = STORED_DIRECTORY / "exports" / filename
    assert_recorded_logits(keras.models.load_model(path), path.stem)


def test_stored_export_dictionaries_encode_like_those_of_its_model():
    exported = Dictionaries.load(STORED_DIRECTORY / "exports/version2_transformer.h5.dicts")
    original = ModelDirectory.open(STORED_DIRECTORY / "version2_transformer").dictionaries
    for language, text in (("zh", "我喜欢这首歌。"), ("en", "I like this song.")):
        assert exported[language].encode(text) == original[language].encode(text)
        assert exported[language].decode(exported[language].encode(text)) == text
