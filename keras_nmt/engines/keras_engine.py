"""The default engine, which runs the Keras network and the search as one TensorFlow graph."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from keras_nmt.cache import get_or_create_entry
from keras_nmt.data.ragged_array import pad_sequences
from keras_nmt.decoding.options import Hypothesis, SearchOptions, compute_max_output_length
from keras_nmt.engines.base import Engine, TokenIds
from keras_nmt.errors import Parameter, UserError
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.models.model_spec import ModelSpec
from keras_nmt.runtime import import_tensorflow
from keras_nmt.text.languages import Language

if TYPE_CHECKING:
    from keras_nmt.engines.graph_session import GraphSession

_PRECISIONS = ("float32", "bfloat16", "float16")
_CACHE_KEY_PACKAGES = ["compat", "config", "text", "layers", "models", "decoding", "engines"]
_MIN_VALID_SCORE = -1e6  # lower scores mark the unused entries of an n-best list


class KerasEngine[Model: ModelSpec = ModelDirectory](Engine[Model]):
    """Traces one graph for each architecture, direction and decoding function, and caches it on disk.

    Args:
        *models: One model, or the members of an ensemble. The weights of model directories are loaded on first use;
            a plain `ModelSpec` has none, so they must be set explicitly.
        precision: `"float32"` (the default), `"bfloat16"` or `"float16"`.

    Raises:
        UserError: If `precision` is not supported.
    """

    def __init__(self, *models: Model, precision: str | None = None) -> None:
        super().__init__(models, precision or "float32")
        self._special_ids = self.model.dictionaries.special
        self._weights: Sequence[ArrayLike] = ()
        self._sessions: dict[tuple[Any, ...], GraphSession] = {}
        self._load_lock = Lock()
        if self.precision not in _PRECISIONS:
            raise UserError(
                t"The keras engine computes in {', '.join(_PRECISIONS)}; "
                t"{precision} needs {Parameter('engine', 'ct2')}."
            )

    def set_weights(self, weights: list[np.ndarray]) -> None:
        """Decode with `weights`, in the order of `keras.Model.get_weights`, instead of any stored weights."""
        self._weights = weights
        for session in self._sessions.values():
            session.set_weights(weights)

    def load_direction(self, target_language: Language, filter_names: Sequence[str] = ()) -> GraphSession:
        return self._get_session("search", target_language, filter_names)

    def search(
        self, sources: Sequence[TokenIds], target_language: Language, options: SearchOptions
    ) -> list[list[Hypothesis]]:
        if not options.is_sampling:
            return super().search(sources, target_language, options)
        # Each sample is a greedy search with its own seed.
        hypotheses: list[list[Hypothesis]] = [[] for _ in sources]
        for seed in np.random.SeedSequence(options.seed).generate_state(options.n_best).tolist():
            samples = super().search(sources, target_language, replace(options, beam=1, n_best=1, seed=seed))
            for source_hypotheses, sample in zip(hypotheses, samples, strict=True):
                source_hypotheses.extend(sample)
        return hypotheses

    def search_batch(
        self, sources: list[TokenIds], target_language: Language, options: SearchOptions
    ) -> list[list[Hypothesis]]:
        random_values = _generate_random_values(sources, options) if options.is_sampling else None
        session = self.load_direction(target_language, options.filter_names)
        source_ids = pad_sequences(sources, self._special_ids)
        batch_ids, batch_scores = session(source_ids=source_ids, random_values=random_values, **vars(options))
        return [
            [
                Hypothesis(token_ids[: token_ids.index(self._special_ids.pad)], score)
                for token_ids, score in zip(n_best_ids, n_best_scores, strict=True)
                if score > _MIN_VALID_SCORE
            ]
            for n_best_ids, n_best_scores in zip(batch_ids.tolist(), batch_scores.tolist(), strict=True)
        ]

    def score_batch(
        self, sources: list[TokenIds], targets: list[TokenIds], target_language: Language
    ) -> list[np.ndarray]:
        log_probs = self._run_forced_decoding(sources, targets, target_language, return_attention=False)
        return [row[: len(target) + 1] for row, target in zip(log_probs, targets, strict=True)]

    def compute_attention_batch(
        self, sources: list[TokenIds], targets: list[TokenIds], target_language: Language
    ) -> list[np.ndarray]:
        attention_weights = self._run_forced_decoding(sources, targets, target_language, return_attention=True)
        return [row[:, :, : len(target) + 1] for row, target in zip(attention_weights, targets, strict=True)]

    def _run_forced_decoding(
        self, sources: list[TokenIds], targets: list[TokenIds], target_language: Language, return_attention: bool
    ) -> np.ndarray:
        session = self._get_session("forced_decoding", target_language, return_attention)
        return session(
            source_ids=pad_sequences(sources, self._special_ids), target_ids=pad_sequences(targets, self._special_ids)
        )[0]

    def _get_session(self, function_name: str, *args: Any) -> GraphSession:
        """Return the session of `"search"` or `"forced_decoding"`; `args` are passed to that function's factory."""
        key = (function_name, *args)
        if key not in self._sessions:
            with self._load_lock:
                self._sessions[key] = self._sessions.get(key) or self._create_session(function_name, *args)
        return self._sessions[key]

    def _create_session(self, function_name: str, *args: Any) -> GraphSession:
        tf = import_tensorflow()
        from keras_nmt.compat.tensorflow_internals import optimize_attention_ops
        from keras_nmt.engines.graph_functions import create_forced_decoding_function, create_search_function
        from keras_nmt.engines.graph_session import GraphSession, pad_feed_forward_dim, trace_graph

        def write_graph(directory: Path) -> None:
            networks = [pad_feed_forward_dim(model).build_network(self.precision) for model in self.models]
            create_function = create_search_function if function_name == "search" else create_forced_decoding_function
            graph_def = trace_graph(create_function(self.model, *args), networks)
            optimize_attention_ops(graph_def)
            (directory / "graph.pb").write_bytes(graph_def.SerializeToString())

        architectures = [model.get_architecture_key() for model in self.models]
        cache_key = [architectures, function_name, args, self.precision, tf.__version__, tf.keras.__version__]
        graph_path = get_or_create_entry("graphs", cache_key, _CACHE_KEY_PACKAGES, write_graph) / "graph.pb"
        session = GraphSession(tf.compat.v1.GraphDef.FromString(graph_path.read_bytes()))
        self._weights = self._weights or [weight for model in self.models for weight in _load_weights(model)]
        session.set_weights(self._weights)
        return session


def _load_weights(model: ModelSpec) -> list[ArrayLike]:
    if not isinstance(model, ModelDirectory):
        raise ValueError("A `ModelSpec` has no stored weights. Set the engine's weights before decoding.")
    # The variables rather than copies: an unreferenced network stays in memory until the next full garbage collection.
    return model.load_network().weights


def _generate_random_values(sources: list[TokenIds], options: SearchOptions) -> np.ndarray:
    """Return a uniform value for each sentence and step, which depends only on the seed and the sentence."""
    max_length = compute_max_output_length(max(map(len, sources)) + 1, options.min_length)
    generators = (np.random.default_rng([options.seed or 0, *source]) for source in sources)
    return np.stack([generator.random(max_length, np.float32) for generator in generators])
