"""Train keras-nmt and OpenNMT-tf one after the other, Chinese to English, and compare them.

All stages take about 55 minutes. Each leaves STAGE.json in the work directory and is skipped while that
file exists: delete it to repeat the stage, and use another work directory for other data.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from peer.install import get_peer_python
from processes import (
    BENCHMARK_DIRECTORY,
    DEFAULT_WORK_DIRECTORY,
    ROOT,
    log_progress,
    measure_tensorflow_import,
    run_process,
)
from training_report import Result, format_report, plot_results


class TrainingStage(NamedTuple):
    minutes: float
    options: tuple[object, ...] = ()
    cache_stage: str | None = None  # an earlier stage that prepares the same data


PEER_SIZED_OPTIONS = ("--config", BENCHMARK_DIRECTORY / "peer-architecture.yaml")
KERAS_NMT_STAGES = {
    "speed-bfloat16": TrainingStage(1.5, (*PEER_SIZED_OPTIONS, "--precision", "mixed_bfloat16")),
    "speed-float32": TrainingStage(1.5, (*PEER_SIZED_OPTIONS, "--precision", "float32"), cache_stage="speed-bfloat16"),
    "ours-5": TrainingStage(5),
    "ours-2": TrainingStage(2, cache_stage="ours-5"),
    "ours-20": TrainingStage(20),
}
STAGES = ("import", "peer", *KERAS_NMT_STAGES)


def remove_directory(directory: Path) -> None:
    if directory.exists():
        shutil.rmtree(directory)


def train_peer(args: argparse.Namespace) -> Result:
    python, directory = get_peer_python(args.work), args.work / "peer"
    remove_directory(directory)  # otherwise it resumes from an interrupted run's checkpoint
    run_process(python, "-m", "peer.prepare", directory, "--train", args.train)
    training_process = run_process(python, "-m", "peer.train", directory, "--minutes", args.peer_minutes)
    result = training_process.parse_result()
    for checkpoint in result["checkpoints"]:
        scoring_process = run_process(
            python, "-m", "peer.score", directory, "--test", args.test, "--step", checkpoint["steps"]
        )
        checkpoint.update(scoring_process.parse_result())
    run_process(python, "-m", "peer.convert", directory)
    return {**result, "peak_gb": training_process.peak_gb}


def train_keras_nmt(name: str, args: argparse.Namespace, completed_stages: dict[str, Result]) -> Result:
    stage, directory = KERAS_NMT_STAGES[name], args.work / name
    is_cached = stage.cache_stage in completed_stages and (args.work / "cache" / stage.cache_stage).exists()
    cache = args.work / "cache" / (stage.cache_stage if is_cached else name)
    remove_directory(directory)
    if not is_cached:
        remove_directory(cache)
    data_options = ("--data", args.train, "--dev", args.dev, "--test", args.test, "--direction", "zh-en")
    options = (*stage.options, "--minutes", stage.minutes, "--out", directory)
    training_process = run_process(sys.executable, ROOT / "train.py", *data_options, *options, cache=cache)
    summary = json.loads((directory / "summary.json").read_text("utf-8"))
    return {
        **summary,
        "minutes": training_process.seconds / 60,
        "peak_gb": training_process.peak_gb,
        "cached": is_cached,
    }


def run_stage(name: str, args: argparse.Namespace, completed_stages: dict[str, Result]) -> Result:
    if name == "import":
        return {"seconds": measure_tensorflow_import()}
    return train_peer(args) if name == "peer" else train_keras_nmt(name, args, completed_stages)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for split in ("--train", "--dev", "--test"):
        parser.add_argument(split, type=Path, required=True, metavar="FILE", help="Chinese<TAB>English")
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES, help="the stages to run")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK_DIRECTORY, help="default: benchmarks/work")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="default: training.png in the work directory")
    parser.add_argument("--peer-minutes", type=float, default=20, help="default: %(default)s")
    args = parser.parse_args()
    for path in (args.train, args.dev, args.test):
        if not path.is_file():
            parser.error(f"no such file: {path}")
    args.work = args.work.resolve()
    return args


def main() -> None:
    args = parse_arguments()
    args.work.mkdir(parents=True, exist_ok=True)
    results: dict[str, Result] = {}
    for name in STAGES:
        result_path = args.work / f"{name}.json"
        if name in args.only and not result_path.exists():
            log_progress(name)
            result_path.write_text(json.dumps(run_stage(name, args, results), indent=2), "utf-8")
        if result_path.exists():
            results[name] = json.loads(result_path.read_text("utf-8"))
    print(format_report(results))
    plot_results(results, args.plot or args.work / "training.png")


if __name__ == "__main__":
    main()
