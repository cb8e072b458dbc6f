"""The step and time limits of a run, and the time that it reserves for the final evaluation."""

import math
import time
from collections.abc import Iterator

from keras_nmt.config import Config
from keras_nmt.data.batching import BucketBatcher
from keras_nmt.data.readers import Pair

_INITIAL_SECONDS_PER_STEP = 0.1
_VALIDATION_FRACTION, _TEST_FRACTION, _GRACE_FRACTION = 0.08, 0.2, 0.02  # of the time limit
_MIN_TIMEOUT_SECONDS = 5.0
_EXIT_SECONDS = 2.0  # for sacreBLEU and interpreter shutdown
_GREEDY_COST_RATIO = 2.5  # validating on a character, relative to training on a token
_BEAM_COST_RATIO = 2.5  # testing on a sentence, relative to validating on it
_FIRST_CHUNK_SIZE, _CHUNK_GROWTH_FACTOR = 16, 8


def compute_max_steps(batcher: BucketBatcher, config: Config) -> int | None:
    """Return the lower of the `steps` and `epochs` limits. BPE-dropout copies do not lengthen an epoch."""
    training_config, limits = config.training, [config.training.steps]
    if training_config.epochs:
        batch_count = training_config.epochs * len(batcher) / (1 + config.data.bpe_dropout_copies)
        limits.append(math.ceil(batch_count / training_config.accumulate))
    return min(filter(None, limits), default=None)


class TrainingBudget:
    """Estimates the last step of a run from its limits and its measured speed.

    Args:
        start_time: The `time.monotonic()` at which the run would have started without interruptions.
        minutes: The time limit, if any.
        max_steps: The step limit, if any.
        seconds_per_step: The estimate to use until a step has been timed.
    """

    def __init__(
        self, start_time: float, minutes: float | None, max_steps: float | None, seconds_per_step: float | None = None
    ) -> None:
        self.start_time = start_time
        self.max_seconds = minutes * 60 if minutes else math.inf
        self.max_steps = max_steps or math.inf
        self.reserved_seconds = 0.0  # for the last validation and the test
        self._initial_seconds_per_step = seconds_per_step or _INITIAL_SECONDS_PER_STEP
        self._timing_origin: tuple[int, float] | None = None  # step, elapsed seconds

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self.start_time

    def start_timing(self, step: int) -> None:
        """Measure the speed from `step` on. The first step of a process includes compilation."""
        self._timing_origin = step, self.elapsed_seconds

    def estimate_total_steps(self, step: int) -> float:
        """Return the step at which the run will end, at the speed measured up to `step`."""
        remaining_seconds = self.max_seconds - self.reserved_seconds - self.elapsed_seconds
        if remaining_seconds <= 0:
            return max(step, 1)  # a run without steps would write no weights
        return min(self.max_steps, step + max(1.0, remaining_seconds / self._estimate_seconds_per_step(step)))

    def estimate_progress_fraction(self, step: int) -> float:
        return min(1.0, step / self.estimate_total_steps(step))

    def estimate_remaining_seconds(self, step: int) -> float:
        return (self.estimate_total_steps(step) - step) * self._estimate_seconds_per_step(step) + self.reserved_seconds

    def _estimate_seconds_per_step(self, step: int) -> float:
        if self._timing_origin is None or step == self._timing_origin[0]:
            return self._initial_seconds_per_step
        origin_step, origin_seconds = self._timing_origin
        return max(1e-6, self.elapsed_seconds - origin_seconds) / (step - origin_step)


class EvaluationTimeEstimator:
    """Estimates the duration of the last validation, the last save and the test from the measured speed.

    Validation and test also have timeouts, and cover fewer pairs instead of exceeding them.

    Args:
        max_seconds: The time limit of the run.
        dev_pairs: The pairs to validate on.
        test_pairs: The pairs to test on.
        direction_count: The number of translation directions, 1 or 2.
    """

    def __init__(self, max_seconds: float, dev_pairs: list[Pair], test_pairs: list[Pair], direction_count: int) -> None:
        self.validation_timeout, self._test_timeout, self._grace_seconds = (
            max(_MIN_TIMEOUT_SECONDS, fraction * max_seconds)
            for fraction in (_VALIDATION_FRACTION, _TEST_FRACTION, _GRACE_FRACTION)
        )
        self.save_seconds = 0.0  # the duration of the latest save
        self._dev_characters, self._test_characters = _count_characters(dev_pairs), _count_characters(test_pairs)
        self._direction_count = direction_count
        self._validation_seconds = self._seconds_per_character = 0.0
        self._has_timed_validation = False

    def record_training_speed(self, seconds_per_token: float) -> None:
        """Extrapolate from the training speed until a validation has been timed."""
        if not self._has_timed_validation:
            self._seconds_per_character = _GREEDY_COST_RATIO * seconds_per_token * self._direction_count
            self._validation_seconds = min(self._seconds_per_character * self._dev_characters, self.validation_timeout)

    def record_validation_time(self, pairs: list[Pair], seconds: float) -> None:
        self._has_timed_validation, self._validation_seconds = True, seconds
        self._seconds_per_character = seconds / _count_characters(pairs)

    def estimate_reserved_seconds(self) -> float:
        test_seconds = min(_BEAM_COST_RATIO * self._seconds_per_character * self._test_characters, self._test_timeout)
        return self._validation_seconds + 2 * self.save_seconds + test_seconds + _EXIT_SECONDS  # a save and a load

    def compute_test_timeout(self, remaining_seconds: float) -> float:
        """Add a grace period, since a score on all test pairs justifies exceeding the limit by a few seconds."""
        return max(0.0, remaining_seconds - _EXIT_SECONDS) + self._grace_seconds


def iterate_chunks(pairs: list[Pair], timeout: float) -> Iterator[list[Pair]]:
    """Yield as many of `pairs` as the caller can process in `timeout` seconds, and always the first chunk."""
    deadline, offset = time.monotonic() + timeout, 0
    chunk_size = len(pairs) if math.isinf(timeout) else _FIRST_CHUNK_SIZE
    while chunk := pairs[offset : offset + chunk_size]:
        start_time = time.monotonic()
        yield chunk
        end_time, offset = time.monotonic(), offset + len(chunk)
        remaining_capacity = len(chunk) * (deadline - end_time) / max(end_time - start_time, 1e-6)
        if remaining_capacity < min(_FIRST_CHUNK_SIZE, len(pairs) - offset):
            return
        chunk_size = math.ceil(min(remaining_capacity / 2, _CHUNK_GROWTH_FACTOR * len(chunk)))  # half: speed varies


def _count_characters(pairs: list[Pair]) -> int:
    return sum(len(pair.zh) + 1 for pair in pairs)
