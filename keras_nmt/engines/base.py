"""The base class of engines, with the batching that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from keras_nmt.decoding.options import DEFAULT_BATCH_SIZE, Hypothesis, SearchOptions
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.models.model_spec import ModelSpec
from keras_nmt.runtime import get_cpu_count
from keras_nmt.text.languages import Language

TokenIds = Sequence[int]  # without the end token

_ATTENTION_BATCH_SIZE = 16  # attention weights grow with the square of the length
_PADDING_TOLERANCE = 16  # this many padding tokens cost less than a separate batch


class Engine[Model: ModelSpec = ModelDirectory](ABC):
    """Runs a model on batches of sentences of similar length, in parallel. A direction is loaded on first use.

    Args:
        models: One model, or the members of an ensemble.
        precision: The name of the dtype to compute in.
    """

    def __init__(self, models: Sequence[Model], precision: str) -> None:
        self.models = models
        self.model = models[0]
        self.precision = precision
        self._executor = ThreadPoolExecutor(get_cpu_count())

    def search(
        self, sources: Sequence[TokenIds], target_language: Language, options: SearchOptions
    ) -> list[list[Hypothesis]]:
        """Return each source's hypotheses: best first, or in sampling order.

        Raises:
            UserError: If the engine does not support `options`.
        """
        self.validate_options(options)
        return self._map_batches(self.search_batch, options.batch_size, [sources], target_language, options)

    def score(
        self, sources: Sequence[TokenIds], targets: Sequence[TokenIds], target_language: Language
    ) -> list[np.ndarray]:
        """Return, for each pair, the log-probabilities of the target's tokens and of the end token."""
        return self._map_batches(self.score_batch, DEFAULT_BATCH_SIZE, [sources, targets], target_language)

    def compute_attention(
        self, sources: Sequence[TokenIds], targets: Sequence[TokenIds], target_language: Language
    ) -> list[np.ndarray]:
        """Return, for each pair, the cross-attention weights `(layers, heads, target + 1, source + 1 + padding)`."""
        return self._map_batches(
            self.compute_attention_batch, _ATTENTION_BATCH_SIZE, [sources, targets], target_language
        )

    def validate_options(self, options: SearchOptions) -> None:  # noqa: B027
        """Raise `UserError` if the engine does not support `options`."""

    @abstractmethod
    def load_direction(self, target_language: Language) -> object:
        """Load the direction into `target_language`, unless it is already loaded."""

    @abstractmethod
    def search_batch(
        self, sources: list[TokenIds], target_language: Language, options: SearchOptions
    ) -> list[list[Hypothesis]]: ...

    @abstractmethod
    def score_batch(
        self, sources: list[TokenIds], targets: list[TokenIds], target_language: Language
    ) -> list[np.ndarray]: ...

    @abstractmethod
    def compute_attention_batch(
        self, sources: list[TokenIds], targets: list[TokenIds], target_language: Language
    ) -> list[np.ndarray]: ...

    def _map_batches[Result](
        self, function: Callable[..., list[Result]], batch_size: int, columns: list[Sequence[TokenIds]], *args: object
    ) -> list[Result]:
        """Call `function(*batch_columns, *args)` for each batch. The first column's lengths determine the batches."""
        batches = batch_by_length(list(map(len, columns[0])), batch_size)

        def run_batch(indices: list[int]) -> list[Result]:
            return function(*([column[index] for index in indices] for column in columns), *args)

        # Up to `batch_size` sentences run in the calling thread, since the server has one thread for each core.
        map_function = self._executor.map if len(columns[0]) > batch_size else map
        results = chain.from_iterable(map_function(run_batch, batches))
        results_by_index = dict(zip(chain.from_iterable(batches), results, strict=True))
        return [results_by_index[index] for index in range(len(results_by_index))]


def batch_by_length(lengths: Sequence[int], batch_size: int) -> list[list[int]]:
    """Group the indices of `lengths` into batches of at most `batch_size`, longest first.

    A sentence that is far shorter than the first of a batch starts a new batch, which limits padding.
    """
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        max_padded_length = 2 * lengths[index] + _PADDING_TOLERANCE
        if not batches or len(batches[-1]) == batch_size or lengths[batches[-1][0]] > max_padded_length:
            batches.append([])
        batches[-1].append(index)
    return batches
