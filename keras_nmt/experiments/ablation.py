"""Running an ablation: validate every run, train the incomplete ones, then score all into one table."""

import logging
from pathlib import Path
from typing import Literal

from keras_nmt.errors import Parameter, UserError
from keras_nmt.evaluation.ablation_table import AblationTable, remove_ablation
from keras_nmt.experiments.grid import Grid
from keras_nmt.experiments.runs import RUNS_DIRECTORY_NAME, Run, extract_texts
from keras_nmt.experiments.scoring import score_run
from keras_nmt.files import require_unused_path
from keras_nmt.training.lock import DirectoryLock

logger = logging.getLogger(__name__)

type Split = Literal["dev", "test"]


def plan_runs(grid: Grid, output_directory: Path, split: Split) -> list[Run]:
    """Validate the settings and data of every run in `grid`, without training.

    Raises:
        UserError: If a run is invalid, the runs' `split` pairs differ, or `output_directory` has unrelated content.
    """
    if not (output_directory / RUNS_DIRECTORY_NAME).is_dir():
        require_unused_path(output_directory)
    runs: list[Run] = []
    for number, point in enumerate(grid.training_points, 1):
        logger.info(f"Checking {number} of {len(grid.training_points)}: {point.name}".removesuffix(": "))
        runs.append(Run.from_grid_point(point, output_directory))
        if not runs[-1].splits[split]:
            raise UserError(t"There are no {split} pairs to score on. Specify a file with {Parameter(split)}.")
        if extract_texts(runs[-1].splits[split]) != extract_texts(runs[0].splits[split]):
            raise UserError(
                t"{point.name} and {runs[0].point.name} have different {split} pairs, so their scores are not "
                t"comparable. Specify one file for all runs with {Parameter(split)}."
            )
    return runs


def run_ablation(grid: Grid, output_directory: Path, split: Split) -> tuple[AblationTable, list[Run]]:
    """Train and score every run in `grid`, reusing the runs and scores already in `output_directory`.

    Args:
        grid: The settings to compare.
        output_directory: Receives the model directories, the cached scores and the table.
        split: The held-out pairs to score on.

    Returns:
        The table, and the runs that failed and are therefore not in it.

    Raises:
        UserError: As `plan_runs` does, or if another process has locked `output_directory`.
    """
    with DirectoryLock(output_directory) as lock:
        runs = plan_runs(grid, output_directory, split)
        runs_directory = output_directory / RUNS_DIRECTORY_NAME
        runs_directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        remove_ablation(output_directory)  # an interruption must not leave a stale table from another grid
        if stale_paths := {path for path in runs_directory.iterdir() if path.is_dir()} - {run.path for run in runs}:
            logger.info(
                f"Runs in {runs_directory} with other settings or data: {len(stale_paths)}. "
                "They are kept, but not in the table."
            )
        # Train before any scoring, which retains TensorFlow's memory and needs an idle machine for its timings.
        _train_runs(runs)
        table = _build_table(grid, runs, split, output_directory / "scores")
        if table.rows:
            table.save(output_directory)
    return table, [run for run in runs if run.status != "trained"]


def _train_runs(runs: list[Run]) -> None:
    for number, run in enumerate(runs, 1):
        action = {"new": "Training", "stopped": "Resuming", "trained": "Already trained:"}[run.status]
        logger.info(f"\n{action} {number} of {len(runs)} in {run.path}: {run.point.name}".removesuffix(": "))
        if run.status != "trained":
            run.train()


def _build_table(grid: Grid, runs: list[Run], split: Split, cache_directory: Path) -> AblationTable:
    lowercase = any(run.config.text.lowercase for run in runs)  # the same for all rows, to keep them comparable
    results = [
        result
        for run in runs
        if run.status == "trained"
        for result in score_run(run, grid.decoding_points, split, lowercase, cache_directory)
    ]
    return AblationTable(
        split=split,
        sentences=len(runs[0].splits[split]),
        budget=grid.budget,
        signatures={row.direction: signature for row, signature in results},
        rows=[row for row, _ in results],
    )
