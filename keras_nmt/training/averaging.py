"""Checkpoint averaging (section 6.1)."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_nmt.errors import UserError
from keras_nmt.evaluation.training_record import copy_training_record
from keras_nmt.files import create_directory_atomically, require_unused_path
from keras_nmt.models.input_paths import InputPaths
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.runtime import import_tensorflow
from keras_nmt.training.checkpointing import Checkpoint, CheckpointDirectory


def select_checkpoints(model: ModelDirectory, checkpoint_count: int, by_score: bool) -> list[Checkpoint]:
    """Return the latest `checkpoint_count` checkpoints of `model`, or the best if `by_score`, in order of step.

    Raises:
        UserError: If `checkpoint_count` is below 1 or exceeds the number available.
    """
    config = model.config.training
    directory = CheckpointDirectory(model.path, config.dev_metric)
    # Pruning leaves gaps beyond `keep_checkpoints`, so later entries are not the next latest or next best.
    candidates = (directory.list_by_score() if by_score else directory.list_by_step())[: config.keep_checkpoints]
    if checkpoint_count < 1:
        raise UserError(f"The number of checkpoints must be at least 1; received {checkpoint_count}.")
    if checkpoint_count > len(candidates):
        raise UserError(
            f"{model.path} has {len(candidates)} checkpoints to choose from, not {checkpoint_count}. A run keeps one "
            "for each validation: see training.validations and training.keep_checkpoints."
        )
    return sorted(candidates[:checkpoint_count])


def average_checkpoints(model: ModelDirectory, checkpoints: list[Checkpoint], output_directory: Path) -> None:
    """Write a model directory whose weights are the mean of `checkpoints`, which belong to `model`.

    Raises:
        UserError: If `output_directory` is not empty, or a checkpoint is corrupt.
    """
    require_unused_path(output_directory)
    import_tensorflow()
    weight_sums: list[np.ndarray] = []
    for checkpoint in checkpoints:
        network = replace(model, checkpoint=checkpoint.path).load_network()
        weight_sums = weight_sums or [np.zeros(weight.shape, np.float64) for weight in network.weights]
        for weight_sum, weight in zip(weight_sums, network.weights, strict=True):
            weight_sum += weight.numpy()
    network.set_weights([weight_sum / len(checkpoints) for weight_sum in weight_sums])
    with create_directory_atomically(output_directory) as temporary_directory:
        averaged_model = replace(model, path=temporary_directory, checkpoint=None)
        averaged_model.create()
        copy_training_record(model.path, temporary_directory)
        averaged_model.save_weights(network, "best")
    # `evaluate` and `report` find the corpus through this record.
    InputPaths.load(model).save_to_cache(replace(model, path=output_directory, checkpoint=None))
