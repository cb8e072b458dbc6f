import pytest

from keras_nmt.decoding.options import SearchOptions
from keras_nmt.engines.keras_engine import KerasEngine
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.models.model_spec import ModelSpec


def test_spec_without_directory_searches_with_weights_in_memory(repository_root):
    model = ModelDirectory.open(repository_root / "tests/stored/version1")
    search_arguments = [model.dictionaries.zh.encode("我喜欢喝茶。")], "en", SearchOptions()
    engine = KerasEngine(ModelSpec(model.config, model.dictionaries, model.max_source_lengths))
    with pytest.raises(ValueError, match="no stored weights"):
        engine.search(*search_arguments)
    engine.set_weights(model.load_network().get_weights())
    assert engine.search(*search_arguments) == KerasEngine(model).search(*search_arguments)
