"""Average the weights of a run's last or best checkpoints into a new model."""

import argparse
import logging
from pathlib import Path

from keras_nmt.console import format_shell_command

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, required=True, metavar="DIR", help="the directory of a training run")
    selection_group = parser.add_mutually_exclusive_group()
    selection_group.add_argument("--last", type=int, metavar="N", help="the latest N (default: 2)")
    selection_group.add_argument("--best", type=int, metavar="N", help="the N that scored best on the dev pairs")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the model directory to create")


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt.models.model_directory import ModelDirectory
    from keras_nmt.training.averaging import average_checkpoints, select_checkpoints

    model = ModelDirectory.open(args.model)
    checkpoint_count = next(count for count in (args.best, args.last, 2) if count is not None)
    checkpoints = select_checkpoints(model, checkpoint_count, by_score=args.best is not None)
    for checkpoint in checkpoints:
        logger.info(f"Step {checkpoint.step:,}: dev loss {checkpoint.loss:.3f}, BLEU {checkpoint.bleu:.1f}")
    average_checkpoints(model, checkpoints, args.out)
    print(f"Wrote their mean. To score it: keras-nmt evaluate --model {format_shell_command(args.out)} --data FILE")
