"""The Keras callbacks of a run, in the order in which they must be called. Backend-agnostic."""

import hashlib
import logging
import math
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Self

import keras
import numpy as np

from keras_nmt.console import create_progress_bar
from keras_nmt.errors import Parameter, UserError
from keras_nmt.training.checkpointing import CheckpointManager, DevScores
from keras_nmt.training.trainer import Trainer
from keras_nmt.training.validation import ValidationResult, Validator

logger = logging.getLogger(__name__)

Logs = dict[str, Any]

_METRIC_WINDOW_STEPS = 10
_LOG_INTERVAL_SECONDS = 60  # if stderr is not a terminal
_DEV_METRIC_LABELS = {"bleu_or_loss": "BLEU or loss", "bleu": "BLEU", "loss": "loss"}


class ValidationCallback(keras.callbacks.Callback):
    """Validates after each epoch, and adds `val_loss`, `val_accuracy`, `val_bleu` and `is_best` to its logs.

    Args:
        trainer: The trainer whose state records the scores.
        validator: Evaluates the model on the dev pairs.

    Raises:
        UserError: If a resumed run has different dev pairs.
    """

    def __init__(self, trainer: Trainer, validator: Validator) -> None:
        super().__init__()
        self.trainer = trainer
        self.validator = validator
        self.result: ValidationResult | None = None  # the latest
        self._restore_dev_pairs()

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        trainer, step = self.trainer, self.trainer.state.step
        if trainer.is_first_step and trainer.config.minutes and step < trainer.budget.estimate_total_steps(step):
            self.validator.warm_up()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        state, time_estimator = self.trainer.state, self.trainer.time_estimator
        start_time, available_count = time.monotonic(), len(self.validator.pairs)
        self.result = result = self.validator(math.inf if state.dev_pair_count else time_estimator.validation_timeout)
        if not math.isfinite(result.loss):
            raise self.trainer.create_divergence_error("dev loss", state.step)
        state.dev_pair_count = pair_count = len(self.validator.pairs)
        if pair_count < available_count:
            logger.info(
                f"To meet its time limit, this run validates on {pair_count:,} of the {available_count:,} dev pairs."
            )
        time_estimator.record_validation_time(self.validator.pairs, time.monotonic() - start_time)
        is_best = state.record_validation(result.mean_bleu, result.loss, self.trainer.config)
        logs.update(val_loss=result.loss, val_accuracy=result.accuracy, val_bleu=result.mean_bleu, is_best=is_best)
        scores = ", ".join(f"{direction} {bleu:.1f}" for direction, bleu in result.bleu.items())
        logger.info(f"Step {state.step:,}: dev loss {result.loss:.3f}, BLEU {scores}{' (best)' * is_best}")

    def _restore_dev_pairs(self) -> None:
        state, pairs = self.trainer.state, self.validator.pairs
        digest = hashlib.sha256("\n".join(f"{pair.zh}\t{pair.en}" for pair in pairs).encode()).hexdigest()
        if state.dev_sha256 not in (None, digest):
            raise UserError(
                t"The dev pairs differ from those of {self.validator.model.path}, so the scores would not be "
                t"comparable. Resume with the original pairs, or use {Parameter('init')}."
            )
        state.dev_sha256, self.validator.pairs = digest, pairs[: state.dev_pair_count]


class EarlyStoppingCallback(keras.callbacks.Callback):
    """Stops `trainer` after `training.patience` validations without improvement.

    Unlike in `keras.callbacks.EarlyStopping`, the counter is part of the saved state. A run that stopped early
    therefore resumes only with a higher `training.patience`.
    """

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer

    @property
    def should_stop(self) -> bool:
        state = self.trainer.state
        return state.stopped_early and state.validations_without_improvement >= self.trainer.config.patience

    def on_train_begin(self, logs: Logs) -> None:
        self.model.stop_training |= self.should_stop

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        state, patience = self.trainer.state, self.trainer.config.patience
        state.stopped_early = not self.trainer.has_reached_limit and state.validations_without_improvement >= patience
        self.model.stop_training |= state.stopped_early

    def on_train_end(self, logs: Logs) -> None:
        if self.should_stop:
            config = self.trainer.config
            metric = _DEV_METRIC_LABELS[config.dev_metric]
            logger.info(f"Stopping early: no better dev {metric} in {config.patience} validations (training.patience).")


class MetricWindow:
    """Averages the logs of consecutive train steps."""

    def __init__(self) -> None:
        self._step_logs: list[Logs] = []

    def add_step(self, step: int, logs: Logs) -> dict[str, float] | None:
        """Return the means and clear the window if it is full or `step` is 1. Otherwise return None."""
        self._step_logs.append(logs)
        if len(self._step_logs) < _METRIC_WINDOW_STEPS and step > 1:
            return None
        columns = {name: np.array([step_logs[name] for step_logs in self._step_logs]) for name in self._step_logs[0]}
        self._step_logs.clear()
        token_counts = columns["token_count"]
        return {
            "loss": columns["loss"] @ token_counts / token_counts.sum(),
            "accuracy": columns["accuracy"] @ token_counts / token_counts.sum(),
            "learning_rate": logs["learning_rate"],
            "gradient_norm": columns["gradient_norm"].mean(),
            "tokens_per_second": token_counts.sum() / columns["seconds"].sum(),
        }


class ProgressCallback(keras.callbacks.Callback):
    """Logs the progress of `trainer` periodically. Used as a context manager, it draws a progress bar on a terminal."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer
        self._window = MetricWindow()
        self._progress_bar = create_progress_bar("{task.fields[status]}")
        self._task_id = self._progress_bar.add_task("Training", total=1, status="")
        self._last_log_time = time.monotonic()

    def __enter__(self) -> Self:
        self._progress_bar.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._progress_bar.stop()

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        step, budget = self.trainer.state.step, self.trainer.budget
        if not (metrics := self._window.add_step(step, logs)):
            return
        progress_fraction = budget.estimate_progress_fraction(step)
        remaining_time = timedelta(seconds=round(budget.estimate_remaining_seconds(step)))
        status = f"loss {metrics['loss']:.2f}, {metrics['tokens_per_second']:,.0f} tokens/s, {remaining_time} left"
        self._progress_bar.update(self._task_id, completed=progress_fraction, status=status)
        if self._progress_bar.disable and time.monotonic() - self._last_log_time > _LOG_INTERVAL_SECONDS:
            self._last_log_time = time.monotonic()
            logger.info(f"Step {step:,} ({progress_fraction:.0%}): {status}")


class CheckpointCallback(keras.callbacks.Callback):
    """Saves periodically, after each epoch and at the end. It also saves after the first step, to detect a full disk.

    Args:
        trainer: The trainer whose state is saved.
        manager: Writes the files.
        flush_logs: Called before each periodic save, so that the logs cover every saved step.
    """

    def __init__(self, trainer: Trainer, manager: CheckpointManager, flush_logs: Callable[[], None]) -> None:
        super().__init__()
        self.trainer = trainer
        self.manager = manager
        self.flush_logs = flush_logs

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        if self.trainer.is_first_step or self.manager.is_save_due():
            self.flush_logs()
            self._save_checkpoint()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """Without dev pairs, the latest weights are the best."""
        scores = DevScores(logs["val_bleu"], logs["val_loss"]) if "val_bleu" in logs else None
        self._save_checkpoint(scores, logs.get("is_best", True))

    def on_train_end(self, logs: Logs) -> None:
        if self.trainer.state.step > self.trainer.saved_step:
            self._save_checkpoint()

    def _save_checkpoint(self, scores: DevScores | None = None, is_best: bool = False) -> None:
        trainer, state = self.trainer, self.trainer.state
        state.elapsed_seconds = trainer.budget.elapsed_seconds
        if not all(np.isfinite(weight.numpy()).all() for weight in trainer.network.weights):
            raise trainer.create_divergence_error("norm of the weights", state.step)
        self.manager.save(state, scores, is_best)
        trainer.saved_step, trainer.time_estimator.save_seconds = state.step, self.manager.save_duration
