"""Exporting a SavedModel that includes beam search and depends only on TensorFlow."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import tensorflow as tf

from keras_nmt.decoding.options import SearchOptions
from keras_nmt.engines.graph_functions import GraphFunction, create_search_function
from keras_nmt.engines.keras_engine import KerasEngine
from keras_nmt.engines.verification_inputs import encode_verification_sentences, pad_token_ids, require_close
from keras_nmt.files import STORAGE_ERRNOS
from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.languages import get_opposite_language


def write_saved_model(model: ModelDirectory, output_directory: Path) -> None:
    """Write and verify a SavedModel with the signature `to_en` or `to_zh` per direction.

    The first is also `serving_default`. Each maps `source_ids`, shape (batch, source length), to `ids`, shape
    (batch, target length), and `scores`, shape (batch,).
    """
    network, target_languages = model.load_network(), model.config.targets
    module = tf.Module()
    module.weights = [variable.value for variable in network.weights]
    signatures = {
        f"to_{target_language}": _build_signature(network, create_search_function(model, target_language))
        for target_language in target_languages
    }
    # TensorFlow encodes every path as UTF-8 regardless of the file system encoding, so the path is relative.
    with chdir(output_directory), _convert_storage_errors():
        tf.saved_model.save(module, ".", {**signatures, "serving_default": signatures[f"to_{target_languages[0]}"]})
        loaded_model = tf.saved_model.load(".")

    reference_engine = KerasEngine(model)
    for target_language in target_languages:
        source_ids = encode_verification_sentences(model, get_opposite_language(target_language))
        expected_scores = [
            hypotheses[0].score for hypotheses in reference_engine.search(source_ids, target_language, SearchOptions())
        ]
        outputs = loaded_model.signatures[f"to_{target_language}"](
            source_ids=tf.constant(pad_token_ids(model, source_ids))
        )
        require_close(outputs["scores"], expected_scores, 1e-4, "scores")


@contextmanager
def _convert_storage_errors() -> Iterator[None]:
    """Re-raise as OSError a failed write, which TensorFlow reports as an OpError that embeds `strerror`."""
    try:
        yield
    except tf.errors.OpError as error:
        for error_number in STORAGE_ERRNOS:
            if os.strerror(error_number) in error.message:
                raise OSError(error_number, os.strerror(error_number)) from error
        raise


def _build_signature(network: Seq2SeqModel, search_function: GraphFunction) -> tf.types.experimental.ConcreteFunction:
    def translate(source_ids: tf.Tensor) -> dict[str, tf.Tensor]:
        default_options = {
            name: tf.constant(value) for name, value in vars(SearchOptions()).items() if name in search_function.inputs
        }
        output_ids, scores = search_function.run(network, source_ids, **default_options)
        return {"ids": output_ids[:, 0], "scores": scores[:, 0]}

    return tf.function(translate, autograph=False).get_concrete_function(search_function.inputs["source_ids"])
