import pickle
import shutil

import pytest

from keras_nmt import Translator, UserError
from keras_nmt.config import FORMAT_VERSION
from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY, ModelDirectory
from keras_nmt.text.dictionaries import Dictionaries


@pytest.fixture
def model_copy(unidirectional_model_directory, tmp_path):
    return shutil.copytree(unidirectional_model_directory, tmp_path / "模型 copy")


def test_copied_directory_gives_same_translations(unidirectional_model_directory, model_copy):
    assert Translator.load(model_copy).translate(["你好。"]) == Translator.load(
        unidirectional_model_directory
    ).translate(["你好。"])


def test_open_rejects_modified_dictionary_of_same_size(model_copy):
    path = model_copy / "dicts/en.pkl"
    tokens = list(pickle.loads(path.read_bytes()))
    tokens[-2:] = tokens[:-3:-1]
    path.write_bytes(pickle.dumps({token: index for index, token in enumerate(tokens)}))
    with pytest.raises(UserError, match=r"en\.pkl does not match.*another run"):
        ModelDirectory.open(model_copy)


def test_open_rejects_dictionaries_of_another_run(model_copy):
    shutil.copytree(PRETRAINED_DIRECTORY / "dicts", model_copy / "dicts", dirs_exist_ok=True)
    with pytest.raises(UserError, match="another run"):
        ModelDirectory.open(model_copy)


def test_corrupt_weights_error_names_file(model_copy):
    (model_copy / "best.weights.h5").write_bytes((model_copy / "best.weights.h5").read_bytes()[:5000])
    with pytest.raises(UserError, match=r"best\.weights\.h5 is damaged"):
        Translator.load(model_copy).translate(["你好"])


def test_open_rejects_newer_format_version(model_copy):
    config_path = model_copy / "config.yaml"
    config_path.write_text(
        config_path.read_text("utf-8").replace(f"format_version: {FORMAT_VERSION}", "format_version: 99"), "utf-8"
    )
    with pytest.raises(UserError, match="newer keras-nmt"):
        ModelDirectory.open(model_copy)


def test_pretrained_dictionaries_match_pretrained_model(repository_root):
    assert (
        Dictionaries.load(repository_root / "dicts/pretrained").compute_hashes()
        == ModelDirectory.open().dictionaries.compute_hashes()
    )
