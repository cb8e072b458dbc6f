"""The interface between the trainer and a backend's weight update."""

from collections.abc import Sequence
from typing import Protocol

import keras
from keras import ops

from keras_nmt.data.batching import Batch
from keras_nmt.layers.utils import Tensor
from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.training.losses import LossStatistics

_MAX_DRAWS_PER_LAYER = 16  # in one call


class TrainStep(Protocol):
    """One update of the weights of `network`."""

    network: Seq2SeqModel

    def __call__(
        self, batches: Sequence[Batch], learning_rate: float, seed: Sequence[int], progress_fraction: float = 0.0
    ) -> tuple[LossStatistics, float]:
        """Apply the gradient of the mean loss per token.

        Args:
            batches: The batches of this step, for all devices.
            learning_rate: The learning rate of this step.
            seed: Integers that determine the dropout masks.
            progress_fraction: The completed fraction of the run, from 0 to 1.

        Returns:
            The sums over `batches` as Python floats, and the gradient norm before clipping.
        """


def create_seed_states(network: Seq2SeqModel, seed: Tensor) -> list[tuple[keras.Variable, Tensor]]:
    """Return a state for each seed generator of `network`, as the mapping of a `keras.StatelessScope`.

    Dropout masks then depend only on `seed`, so batches can run concurrently and a resumed run is deterministic.
    """
    states = [variable for variable in network.non_trainable_variables if "seed_generator" in variable.path]
    states.sort(key=lambda state: state is network.seed_generator.state)  # last, so that it shifts no layer's index
    return [
        (state, ops.stack([ops.cast(seed, state.dtype), ops.cast(index * _MAX_DRAWS_PER_LAYER, state.dtype)]))
        for index, state in enumerate(states)
    ]
