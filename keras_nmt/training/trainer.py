"""The training loop. It is backend-agnostic, and imports TensorFlow only if that is the Keras backend."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from threading import Event

import keras

from keras_nmt.config import Config
from keras_nmt.data.batching import Batch, BucketBatcher
from keras_nmt.data.corpus import Corpus
from keras_nmt.errors import Parameter, UserError
from keras_nmt.training.checkpointing import describe_saved_step
from keras_nmt.training.schedules import build_schedule
from keras_nmt.training.time_budget import EvaluationTimeEstimator, TrainingBudget, compute_max_steps
from keras_nmt.training.train_step import TrainStep
from keras_nmt.training.training_state import TrainingState

_MIN_VALIDATION_INTERVAL_SECONDS = 40  # in a run with a time limit
_UNTIMED_STEP_COUNT = 3  # the first steps of a process include graph optimization


class Trainer:
    """Runs a `TrainStep` until a step or time limit, and reports to Keras callbacks.

    For the callbacks, a batch is one train step and an epoch is the interval between two validations.

    Args:
        train_step: Updates the weights.
        batcher: Supplies the batches.
        config: Supplies the seed, the limits and the learning rate schedule.
        start_time: The `time.monotonic()` from which this process counts against `training.minutes`.
        state: The state of a resumed run. It is updated in place.
        augmenter: Maps the batches and the index of a step to the batches to train on.
        corpus: If given, time is reserved for evaluating on its dev and test pairs.
    """

    def __init__(
        self,
        train_step: TrainStep,
        batcher: BucketBatcher,
        config: Config,
        start_time: float,
        state: TrainingState | None = None,
        augmenter: Callable[[Sequence[Batch], int], list[Batch]] | None = None,
        corpus: Corpus | None = None,
    ) -> None:
        self.train_step = train_step
        self.network = train_step.network
        self.batcher = batcher
        self.config = config.training
        self.seed = config.seed
        self.start_time = start_time
        self.state = state or TrainingState()
        self.augmenter = augmenter
        self.initial_step = self.saved_step = self.state.step  # `CheckpointCallback` updates `saved_step`
        self.seconds_to_first_step: float | None = None
        self.budget = self._create_budget(compute_max_steps(batcher, config))
        self.total_steps = self.budget.estimate_total_steps(self.state.step)
        dev_pairs, test_pairs = (corpus.dev, corpus.test) if corpus else ([], [])
        max_seconds = self.budget.max_seconds
        self.time_estimator = EvaluationTimeEstimator(max_seconds, dev_pairs, test_pairs, len(config.targets))
        self._validation_count = int(min(self.config.validations, max_seconds / _MIN_VALIDATION_INTERVAL_SECONDS))

    @property
    def has_reached_limit(self) -> bool:
        return self.state.step >= self.total_steps

    @property
    def is_first_step(self) -> bool:
        """Whether this process has completed exactly one step."""
        return self.state.step == self.initial_step + 1

    def fit(self, callbacks: Sequence[keras.callbacks.Callback] = (), stop_event: Event | None = None) -> None:
        """Train until a limit is reached or a callback sets `model.stop_training`.

        Args:
            callbacks: Called in order. The logs of a step hold `loss`, `accuracy`, `token_count`, `seconds`,
                `learning_rate` and `gradient_norm`. Those of an epoch hold `step`, the mean `loss` and `accuracy`,
                and whatever earlier callbacks added.
            stop_event: Once it is set, the current step finishes and `on_train_end` is called without a validation.

        Raises:
            KeyboardInterrupt: If `stop_event` was set.
            UserError: If the loss or the gradient is not finite.
        """
        stop_event, state = stop_event or Event(), self.state
        callback_list = keras.callbacks.CallbackList(
            list(callbacks), model=self.network, verbose=1, epochs=max(1, self._validation_count), steps=None
        )
        batches = self.batcher.iterate_batches(self.seed, skip=state.step * self.config.accumulate)
        self.network.stop_training = False
        callback_list.on_train_begin()
        validation_index = self._get_validation_index(state.last_validated_step)
        for epoch in count(validation_index):
            is_finished = self.has_reached_limit and state.step <= state.last_validated_step
            if is_finished or self.network.stop_training or stop_event.is_set():
                break
            callback_list.on_epoch_begin(epoch)
            logs = self._train_until_validation(validation_index, batches, callback_list, stop_event)
            if not stop_event.is_set():
                validation_index = self._get_validation_index(state.step)
                self._end_epoch(epoch, logs, callback_list)
        callback_list.on_train_end()
        if stop_event.is_set():
            raise KeyboardInterrupt

    def create_divergence_error(self, quantity: str, step: int) -> UserError:
        """Return the error for a `quantity`, such as `"loss"`, that is NaN or infinite at `step`."""
        return UserError(
            t"The {quantity} is not finite at step {step:,}. {describe_saved_step(self.saved_step)} "
            t"Train again with a lower training.learning_rate, or add "
            t"{Parameter('resume', True)} {Parameter('precision', 'float32')}."
        )

    def _create_budget(self, max_steps: int | None) -> TrainingBudget:
        state, minutes = self.state, self.config.minutes
        if minutes and minutes == state.exhausted_minutes_limit:  # the time reserved for the test is not for training
            max_steps = state.step
        seconds_per_step = state.elapsed_seconds / state.step if state.step else None
        return TrainingBudget(self.start_time - state.elapsed_seconds, minutes, max_steps, seconds_per_step)

    def _train_until_validation(
        self, validation_index: int, batches: Iterator[Batch], callbacks: keras.callbacks.Callback, stop_event: Event
    ) -> dict[str, float]:
        """Return the logs of the epoch. They lack the means if a resumed run starts with a validation."""
        sums, token_count = {"loss": 0.0, "accuracy": 0.0}, 0.0
        while not stop_event.is_set() and not self._is_validation_due(validation_index):
            callbacks.on_train_batch_begin(self.state.step)
            logs = self._run_step(list(islice(batches, self.config.accumulate)))
            callbacks.on_train_batch_end(self.state.step - 1, logs)
            if self.is_first_step:  # after the callbacks, whose one-time costs would distort the speed
                self.budget.start_timing(self.state.step)
            self._update_total_steps()
            sums = {name: total + logs[name] * logs["token_count"] for name, total in sums.items()}
            token_count += logs["token_count"]
        return {"step": self.state.step} | {name: total / token_count for name, total in sums.items() if token_count}

    def _run_step(self, batches: list[Batch]) -> dict[str, float]:
        state, start_time = self.state, time.monotonic()
        if self.augmenter:
            batches = self.augmenter(batches, state.step)
        learning_rate = float(build_schedule(self.config, self.total_steps, state.plateau_count)(state.step))
        statistics, norm = self.train_step(
            batches, learning_rate, (self.seed, state.step), state.step / self.total_steps
        )
        # Gradient overflow is expected in float16: the optimizer skips the update and lowers the loss scale.
        if not math.isfinite(statistics.loss) or not (math.isfinite(norm) or self.network.compute_dtype == "float16"):
            raise self.create_divergence_error("loss", state.step + 1)
        state.step += 1
        seconds = time.monotonic() - start_time
        self._record_speed(statistics.token_count, seconds)
        return {
            "loss": statistics.loss / max(1, statistics.token_count),
            "accuracy": statistics.correct_count / max(1, statistics.token_count),
            "token_count": statistics.token_count,
            "seconds": seconds,
            "learning_rate": learning_rate,
            "gradient_norm": norm,
        }

    def _record_speed(self, token_count: float, seconds: float) -> None:
        state = self.state
        if self.is_first_step:
            self.seconds_to_first_step = time.monotonic() - self.start_time
        elif state.step > self.initial_step + _UNTIMED_STEP_COUNT:
            state.timed_token_count += token_count
            state.timed_seconds += seconds
            self.time_estimator.record_training_speed(state.timed_seconds / state.timed_token_count)

    def _end_epoch(self, epoch: int, logs: dict[str, float], callbacks: keras.callbacks.Callback) -> None:
        self.state.last_validated_step = self.state.step
        if self.has_reached_limit and self.state.step < self.budget.max_steps:
            self.state.exhausted_minutes_limit = self.config.minutes
        callbacks.on_epoch_end(epoch, logs)
        self._update_total_steps()

    def _update_total_steps(self) -> None:
        if not self.has_reached_limit:  # a reached limit is final, even if the speed estimate changes
            self.budget.reserved_seconds = self.time_estimator.estimate_reserved_seconds()
            self.total_steps = self.budget.estimate_total_steps(self.state.step)

    def _is_validation_due(self, validation_index: int) -> bool:
        is_scheduled = self._get_validation_index(self.state.step) > validation_index
        is_last = self.has_reached_limit or self.network.stop_training
        return self.state.step > self.state.last_validated_step and (is_scheduled or is_last)

    def _get_validation_index(self, step: int) -> int:
        """The number of validations that are scheduled up to `step`."""
        return int(step * self._validation_count / self.total_steps)
