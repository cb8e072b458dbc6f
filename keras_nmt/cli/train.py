"""Train a model. With no arguments, on a small starter corpus."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from keras_nmt.cli.options import add_corpus_options, build_config_overrides
from keras_nmt.console import format_cli_command, format_shell_command

if TYPE_CHECKING:
    from keras_nmt.training.result import TrainingResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus_options(parser)
    add_argument = parser.add_argument
    add_argument(
        "--out", type=Path, metavar="DIR", help="the model directory to create (default: a new checkpoints/<run>)"
    )
    add_argument(
        "--preset", metavar="NAME", help="tiny, small, base, big, paper or gru (default: by the corpus's size)"
    )
    add_argument("--minutes", dest="training.minutes", type=float, metavar="N", help="time for the whole command")
    add_argument("--epochs", dest="training.epochs", type=float, metavar="N", help="passes over the corpus")
    add_argument("--steps", dest="training.steps", type=int, metavar="N", help="updates of the weights")
    add_argument(
        "--batch-tokens", dest="training.batch_tokens", type=int, metavar="N", help="lower it if memory runs out"
    )
    add_argument(
        "--accumulate", dest="training.accumulate", type=int, metavar="N", help="batches in a step, over all devices"
    )
    schedules = ("linear", "inverse_sqrt", "cosine", "plateau")
    add_argument(
        "--schedule", dest="training.schedule", choices=schedules, help="of the learning rate (default: linear)"
    )
    precisions = ("auto", "float32", "mixed_bfloat16", "mixed_float16")
    add_argument(
        "--precision",
        dest="training.precision",
        choices=precisions,
        help="default: the fastest on this machine",
    )
    add_argument("--init", metavar="DIR", help="fine-tune this model, which is left untouched")
    add_argument("--dicts", metavar="DIR", help="reuse these dictionaries rather than learning new ones")
    add_argument(
        "--resume",
        action="store_true",
        help="continue the run in --out (default: the latest in checkpoints/)",
    )
    add_argument(
        "--save-seconds", dest="training.save_seconds", type=float, metavar="N", help="between saves (default: 50)"
    )
    add_argument("--seed", type=int, metavar="N")
    add_argument(
        "--all-reduce",
        choices=("tls", "tensorflow"),
        default="tls",
        help="how the workers in TF_CONFIG sum gradients (default: tls); tensorflow opens an unauthenticated port",
    )


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt import runtime
    from keras_nmt.training.cluster import join_cluster
    from keras_nmt.training.runner import train
    from keras_nmt.training.signal_handlers import handle_stop_signals

    runtime.tune_process()
    with join_cluster(args.all_reduce) as cluster:
        if cluster and not cluster.is_chief:
            from keras_nmt.training.multi_worker import run_worker_loop

            with handle_stop_signals(cluster.stop_event):
                run_worker_loop(cluster)
            return
        overrides = build_config_overrides(args)
        result = train(
            out=args.out,
            resume=args.resume,
            config=overrides,
            stop_handler=handle_stop_signals,
            cluster=cluster,
            start_time=args.start_time,
        )
        _print_result(result, overrides.get("init"))


def _print_result(result: TrainingResult, parent_directory: str | None) -> None:
    evaluate_command = format_shell_command("keras-nmt", "evaluate", "--model", result.model_directory)
    for direction, scores in result.test_scores.items():
        print(f"Test {direction}: BLEU {scores.bleu:.1f}, chrF {scores.chrf:.1f} ({scores.signature})")
    scored_count = min((scores.pairs for scores in result.test_scores.values()), default=0)
    if scored_count < (test_count := result.pair_counts["test"]):
        print(
            f"The time allowed for {scored_count:,} of the {test_count:,} test pairs. To score all: {evaluate_command}"
        )
    if not result.test_scores:
        print(f"No test pairs. To score the model: {evaluate_command} --data FILE")
    for source, translation in result.samples:
        print(f"  {source}  →  {translation}")
    if parent_directory and result.test_scores:
        compare_command = f"{evaluate_command} --against {format_shell_command(parent_directory)}"
        print(f"To compare it with the model that it started from: {compare_command}")
    print(f"Next: {format_cli_command('translate', '--model', result.model_directory, result.samples[0][0])}")
