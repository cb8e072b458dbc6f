"""Writing the metrics, sample translations and attention images of a run for TensorBoard."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import keras
import tensorflow as tf

from keras_nmt.training.callbacks import Logs, MetricWindow, ValidationCallback

logger = logging.getLogger(__name__)


class TensorBoardCallback(keras.callbacks.Callback):
    """Writes summaries while it is open as a context manager. A write error logs one warning and is ignored.

    Args:
        log_directory: Receives the subdirectories `train` and `dev`.
        validation: An earlier callback, whose results are written after each epoch.
    """

    def __init__(self, log_directory: Path, validation: ValidationCallback | None) -> None:
        super().__init__()
        self.log_directory = log_directory
        self.validation = validation
        self._writers: dict[str, tf.summary.SummaryWriter] = {}
        self._window = MetricWindow()
        self._has_warned = False

    def __enter__(self) -> Self:
        with self._suppress_write_errors():
            self._writers = {
                split: tf.summary.create_file_writer(os.fsencode(self.log_directory / split))
                for split in ("train", "dev")
            }
        return self

    def __exit__(self, *exc_info: object) -> None:
        for writer in self._writers.values():
            with self._suppress_write_errors():
                writer.close()

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        if metrics := self._window.add_step(batch + 1, logs):
            self._write_scalars("train", batch + 1, metrics)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self.validation is None or self.validation.result is None:
            return
        result, step = self.validation.result, int(logs["step"])
        bleu_scalars = {f"bleu/{direction}": bleu for direction, bleu in result.bleu.items()}
        self._write_scalars("dev", step, {"loss": result.loss, "accuracy": result.accuracy, **bleu_scalars})
        # Indented as code blocks, so that TensorBoard does not render corpus text as Markdown.
        blocks = ("\n".join(f"    {' '.join(text.split())}" for text in sample) for sample in result.samples)
        with self._use_writer("dev", step):
            tf.summary.text("translations", "\n\n".join(blocks), description="Source, reference and translation.")
            for direction, image in result.attention_images.items():
                tf.summary.image(f"attention/{direction}", image[None])
        self.flush()

    def flush(self) -> None:
        with self._suppress_write_errors():
            for writer in self._writers.values():
                writer.flush()

    def _write_scalars(self, split: str, step: int, scalars: dict[str, float]) -> None:
        with self._use_writer(split, step):
            for tag, value in scalars.items():
                tf.summary.scalar(tag, value)

    @contextmanager
    def _use_writer(self, split: str, step: int) -> Iterator[None]:
        with self._suppress_write_errors(), self._writers.get(split, tf.summary.create_noop_writer()).as_default(step):
            yield

    @contextmanager
    def _suppress_write_errors(self) -> Iterator[None]:
        """A full disk may have free space again by the next save."""
        try:
            yield
        except tf.errors.OpError as error:
            if not self._has_warned:
                logger.warning(f"Cannot write TensorBoard's logs: {error.message.splitlines()[0]}")
            self._has_warned = True
