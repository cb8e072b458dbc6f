"""Train the peer for a given time in training steps, and print its speed and checkpoints as JSON."""

import argparse
import itertools
import json
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import opennmt
import tensorflow as tf

from peer.model import build_config, build_transformer

CHECKPOINT_FRACTIONS = (0.25, 0.5, 1.0)
UNTIMED_STEPS = 3  # tracing, graph optimization and filling the shuffle buffer


class TimedTrainer(opennmt.training.Trainer):
    """OpenNMT-tf's own loop, stopped by a clock that runs only during steps. It fills in `result`."""

    def __init__(self, *args: Any, minutes: float, result: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.minutes = minutes
        self.result = result
        self.target_tokens = tf.Variable(0, trainable=False, dtype=tf.int64)

    def _accumulate_gradients(self, batch: tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]) -> None:
        super()._accumulate_gradients(batch)
        _, target = batch
        # These lengths count the end-of-sentence token and no padding.
        self.target_tokens.assign_add(tf.cast(tf.reduce_sum(target["length"]), tf.int64))

    def _steps(self, dataset: Any, accum_steps: int = 1) -> Iterator[float]:
        steps = super()._steps(dataset, accum_steps)
        yield from itertools.islice(steps, UNTIMED_STEPS)
        self.target_tokens.assign(0)
        elapsed_seconds = 0.0
        checkpoints = []
        for fraction in CHECKPOINT_FRACTIONS:
            while elapsed_seconds < fraction * self.minutes * 60:
                start_time = time.perf_counter()
                loss = next(steps)
                elapsed_seconds += time.perf_counter() - start_time
                yield loss
            step = int(self._optimizer.iterations)
            self._save_checkpoint(step)
            checkpoints.append({"minutes": elapsed_seconds / 60, "steps": step})
        self.result.update(target_tokens_per_second=int(self.target_tokens) / elapsed_seconds, checkpoints=checkpoints)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--minutes", type=float, required=True)
    args = parser.parse_args()
    tf.get_logger().setLevel("INFO")  # the settings in force, then progress
    result: dict[str, Any] = {}
    # The runner has no time limit and no hook for one, so its trainer class is patched.
    with mock.patch("opennmt.training.Trainer", partial(TimedTrainer, minutes=args.minutes, result=result)):
        opennmt.Runner(build_transformer, build_config(args.directory), seed=1).train()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
