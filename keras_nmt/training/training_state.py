"""The state from which a run resumes, stored in one atomically replaced file with one backup."""

import json
import logging
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, NamedTuple
from zipfile import BadZipFile

import numpy as np

from keras_nmt.config import TrainingConfig
from keras_nmt.errors import Parameter, UserError
from keras_nmt.files import write_atomically
from keras_nmt.models.model_directory import STATE_FILE

if TYPE_CHECKING:
    import keras

logger = logging.getLogger(__name__)

PREVIOUS_STATE_FILE = "state.previous.npz"
# Which one is raised depends on the offset of the corrupt bytes.
_CORRUPTION_ERRORS = (BadZipFile, EOFError, KeyError, OSError, RuntimeError, TokenError, ValueError)
_LEGACY_FIELD_NAMES = {  # as written by 0.1.0 and 0.2.0
    "seconds": "elapsed_seconds",
    "best_bleu_loss": "loss_at_best_bleu",
    "stale_validations": "validations_without_improvement",
    "plateaus": "plateau_count",
    "spent_minutes": "exhausted_minutes_limit",
    "validated_step": "last_validated_step",
    "dev_pairs": "dev_pair_count",
    "timed_tokens": "timed_token_count",
}


@dataclass
class TrainingState:
    """The counters and best dev scores of a run. Field names are stored, and older files lack the later fields."""

    step: int = 0  # also determines the position in the data and the dropout masks
    elapsed_seconds: float = 0.0
    best_bleu: float = -1.0  # of the best weights
    loss_at_best_bleu: float = math.inf  # breaks ties
    best_loss: float = math.inf
    validations_without_improvement: int = 0
    plateau_count: int = 0
    stopped_early: bool = False
    exhausted_minutes_limit: float | None = None  # `training.minutes`, if that limit ended the run
    last_validated_step: int = 0
    dev_sha256: str | None = None
    dev_pair_count: int | None = None  # fixed by the first validation, so that scores are comparable
    timed_token_count: float = 0.0
    timed_seconds: float = 0.0

    def record_validation(self, bleu: float, loss: float, config: TrainingConfig) -> bool:
        """Update the best scores and the counters, and return whether the validated weights are the best so far."""
        has_lower_loss = loss < self.best_loss
        has_higher_bleu = (bleu, -loss) > (self.best_bleu, -self.loss_at_best_bleu)
        improved = {"loss": has_lower_loss, "bleu": has_higher_bleu, "bleu_or_loss": has_lower_loss or has_higher_bleu}
        if improved[config.dev_metric]:
            self.validations_without_improvement = 0
        else:
            self.validations_without_improvement += 1
            self.plateau_count += self.validations_without_improvement % config.plateau_patience == 0
        self.best_loss = min(self.best_loss, loss)
        is_best = has_lower_loss if config.dev_metric == "loss" else has_higher_bleu
        if is_best:
            self.best_bleu, self.loss_at_best_bleu = bleu, loss
        return is_best


class TrainingVariables(NamedTuple):
    """The variables of a run, in the order in which they are stored."""

    weights: list[keras.Variable]
    loss_scale: list[keras.Variable]  # empty except in float16
    optimizer: list[keras.Variable]

    def flatten(self) -> list[keras.Variable]:
        return [variable for group in self for variable in group]


def find_state_files(directory: Path) -> list[Path]:
    """Return the state files in `directory`, newest first."""
    return [path for path in (directory / STATE_FILE, directory / PREVIOUS_STATE_FILE) if path.exists()]


class TrainingStateStore:
    """Reads and writes the state files.

    Args:
        directory: The model directory.
        variables: The variables to save and restore.
    """

    def __init__(self, directory: Path, variables: TrainingVariables) -> None:
        self.directory = directory
        self.variables = variables
        self.saved_step = 0  # the step from which a resumed run would start
        self._is_newest_file_valid = False

    def load(self) -> TrainingState:
        """Restore the variables and return the state of the newest valid file, or the initial state if none exists.

        Raises:
            UserError: If all state files are corrupt.
        """
        paths = find_state_files(self.directory)
        for path in paths:
            try:
                state = self._read_file(path)
            except PermissionError:
                raise
            except _CORRUPTION_ERRORS:
                continue
            self.saved_step, self._is_newest_file_valid = state.step, path.name == STATE_FILE
            if not self._is_newest_file_valid:
                problem = "damaged" if len(paths) > 1 else "missing"
                logger.warning(f"{self.directory / STATE_FILE} is {problem}. Falling back to {path.name}.")
            return state
        if paths:
            raise UserError(
                t"{paths[0]} is damaged, and there is no valid earlier checkpoint. "
                t"To start from the saved weights, use {Parameter('init', str(self.directory))}."
            )
        return TrainingState()

    def save(self, state: TrainingState) -> None:
        """Write `state` and the variables. The replaced file becomes the backup if it is valid and older."""
        path = self.directory / STATE_FILE
        with write_atomically(path) as temporary_path:
            # np.savez copies one variable at a time.
            np.savez(temporary_path, *self.variables.flatten(), progress=json.dumps(asdict(state)))
            if self._is_newest_file_valid and state.step > self.saved_step:
                path.replace(self.directory / PREVIOUS_STATE_FILE)
        self.saved_step, self._is_newest_file_valid = state.step, True

    def _read_file(self, path: Path) -> TrainingState:
        weights, loss_scale, optimizer = self.variables
        with path.open("rb") as file, np.load(file) as arrays:  # the zip checksums detect modified bytes
            keys = [f"arr_{index}" for index in range(len(arrays.files) - 1)]
            assignments = [
                *zip(weights, keys[: len(weights)], strict=True),
                *zip(optimizer, keys[len(weights) :][-len(optimizer) :], strict=True),
                *zip(loss_scale, keys[len(weights) : -len(optimizer)], strict=False),  # the precision may have changed
            ]
            for variable, key in assignments:
                variable.assign(arrays[key])
            fields = json.loads(str(arrays["progress"]))
        return TrainingState(**{_LEGACY_FIELD_NAMES.get(name, name): value for name, value in fields.items()})
