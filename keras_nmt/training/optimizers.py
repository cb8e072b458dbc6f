"""The Muon optimizer, optimizer construction and gradient clipping. Backend-agnostic."""

from typing import Any

import keras
from keras import ops

from keras_nmt.compat.training_internals import get_momentum, get_variable_index
from keras_nmt.config import TrainingConfig
from keras_nmt.layers.utils import Tensor
from keras_nmt.models.base import Seq2SeqModel

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 4
_ADAM_UPDATE_RMS = 0.2  # Muon's update is scaled to this, so that one learning rate suits both algorithms


class Muon(keras.optimizers.AdamW):
    """Muon (Jordan et al., 2024) for the kernels, and AdamW for all other variables.

    Args:
        matmul_dtype: The dtype of the Newton–Schulz products. Unlike in `keras.optimizers.Muon`, it may be 16-bit.
        **kwargs: Arguments of `keras.optimizers.AdamW`.
    """

    def __init__(self, matmul_dtype: str = "float32", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.matmul_dtype = matmul_dtype

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self.kernel_indices = {index for index, variable in enumerate(variables) if variable.name.endswith("kernel")}

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = get_variable_index(self, variable)
        if index not in self.kernel_indices:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum_slot = get_momentum(self, index)
        momentum = momentum_slot * _MOMENTUM + gradient
        self.assign(momentum_slot, momentum)
        direction = orthogonalize_matrix(momentum * _MOMENTUM + gradient, self.matmul_dtype)  # Nesterov momentum
        step_size = learning_rate * (_ADAM_UPDATE_RMS * max(variable.shape) ** 0.5)
        self.assign_sub(variable, ops.cast(direction, "float32") * step_size)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "matmul_dtype": self.matmul_dtype}


def orthogonalize_matrix(matrix: Tensor, dtype: str) -> Tensor:
    """Move all singular values towards 1 by Newton–Schulz iteration: X ← (a + b G + c G²) X with G = X Xᵀ."""
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    row_count, column_count = matrix.shape
    is_wide = row_count <= column_count  # G is computed on the shorter dimension
    x = ops.cast(matrix * ops.rsqrt(ops.sum(matrix * matrix) + 1e-20), dtype)
    scaled_identity = ops.cast(a * ops.eye(min(row_count, column_count)), dtype)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = ops.matmul(x, ops.transpose(x)) if is_wide else ops.matmul(ops.transpose(x), x)
        factor = scaled_identity + b * gram + c * ops.matmul(gram, gram)
        x = ops.matmul(factor, x) if is_wide else ops.matmul(x, factor)
    return x


def build_optimizer(network: Seq2SeqModel, config: TrainingConfig) -> keras.Optimizer:
    """Build the optimizer that `config` names, with loss scaling if `network` computes in float16.

    The train step sets the learning rate. It also clips the gradients, since it reports their norm.
    """
    arguments = {"learning_rate": 0.0, "beta_2": 0.98, "epsilon": 1e-9, "weight_decay": config.weight_decay}
    if config.optimiser == "muon":
        optimizer = Muon("bfloat16" if network.compute_dtype == "bfloat16" else "float32", **arguments)
    else:
        optimizer = keras.optimizers.AdamW(**arguments)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    if network.compute_dtype == "float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(network.trainable_variables)
    return optimizer


def clip_by_global_norm(
    gradients: list[Tensor], max_norm: float, loss_scale: Tensor = 1.0
) -> tuple[list[Tensor], Tensor]:
    """Return the clipped gradients, still multiplied by `loss_scale`, and their unscaled norm before clipping."""
    norm = ops.sqrt(ops.sum(ops.stack([ops.sum(ops.square(gradient)) for gradient in gradients]))) / loss_scale
    clip_factor = max_norm / ops.maximum(norm, max_norm)
    return [gradient * clip_factor for gradient in gradients], norm
