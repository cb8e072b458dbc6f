"""Locating the corpus that a model was trained on."""

import filecmp
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from keras_nmt.config import DataConfig, build_config
from keras_nmt.config.paths import merge_paths
from keras_nmt.data.corpus import Corpus, load_corpus
from keras_nmt.errors import UserError
from keras_nmt.files import get_base_name
from keras_nmt.models.input_paths import InputPaths
from keras_nmt.models.model_directory import ModelDirectory


def find_training_corpus(model: ModelDirectory) -> Corpus | None:
    """Return `model`'s corpus with its original splits, or None if the files are missing or have changed."""
    for data_config in _iterate_data_configs(model):
        with suppress(UserError, OSError):
            corpus = load_corpus(data_config)
            if corpus.fingerprint == model.corpus_fingerprint:
                return corpus
    return None


def filter_training_files(model: ModelDirectory, filenames: Sequence[str]) -> list[str]:
    """Return the `filenames` that are training files of `model`, or copies of them. No corpus is parsed."""
    data_configs = islice(_iterate_data_configs(model), 1)
    training_paths = [Path(name) for config in data_configs for name in config.train if Path(name).is_file()]
    if not training_paths:  # moved or downloaded, so only the base names can be compared
        return [name for name in filenames if get_base_name(name) in map(get_base_name, model.config.data.train)]
    existing_names = (name for name in filenames if Path(name).is_file())
    return [name for name in existing_names if any(filecmp.cmp(path, name, shallow=False) for path in training_paths)]


def _iterate_data_configs(model: ModelDirectory) -> Iterator[DataConfig]:
    """Yield the data config for each candidate location of the corpus, most likely first."""
    settings = model.config.model_dump()
    for paths in InputPaths.load(model).find_corpus_paths(model.path):
        yield build_config(merge_paths(settings, paths)).data
