"""Search and forced decoding as functions that TensorFlow can trace: token ids and options in, tensors out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from keras_nmt.decoding import filters
from keras_nmt.decoding.beam_search import beam_search
from keras_nmt.decoding.forced_decoding import run_forced_decoding
from keras_nmt.decoding.options import compute_max_output_length
from keras_nmt.models.model_spec import ModelSpec
from keras_nmt.models.protocol import DecodingModel
from keras_nmt.text.languages import Language

_INPUT_SHAPES_AND_DTYPES = {
    **dict.fromkeys(("source_ids", "target_ids"), ((None, None), tf.int32)),
    **dict.fromkeys(("beam", "n_best", "min_length", "no_repeat_ngram", "top_k"), ((), tf.int32)),
    **dict.fromkeys(("length_penalty", "repetition_penalty", "temperature", "top_p"), ((), tf.float32)),
    "random_values": ((None, None), tf.float32),
}
_FILTER_FUNCTIONS = {
    "repetition_penalty": filters.apply_repetition_penalty,
    "no_repeat_ngram": filters.block_repeated_ngrams,
    "min_length": filters.enforce_min_length,
    "top_k": filters.apply_top_k,
}


class GraphFunction(NamedTuple):
    """A traceable function and its signature. Options are inputs, so a new value needs no second trace."""

    run: Callable[..., Sequence[tf.Tensor]]  # takes a `DecodingModel`, then the inputs as keyword arguments
    inputs: dict[str, tf.TensorSpec]


def create_search_function(
    spec: ModelSpec, target_language: Language, filter_names: Sequence[str] = ()
) -> GraphFunction:
    """Create the search function, which returns padded token ids `(B, n_best, L)` and scores `(B, n_best)`.

    Args:
        spec: Supplies the special and output token ids.
        target_language: The language to translate into.
        filter_names: `SearchOptions.filter_names`. Other filters are not part of the graph.
    """
    special_ids = spec.dictionaries.special

    def run_search(model: DecodingModel, source_ids: tf.Tensor, **options: tf.Tensor) -> Sequence[tf.Tensor]:
        source_lengths = tf.math.count_nonzero(source_ids != special_ids.pad, axis=1, dtype=tf.int32)
        output_token_ids = tf.constant(spec.get_output_token_ids(target_language))
        token_indices, scores = beam_search(
            model,
            source_ids,
            start_token_id=special_ids.start[target_language],
            output_token_ids=output_token_ids,
            max_lengths=compute_max_output_length(source_lengths, options.get("min_length", 1)),
            beam_size=options["beam"],
            n_best=options["n_best"],
            length_penalty=options["length_penalty"],
            filters=_create_filters(filter_names, options),
        )
        return tf.where(token_indices == 0, special_ids.pad, tf.gather(output_token_ids, token_indices)), scores

    return GraphFunction(run_search, _make_input_specs("source_ids", "beam", "n_best", "length_penalty", *filter_names))


def create_forced_decoding_function(
    spec: ModelSpec, target_language: Language, return_attention: bool
) -> GraphFunction:
    """Create a function of `source_ids` and `target_ids` whose only output is that of `run_forced_decoding`."""
    special_ids = spec.dictionaries.special

    def decode_targets(model: DecodingModel, source_ids: tf.Tensor, target_ids: tf.Tensor) -> Sequence[tf.Tensor]:
        start_id, output_ids = (
            special_ids.start[target_language],
            tf.constant(spec.get_output_token_ids(target_language)),
        )
        lengths = tf.math.count_nonzero(target_ids != special_ids.pad, axis=1, dtype=tf.int32)
        return [run_forced_decoding(model, source_ids, target_ids, lengths, start_id, output_ids, return_attention)]

    return GraphFunction(decode_targets, _make_input_specs("source_ids", "target_ids"))


def _create_filters(names: Sequence[str], options: dict[str, tf.Tensor]) -> list[filters.ProbabilityFilter]:
    probability_filters: list[filters.ProbabilityFilter] = [
        partial(_FILTER_FUNCTIONS[name], options[name]) for name in names if name in _FILTER_FUNCTIONS
    ]
    if "random_values" in names:
        sampling_options = options["random_values"], options.get("temperature"), options.get("top_p")
        probability_filters.append(filters.create_sampling_filter(*sampling_options))
    return probability_filters


def _make_input_specs(*names: str) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec(*_INPUT_SHAPES_AND_DTYPES[name], name) for name in names}
