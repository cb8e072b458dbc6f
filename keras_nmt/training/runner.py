"""`keras_nmt.train`. TensorFlow is imported only after the arguments and the data have been validated."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from keras_nmt import runtime
from keras_nmt.config import ConfigOverrides
from keras_nmt.console import format_cli_command
from keras_nmt.errors import Message, Parameter, UserError
from keras_nmt.files import create_directory_atomically
from keras_nmt.training.arguments import CorpusArgument, build_overrides
from keras_nmt.training.config_resolution import round_up_accumulation
from keras_nmt.training.lock import DirectoryLock
from keras_nmt.training.result import TrainingResult
from keras_nmt.training.training_setup import TrainingSetup, prepare_new_run, prepare_resumed_run
from keras_nmt.training.training_state import find_state_files

if TYPE_CHECKING:
    import keras

    from keras_nmt.training.cluster import Cluster

logger = logging.getLogger(__name__)

_RUNS_DIRECTORY = Path("checkpoints")
_STARTER_CORPUS_MESSAGE = Message(
    t"Training on the starter corpus: 2,500 model-written everyday pairs over a few hundred words.\n"
    t"For a real model, give {Parameter('data', 'tatoeba')} (a download) or {Parameter('data')} with files of your own."
)


def train(
    data: CorpusArgument | None = None,
    *,
    out: str | Path | None = None,
    dev: CorpusArgument | None = None,
    test: CorpusArgument | None = None,
    init: str | Path | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    resume: bool = False,
    config: ConfigOverrides | str | Path | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    stop_handler: Callable[[Event], AbstractContextManager] = nullcontext,
    cluster: Cluster | None = None,
    start_time: float | None = None,
    **options: Any,
) -> TrainingResult:
    """Train, fine-tune or resume a model. Progress is logged to the `keras_nmt` logger.

    Args:
        data: A corpus file or download name, a list of them, or an iterable of `(zh, en)` pairs. Defaults to the
            starter corpus. In-memory pairs are stored in the user's cache; pass them again to resume.
        out: The model directory. Defaults to a new one in `checkpoints/`, or with `resume` to the latest there.
        dev: Pairs to validate on, in the forms of `data`. By default they are held out of `data`.
        test: Pairs for the final score, in the forms of `data`.
        init: A model directory to fine-tune. It is not modified.
        steps: The maximum number of weight updates.
        epochs: The maximum number of passes over the corpus.
        minutes: The time limit for the whole call.
        resume: Whether to continue the run in `out`.
        config: Any other settings, as a nested dict or a YAML file. The other arguments take precedence.
        callbacks: Keras callbacks. A batch is one step, and an epoch is the interval between two validations, whose
            logs include `val_loss`, `val_accuracy` and `val_bleu`. They may set `model.stop_training`. The model
            is not compiled, so callbacks that need `model.optimizer` are unsupported.
        stop_handler: Maps an event to a context manager that is entered around the training loop. Setting the event
            saves the run after the current step, and raises `KeyboardInterrupt`.
        cluster: The cluster of which this process is the chief, from `join_cluster`.
        start_time: The `time.monotonic()` from which `minutes` counts. Defaults to the time of the call.
        **options: Other options of the `train` command that set a config key, such as `direction`, `preset`,
            `seed`, `batch_tokens` and `precision`.

    Returns:
        The model directory, the scores and the statistics of the run.

    Raises:
        UserError: If an argument or the data is invalid, `out` is in use, or training diverges.
    """
    start_time = time.monotonic() if start_time is None else start_time
    overrides = build_overrides(
        config, data=data, dev=dev, test=test, init=init, steps=steps, epochs=epochs, minutes=minutes, **options
    )
    output_directory = Path(out) if out else _find_latest_run() if resume else _generate_run_path()
    with DirectoryLock(output_directory) as lock:
        setup = _prepare_run(overrides, output_directory, resume)
        runtime.import_tensorflow()
        from keras_nmt.training.distribution import get_local_devices
        from keras_nmt.training.training_run import TrainingRun

        devices = cluster.devices if cluster else get_local_devices()
        if not resume:
            setup = _create_model_directory(setup, overrides, devices.device_count, copy_dictionaries=not out)
        lock.acquire()
        setup.augmentation.save(output_directory)
        try:
            training_run = TrainingRun(setup, devices, start_time, cluster)
            training_run.fit(callbacks, stop_handler)
            result = training_run.evaluate_best_weights()
        except KeyboardInterrupt:
            logger.warning(f"Stopped. To resume: {format_cli_command('train', '--resume', '--out', output_directory)}")
            raise
        result.write_summary()
    return result


def _prepare_run(overrides: ConfigOverrides, output_directory: Path, resume: bool) -> TrainingSetup:
    if resume:
        setup = prepare_resumed_run(overrides, output_directory)
    else:
        setup = prepare_new_run(overrides, output_directory, runtime.has_gpu)
    if not setup.model_directory.config.data.train:
        logger.info(_STARTER_CORPUS_MESSAGE)
    return setup


def _create_model_directory(
    setup: TrainingSetup, overrides: ConfigOverrides, device_count: int, copy_dictionaries: bool
) -> TrainingSetup:
    """Return `setup` with the config that was written, whose default `accumulate` depends on `device_count`."""
    model = setup.model_directory
    if "accumulate" not in overrides.get("training", {}):
        model = replace(model, config=round_up_accumulation(model.config, device_count))
    model.create()
    setup.input_paths.save(model)
    if copy_dictionaries:
        with create_directory_atomically(Path("dicts", model.path.name)) as temporary_directory:
            model.dictionaries.save(temporary_directory)
    return replace(setup, model_directory=model)


def _generate_run_path() -> Path:
    return _RUNS_DIRECTORY / time.strftime("%Y%m%d-%H%M%S")


def _find_latest_run() -> Path:
    paths = [path for directory in _RUNS_DIRECTORY.glob("*") for path in find_state_files(directory)]
    # A run that stopped in its first step has neither a state nor weights.
    paths += [path for path in _RUNS_DIRECTORY.glob("*/model.json") if not any(path.parent.glob("*.weights.h5"))]
    if not paths:
        raise UserError(t"There is no run to resume in checkpoints/. Name its directory with {Parameter('out')}.")
    return max(paths, key=lambda path: path.stat().st_mtime).parent
