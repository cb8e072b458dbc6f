"""Label-smoothed cross-entropy (section 5.4), fused with the output projection. Backend-agnostic."""

from typing import NamedTuple

from keras import ops

from keras_nmt.config import TrainingConfig
from keras_nmt.data.batching import Batch
from keras_nmt.layers.token_embedding import compute_tied_logits
from keras_nmt.layers.utils import Tensor
from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.text.vocabulary import DEFAULT_SPECIAL_IDS
from keras_nmt.training.scheduled_sampling import apply_scheduled_sampling


class LossStatistics(NamedTuple):
    """Scalar sums over the target tokens that are not padding."""

    loss: Tensor  # label-smoothed
    correct_count: Tensor
    token_count: Tensor


def compute_batch_loss(
    network: Seq2SeqModel, batch: Batch, config: TrainingConfig, training: bool, progress_fraction: Tensor = 0.0
) -> LossStatistics:
    """Compute the loss of one batch.

    Args:
        network: The model to run.
        batch: Source ids (B, S), and decoder input ids and labels (B, T).
        config: Supplies `label_smoothing`, `consistency` and `scheduled_sampling`.
        training: Whether to apply dropout, the consistency term and scheduled sampling.
        progress_fraction: The completed fraction of the run, which scales `config.scheduled_sampling`.

    Returns:
        The sums over the batch.
    """
    if training and config.scheduled_sampling:
        batch = apply_scheduled_sampling(network, batch, config.scheduled_sampling * progress_fraction)
    consistency = config.consistency if training else 0.0
    if consistency:
        batch = Batch(*(ops.concatenate([ids, ids]) for ids in batch))
    if network.has_copy_pointer:
        logits = network([batch.source, batch.target], training=training)
        statistics = compute_copy_loss(logits, batch.source, batch.labels, config.label_smoothing, consistency)
    else:
        hidden_states = network.compute_hidden_states(batch.source, batch.target, training=training)
        table, bias = network.target_embedding.table, network.target_embedding.bias
        statistics = compute_fused_loss(
            hidden_states, table, batch.labels, config.label_smoothing, consistency, bias, network.padding_id
        )
    return LossStatistics(*(total / 2 for total in statistics)) if consistency else statistics


def compute_fused_loss(
    hidden_states: Tensor,
    embeddings: Tensor,
    labels: Tensor,
    label_smoothing: float,
    consistency: float = 0.0,
    bias: Tensor = None,
    padding_id: int = 0,
) -> LossStatistics:
    """Compute the loss of decoder outputs through the tied output projection.

    The gradient of cross-entropy at the logits is p − q, the prediction minus the smoothed label. Supplying it
    explicitly saves automatic differentiation several passes over the largest tensor of the step.

    Args:
        hidden_states: Decoder outputs (B, T, D).
        embeddings: The tied embedding table (V, D).
        labels: Target ids (B, T).
        label_smoothing: The probability mass that is spread over the vocabulary.
        consistency: The weight of the divergence between the two halves of the batch, which must hold the same
            examples under different dropout masks. It affects the gradient but not the value.
        bias: The output bias (V,), if any.
        padding_id: The label to ignore.

    Returns:
        The sums over the batch.
    """
    hidden_states = ops.reshape(hidden_states, (-1, embeddings.shape[1]))  # N = B·T rows
    labels, embeddings = ops.reshape(labels, (-1,)), ops.cast(embeddings, hidden_states.dtype)
    logits = ops.stop_gradient(compute_tied_logits(hidden_states, embeddings, bias))  # (N, V), float32
    loss, is_correct, logit_gradient = _compute_cross_entropy(logits, labels, label_smoothing, consistency)
    logit_gradient = ops.cast(logit_gradient, hidden_states.dtype)
    # Σ (p − q) · logits has the gradient of the loss. This order of products avoids recomputing the logits.
    hidden_gradient = ops.cast(ops.matmul(logit_gradient, embeddings), "float32")
    hidden_gradient -= label_smoothing * ops.mean(ops.cast(embeddings, "float32"), axis=0)
    surrogate = ops.sum(ops.cast(hidden_states, "float32") * hidden_gradient, axis=-1)
    if bias is not None:
        bias_term = ops.matmul(ops.cast(logit_gradient, "float32"), ops.expand_dims(bias, 1))[:, 0]
        surrogate += bias_term - label_smoothing * ops.mean(bias)
    return _sum_statistics(loss, surrogate, is_correct, ops.not_equal(labels, padding_id))


def compute_copy_loss(
    logits: Tensor, source_ids: Tensor, labels: Tensor, label_smoothing: float, consistency: float = 0.0
) -> LossStatistics:
    """Compute the same loss from `logits` (B, T, V) that a copy pointer has modified, which prevents fusion."""
    # The unknown token can only be copied, so it is masked in rows whose `source_ids` (B, S) lack it.
    can_copy = ops.any(ops.equal(source_ids, DEFAULT_SPECIAL_IDS.unknown), axis=1, keepdims=True)
    loss_mask = ops.not_equal(labels, DEFAULT_SPECIAL_IDS.pad) & (
        ops.not_equal(labels, DEFAULT_SPECIAL_IDS.unknown) | can_copy
    )

    vocabulary_size = logits.shape[-1]
    logits, labels = ops.reshape(logits, (-1, vocabulary_size)), ops.reshape(labels, (-1,))
    loss, is_correct, logit_gradient = _compute_cross_entropy(
        ops.stop_gradient(logits), labels, label_smoothing, consistency
    )
    surrogate = ops.sum((logit_gradient - label_smoothing / vocabulary_size) * logits, axis=-1)
    return _sum_statistics(loss, surrogate, is_correct, ops.reshape(loss_mask, (-1,)))


def _compute_cross_entropy(logits: Tensor, labels: Tensor, smoothing: float, consistency: float) -> tuple[Tensor, ...]:
    """For logits (N, V): each row's loss, whether its label is the argmax, and p − q without the uniform part of q."""
    vocabulary_size = logits.shape[-1]
    probabilities = ops.softmax(logits)
    max_logits = ops.max(logits, axis=-1)
    log_partition = max_logits - ops.log(ops.max(probabilities, axis=-1))  # log Σ exp(logits)
    flat_indices = ops.arange(ops.shape(labels)[0]) * vocabulary_size + labels
    label_logits = ops.take(ops.reshape(logits, (-1,)), flat_indices, axis=0)
    cross_entropy = log_partition - label_logits
    loss = (1 - smoothing) * cross_entropy + smoothing * (log_partition - ops.mean(logits, axis=-1))
    if consistency:
        probabilities = probabilities + consistency * (probabilities - _swap_batch_halves(probabilities))
    logit_gradient = probabilities - ops.one_hot(labels, vocabulary_size, dtype="float32") * (1 - smoothing)
    return loss, label_logits >= max_logits, logit_gradient


def _sum_statistics(loss: Tensor, surrogate: Tensor, is_correct: Tensor, loss_mask: Tensor) -> LossStatistics:
    """The summed loss has the value of `loss` and the gradient of `surrogate`."""
    loss, loss_mask = loss + (surrogate - ops.stop_gradient(surrogate)), ops.cast(loss_mask, "float32")
    return LossStatistics(*(ops.sum(value * loss_mask) for value in (loss, ops.cast(is_correct, "float32"), 1.0)))


def _swap_batch_halves(rows: Tensor) -> Tensor:
    first_half, second_half = ops.split(rows, 2)
    return ops.concatenate([second_half, first_half])
