"""Learning rate schedules with a linear warm-up."""

import math
from typing import Any

import keras
from keras import ops

from keras_nmt.config import TrainingConfig
from keras_nmt.layers.utils import Tensor, register_serializable

_MAX_WARMUP_FRACTION = 0.3  # of `total_steps`


class SerializableSchedule(keras.optimizers.schedules.LearningRateSchedule):
    def get_config(self) -> dict[str, Any]:
        return dict(vars(self))


@register_serializable
class WarmupInverseSquareRoot(SerializableSchedule):
    """Equation 3: a linear warm-up to `peak_learning_rate` over `warmup_steps`, then decay as 1/√step."""

    def __init__(self, peak_learning_rate: float, warmup_steps: int) -> None:
        self.peak_learning_rate = peak_learning_rate
        self.warmup_steps = warmup_steps

    def __call__(self, step: Tensor) -> Tensor:
        warmup_ratio = (ops.cast(step, "float32") + 1) / self.warmup_steps
        return self.peak_learning_rate * ops.minimum(warmup_ratio, ops.rsqrt(warmup_ratio))


@register_serializable
class WarmupLinearDecay(SerializableSchedule):
    """A linear warm-up, a constant phase, and a linear decay to 0 over the last `decay_fraction` of `total_steps`."""

    def __init__(
        self, peak_learning_rate: float, warmup_steps: int, total_steps: float, decay_fraction: float = 0.7
    ) -> None:
        self.peak_learning_rate = peak_learning_rate
        self.warmup_steps = warmup_steps
        self.total_steps = total_steps
        self.decay_fraction = decay_fraction

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32")
        warmup_factor = (step + 1) / max(1.0, min(self.warmup_steps, self.total_steps * (1 - self.decay_fraction)))
        decay_factor = (1 - step / self.total_steps) / self.decay_fraction
        return self.peak_learning_rate * ops.clip(ops.minimum(warmup_factor, decay_factor), 0.0, 1.0)


@register_serializable
class WarmupCosineRestarts(SerializableSchedule):
    """A linear warm-up, then cosine decay to 0 with `restarts` warm restarts (Loshchilov and Hutter, 2017).

    Each cycle is twice as long as the previous one, and the last ends at `total_steps`.
    """

    def __init__(self, peak_learning_rate: float, warmup_steps: int, total_steps: float, restarts: int = 2) -> None:
        self.peak_learning_rate = peak_learning_rate
        self.warmup_steps = warmup_steps
        self.total_steps = total_steps
        self.restarts = restarts

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32")
        warmup_steps = min(self.warmup_steps, self.total_steps * _MAX_WARMUP_FRACTION)
        warmup_factor = ops.minimum((step + 1) / max(1.0, warmup_steps), 1.0)
        # In lengths of the first cycle, and counted from 1, cycle k runs from 2^k to 2^(k+1).
        first_cycle_steps = (self.total_steps - warmup_steps) / (2 ** (self.restarts + 1) - 1)
        position = 1 + ops.maximum(step - warmup_steps, 0.0) / first_cycle_steps
        cycle_starts = ops.convert_to_tensor([2.0**cycle for cycle in range(self.restarts + 1)])
        cycle_start = ops.max(ops.where(cycle_starts <= position, cycle_starts, 1.0))
        return (
            self.peak_learning_rate
            * warmup_factor
            * (1 + ops.cos(math.pi * ops.minimum(position / cycle_start - 1, 1.0)))
            / 2
        )


@register_serializable
class WarmupConstant(SerializableSchedule):
    """A linear warm-up to a constant `peak_learning_rate`, which `build_schedule` halves for each plateau."""

    def __init__(self, peak_learning_rate: float, warmup_steps: int) -> None:
        self.peak_learning_rate = peak_learning_rate
        self.warmup_steps = warmup_steps

    def __call__(self, step: Tensor) -> Tensor:
        return self.peak_learning_rate * ops.minimum((ops.cast(step, "float32") + 1) / self.warmup_steps, 1.0)


def build_schedule(config: TrainingConfig, total_steps: float, plateau_count: int = 0) -> SerializableSchedule:
    """Build the schedule that `config` names. Under a time limit, `total_steps` is re-estimated at each step."""
    peak_learning_rate, warmup_steps = config.learning_rate, config.warmup_steps
    match config.schedule:
        case "linear":
            return WarmupLinearDecay(peak_learning_rate, warmup_steps, total_steps)
        case "inverse_sqrt":
            return WarmupInverseSquareRoot(peak_learning_rate, warmup_steps)
        case "cosine":
            return WarmupCosineRestarts(peak_learning_rate, warmup_steps, total_steps, config.restarts)
        case "plateau":
            return WarmupConstant(peak_learning_rate * 0.5**plateau_count, warmup_steps)
