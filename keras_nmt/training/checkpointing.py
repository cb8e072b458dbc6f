"""Writing and pruning the checkpoints of a run, in an order that survives a kill at any point."""

import re
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from keras_nmt.config.schema import DevMetric
from keras_nmt.errors import Parameter, UserError
from keras_nmt.files import write_atomically
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.training.training_state import TrainingState, TrainingStateStore, TrainingVariables

if TYPE_CHECKING:
    from keras_nmt.models.base import Seq2SeqModel

_FILENAME_PATTERN = re.compile(r"step(\d+)-bleu(\d+\.\d+)-loss(\d+\.\d+)\.weights\.h5")
_SAVE_INTERVAL_SECONDS = 50
_MAX_SAVE_TIME_FRACTION = 0.05
_ATOMIC_FILE_PATTERNS = ("*.npz", "*.weights.h5", "config.yaml", "summary.json", "*.bin")


class DevScores(NamedTuple):
    bleu: float
    loss: float


class Checkpoint(NamedTuple):
    """The weights file of one validation, with its dev scores."""

    step: int
    bleu: float
    loss: float
    path: Path


class CheckpointDirectory:
    """The `checkpoints` subdirectory of a run. File names hold the scores, so there is no index file to go stale.

    Args:
        model_directory: The directory of the run.
        dev_metric: Checkpoints are ranked by loss if this is `"loss"`, and otherwise by BLEU.
    """

    def __init__(self, model_directory: Path, dev_metric: DevMetric) -> None:
        self.path = model_directory / "checkpoints"
        self.dev_metric = dev_metric

    def build_entry(self, step: int, scores: DevScores) -> Checkpoint:
        path = self.path / f"step{step}-bleu{scores.bleu:.2f}-loss{scores.loss:.4f}.weights.h5"
        return Checkpoint(step, round(scores.bleu, 2), round(scores.loss, 4), path)

    def list_by_step(self) -> list[Checkpoint]:
        """Return all checkpoints, the latest first."""
        checkpoints = (
            Checkpoint(int(match[1]), float(match[2]), float(match[3]), path)
            for path in self.path.glob("*.h5")
            if (match := _FILENAME_PATTERN.fullmatch(path.name))
        )
        return sorted(checkpoints, reverse=True)

    def list_by_score(self) -> list[Checkpoint]:
        """Return all checkpoints, the best first."""
        return sorted(self.list_by_step(), key=self._get_sort_key, reverse=True)

    def has_better_checkpoint(self, checkpoint: Checkpoint) -> bool:
        return any(self._get_sort_key(stored) > self._get_sort_key(checkpoint) for stored in self.list_by_step())

    def prune_checkpoints(self, keep_count: int) -> None:
        """Delete all but the latest `keep_count` and the best `keep_count`."""
        for checkpoint in set(self.list_by_step()[keep_count:]) - set(self.list_by_score()[:keep_count]):
            checkpoint.path.unlink()

    def _get_sort_key(self, checkpoint: Checkpoint) -> tuple[float, ...]:
        return (-checkpoint.loss,) if self.dev_metric == "loss" else (checkpoint.bleu, -checkpoint.loss)


class CheckpointManager:
    """Writes the weights and the resume state. The caller must hold the lock of the directory.

    Args:
        model: The model directory to write to.
        network: The network whose weights are saved.
        variables: All variables that a resumed run needs.
    """

    def __init__(self, model: ModelDirectory, network: Seq2SeqModel, variables: TrainingVariables) -> None:
        self.model = model
        self.config = model.config.training
        self.network = network
        self.state_store = TrainingStateStore(model.path, variables)
        self.checkpoints = CheckpointDirectory(model.path, self.config.dev_metric)
        self.save_duration = 0.0  # of the latest save, in seconds
        self._last_save_time = time.monotonic()
        self._delete_temporary_files()

    def is_save_due(self) -> bool:
        default_interval = max(_SAVE_INTERVAL_SECONDS, self.save_duration / _MAX_SAVE_TIME_FRACTION)
        interval = default_interval if self.config.save_seconds is None else self.config.save_seconds
        return time.monotonic() - self._last_save_time >= interval

    def save(self, state: TrainingState, scores: DevScores | None = None, is_best: bool = False) -> None:
        """Write the resume state and `last.weights.h5`.

        Args:
            state: The state to store with the variables.
            scores: If given, the weights are also stored as a validation's checkpoint.
            is_best: Whether to write `best.weights.h5` too.

        Raises:
            UserError: If a file cannot be written.
        """
        start_time = time.monotonic()
        try:
            self._write_files(state, scores, is_best)
        except OSError as error:
            raise UserError(
                t"Cannot write to {self.model.path} at step {state.step:,}: {error.strerror or error}. "
                t"{describe_saved_step(self.state_store.saved_step)} Free disk space, or close the program that "
                t"has its files open, then add {Parameter('resume', True)}."
            ) from None
        self._last_save_time = time.monotonic()
        self.save_duration = self._last_save_time - start_time

    def _write_files(self, state: TrainingState, scores: DevScores | None, is_best: bool) -> None:
        """A validation's weights are written before the state that marks it as complete."""
        is_validated = is_best or scores is not None
        if not is_validated:
            self.state_store.save(state)
        self.model.save_weights(self.network, "last")
        if is_validated:
            self._write_validated_weights(state.step, scores, is_best)
            self.state_store.save(state)
            self.checkpoints.prune_checkpoints(self.config.keep_checkpoints)

    def _write_validated_weights(self, step: int, scores: DevScores | None, is_best: bool) -> None:
        checkpoint = self.checkpoints.build_entry(step, scores) if scores else None
        # After a fallback to an older state, only the file names record the later scores.
        if is_best and not (checkpoint and self.checkpoints.has_better_checkpoint(checkpoint)):
            self._copy_last_weights(self.model.get_weights_path("best"))
        if checkpoint and self.config.keep_checkpoints:
            self._copy_last_weights(checkpoint.path)

    def _copy_last_weights(self, destination: Path) -> None:
        with write_atomically(destination) as temporary_path:
            shutil.copyfile(self.model.get_weights_path("last"), temporary_path)

    def _delete_temporary_files(self) -> None:
        """A process that is killed during a write leaves one behind."""
        for directory in (self.model.path, self.checkpoints.path):
            for pattern in _ATOMIC_FILE_PATTERNS:
                for temporary_path in directory.glob(f".????????.{pattern}"):
                    temporary_path.unlink()


def describe_saved_step(saved_step: int) -> str:
    """Return the sentence of an error message that says where the run can resume."""
    return f"The checkpoint of step {saved_step:,} is kept." if saved_step else "No checkpoint has been saved."
