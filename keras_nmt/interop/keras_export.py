"""Exporting a functional Keras model as an `.h5` or `.keras` file."""

import logging
from pathlib import Path

import keras

from keras_nmt.compat.keras_internals import write_hdf5
from keras_nmt.engines.verification_inputs import encode_verification_sentences, pad_token_ids, require_close
from keras_nmt.layers.exported_model import EXPORT_NAME, ExportedTranslationModel
from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.languages import get_opposite_language


def build_functional_model(network: Seq2SeqModel) -> keras.Model:
    """Build a functional model that shares the layers and weights of `network`.

    Unlike `network`, it loads from `.h5`, and needs only `import keras_nmt.layers`.

    Returns:
        A model from `[source_ids, target_ids]`, each of shape (batch, length), to logits of shape
        (batch, target length, vocabulary size).
    """
    inputs = [keras.Input((None,), dtype="int32", name=name) for name in ("source_ids", "target_ids")]
    return ExportedTranslationModel(inputs, network.call(inputs), name=EXPORT_NAME)


def write_keras_model(model_directory: ModelDirectory, path: Path) -> None:
    """Save the functional model in the format of `path`'s suffix, then reload it and verify its logits."""
    logging.getLogger("absl").setLevel(logging.ERROR)  # Keras logs a legacy-format warning on every `.h5` save
    network, target_language = model_directory.load_network(), model_directory.config.targets[0]
    model = build_functional_model(network)
    if path.suffix == ".h5":
        write_hdf5(model.save, path)
    else:
        model.save(path)
    inputs = [
        pad_token_ids(model_directory, encode_verification_sentences(model_directory, language))
        for language in (get_opposite_language(target_language), target_language)
    ]
    require_close(keras.models.load_model(path, compile=False)(inputs), network(inputs), 1e-4, "logits")
