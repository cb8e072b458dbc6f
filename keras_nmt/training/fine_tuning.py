"""Initializing a network from a trained model, whose vocabulary may be smaller."""

import numpy as np

from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import LANGUAGES, Language, get_opposite_language

_RARE_TOKEN_COUNT = 100


def transfer_weights(network: Seq2SeqModel, dictionaries: Dictionaries, parent: ModelDirectory) -> None:
    """Copy the weights of `parent` into `network`.

    Args:
        network: A newly initialized network with the architecture of `parent`.
        dictionaries: Those of `network`. A token that `parent` lacks gets the mean embedding of its subwords.
        parent: The trained model.
    """
    parent_network = parent.load_network()
    for weight, parent_weight in zip(network.weights, parent_network.weights, strict=True):
        if weight.shape == parent_weight.shape:  # all but the embeddings of an extended vocabulary
            weight.assign(parent_weight)

    target_language, unknown_id = parent.config.targets[0], dictionaries.special.unknown
    languages_by_layer: dict[str, tuple[Language, ...]] = {"target_embedding": LANGUAGES}
    if not dictionaries.shared:
        languages_by_layer = {
            "target_embedding": (target_language,),
            "source_embedding": (get_opposite_language(target_language),),
        }
    for layer_name, languages in languages_by_layer.items():
        layer, parent_layer = getattr(network, layer_name), getattr(parent_network, layer_name)
        subword_ids = {
            token_id: parent.dictionaries[language].encode_piece(token)
            for language in languages
            for token, token_id in dictionaries[language].vocabulary.items()
            if token_id >= parent_layer.vocabulary_size
        }
        if subword_ids:  # an imported vocabulary is never extended
            for weight, parent_weight in zip(layer.weights, parent_layer.weights, strict=True):
                weight.assign(_extend_table(weight.numpy(), parent_weight.numpy(), subword_ids, unknown_id))


def _extend_table(
    initial_table: np.ndarray, parent_table: np.ndarray, subword_ids: dict[int, list[int]], unknown_id: int
) -> np.ndarray:
    """Extend an embedding table (V, D) or an output bias (V,), given the parent's ids for each new token."""
    table = np.concatenate([parent_table, initial_table[len(parent_table) :]])
    for token_id, parent_ids in subword_ids.items():
        if unknown_id in parent_ids:  # a new character: a random offset from the mean of the rarest tokens
            table[token_id] = initial_table[token_id] + parent_table[-_RARE_TOKEN_COUNT:].mean(axis=0)
        else:
            table[token_id] = parent_table[parent_ids].mean(axis=0)
    return table
