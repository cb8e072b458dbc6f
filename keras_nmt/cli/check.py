"""Check that training computes correctly on this machine's GPUs or CPU, and measure its speed."""

import argparse
import logging
import math
from itertools import product
from typing import TYPE_CHECKING

from keras_nmt.errors import UserError

if TYPE_CHECKING:
    from keras_nmt.training.device_check import DeviceBenchmark
    from keras_nmt.training.distribution import DeviceGroup

logger = logging.getLogger(__name__)

_PRECISIONS = ("float32", "mixed_float16", "mixed_bfloat16")
_ROW_FORMAT = "{:<16}{:<5}{:>9}{:>14}{:>8}{:>10}  {}"
_BOOLEAN_LABELS = {True: "yes", False: "no"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("--model", metavar="DIR", help="a trained model directory (default: the shipped model)")
    add_argument("--precision", nargs="+", choices=_PRECISIONS, help="default: all that are native here")
    add_argument(
        "--xla", action=argparse.BooleanOptionalAction, help="default: with and without on a GPU, without on a CPU"
    )
    add_argument("--batch-tokens", type=int, metavar="N", help="default: as in training")
    add_argument("--seconds", type=float, default=5, metavar="N", help="to time each row for (default: %(default)s)")


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt import runtime
    from keras_nmt.config import build_config
    from keras_nmt.models.model_directory import ModelDirectory
    from keras_nmt.training.config_resolution import GPU_BATCH_TOKENS

    if not 0 <= args.seconds < math.inf:
        raise UserError(f"--seconds must be 0 or more; received {args.seconds}.")
    config = build_config({"training": {} if args.batch_tokens is None else {"batch_tokens": args.batch_tokens}})
    model = ModelDirectory.open(args.model)
    runtime.tune_process()
    tf = runtime.import_tensorflow()
    from keras_nmt.training.device_check import DeviceBenchmark
    from keras_nmt.training.distribution import get_local_devices

    devices = get_local_devices()
    has_gpu = devices.gpu_details is not None
    if not has_gpu:
        logger.info(
            "TensorFlow sees no GPU, so this checks the CPU. For an NVIDIA GPU on Linux or WSL, add the gpu extra."
        )
    batch_tokens = GPU_BATCH_TOKENS if has_gpu and args.batch_tokens is None else config.training.batch_tokens
    print(f"{devices}, TensorFlow {tf.__version__}, Keras {tf.keras.__version__}, batches of {batch_tokens:,} tokens")
    benchmark = DeviceBenchmark(model, devices, batch_tokens)

    print(_ROW_FORMAT.format("Precision", "XLA", "Loss gap", "Gradient gap", "Learns", "Tokens/s", "Result"))
    passed = [_print_trial(benchmark, precision, xla, args.seconds) for precision, xla in _list_trials(args, devices)]
    target_language = model.config.targets[0]
    speed, bleu = benchmark.measure_translation(target_language)
    print(f"Translation into {target_language}: {speed:,.0f} sentences/s, BLEU {bleu:.1f} on starter pairs")
    if not all(passed):
        raise UserError("A check failed. Train with the --precision and the training.xla of a row that is ok.")


def _list_trials(args: argparse.Namespace, devices: DeviceGroup) -> list[tuple[str, bool]]:
    """Return the precision and the XLA setting of each row."""
    has_gpu, fastest = devices.gpu_details is not None, devices.resolve_precision("auto")
    native_precisions = (
        _PRECISIONS[: _PRECISIONS.index(fastest) + 1] if has_gpu else dict.fromkeys(["float32", fastest])
    )
    xla_settings = [args.xla] if args.xla is not None else [False, True] if has_gpu else [False]
    return list(product(args.precision or native_precisions, xla_settings))


def _print_trial(benchmark: DeviceBenchmark, precision: str, xla: bool, seconds: float) -> bool:
    import tensorflow as tf

    try:
        trial = benchmark.run_trial(precision, xla, seconds)
    except tf.errors.OpError as error:  # such as XLA without its CUDA libraries; the other trials still run
        reason = " ".join(error.message.split())[-300:]
        print(_ROW_FORMAT.format(precision, _BOOLEAN_LABELS[xla], *"----", f"FAILED: {reason}"))
        return False
    cells = (
        f"{trial.loss_error:.2%}",
        f"{trial.gradient_norm_error:.2%}",
        _BOOLEAN_LABELS[trial.has_loss_decreased],
        f"{trial.tokens_per_second:,.0f}",
    )
    print(_ROW_FORMAT.format(precision, _BOOLEAN_LABELS[xla], *cells, "ok" if trial.passed else "FAILED"), flush=True)
    return trial.passed
