"""Scheduled sampling (Bengio et al., 2015): training on the model's predictions, to reduce exposure bias."""

import keras
from keras import ops

from keras_nmt.data.batching import Batch
from keras_nmt.layers.utils import Tensor
from keras_nmt.models.base import Seq2SeqModel


def apply_scheduled_sampling(network: Seq2SeqModel, batch: Batch, rate: Tensor) -> Batch:
    """Return `batch` with each decoder input (B, T) replaced by the model's prediction with probability `rate`.

    The predictions come from one teacher-forced pass (Mihaylova and Martins, 2019), so that both
    architectures compute all positions in parallel.
    """
    predictions = ops.cast(ops.argmax(ops.stop_gradient(network([batch.source, batch.target])), axis=-1), "int32")
    predicted_inputs = ops.concatenate([batch.target[:, :1], predictions[:, :-1]], axis=1)  # keeps the start token
    sampling_mask = keras.random.uniform(ops.shape(batch.target), dtype="float32", seed=network.seed_generator) < rate
    return batch._replace(target=ops.where(sampling_mask, predicted_inputs, batch.target))
