"""Kill a training run at random times, resume it each time, and compare its result with an uninterrupted run's."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
# It saves after every step, so that most kills fall inside a write, and its schedule depends on its dev scores.
CONFIG_YAML = """
model: {width: 32, heads: 2, feed_forward: 64, encoder_layers: 1, decoder_layers: 1, dropout: 0.1}
data: {held_out: 20}
training: {batch_tokens: 200, schedule: plateau, dev_metric: bleu, validations: 20, patience: 20, save_seconds: 0}
"""
STARTUP_KILL_PROBABILITY = 0.15
TIMEOUT_SECONDS = 600


def start_training(arguments: list[str], model_directory: Path) -> subprocess.Popen:
    resume_flags = ["--resume"] * model_directory.exists()
    command = [sys.executable, "-m", "keras_nmt", *arguments, "--out", str(model_directory), *resume_flags]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def wait_for_success(process: subprocess.Popen) -> None:
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    if process.returncode:
        sys.exit(stderr.decode())


def read_saved_step(model_directory: Path) -> int:
    for name in ("state.npz", "state.previous.npz"):
        with suppress(FileNotFoundError), np.load(model_directory / name) as state:
            return json.loads(str(state["progress"]))["step"]
    return 0


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    if path.suffix == ".npz":
        with np.load(path) as state:
            return {name: state[name] for name in state.files if name != "progress"}
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}


def read_model_arrays(model_directory: Path) -> dict[str, bytes]:
    """Return the arrays of the state and of every weights file. Reading them checks that each file is complete."""
    paths = [*model_directory.glob("state.npz"), *model_directory.rglob("[!.]*.weights.h5")]
    return {
        f"{path.relative_to(model_directory)}:{name}": array.tobytes()
        for path in paths
        for name, array in read_arrays(path).items()
    }


def kill_after_step(step: int, delay_seconds: float, arguments: list[str], model_directory: Path) -> str:
    """Start or resume the run, kill it `delay_seconds` after it has saved `step`, and validate its files."""
    initial_step, deadline = read_saved_step(model_directory), time.monotonic() + TIMEOUT_SECONDS
    with start_training(arguments, model_directory) as process:
        try:
            while read_saved_step(model_directory) < step and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(delay_seconds)
            if process.poll() is not None:
                wait_for_success(process)
                return "finished first"
        finally:
            process.kill()
    read_model_arrays(model_directory)
    for state in model_directory.glob("state*.npz"):
        with zipfile.ZipFile(state) as archive:
            assert archive.testzip() is None, f"{state} is damaged"
    assert read_saved_step(model_directory) >= max(initial_step, step), "the run lost steps that it had saved"
    temporary_names = [path.name.split(".", 2)[2] for path in model_directory.rglob(".????????.*")]
    return f"killed with step {read_saved_step(model_directory)} saved" + "".join(
        f", half-written {name}" for name in temporary_names
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as temporary_directory:
        config_path, reference_directory, resumed_directory = (
            Path(temporary_directory, name) for name in ("config.yaml", "reference", "resumed")
        )
        config_path.write_text(CONFIG_YAML, "utf-8")
        arguments = ["train", "--config", str(config_path), "--direction", "zh-en", "--steps", str(args.steps)]
        wait_for_success(start_training(arguments, reference_directory))
        startup_seconds = json.loads((reference_directory / "summary.json").read_bytes())["seconds_to_first_step"]
        for number, step in enumerate(sorted(rng.sample(range(1, args.steps), args.kills)), 1):
            during_startup = rng.random() < STARTUP_KILL_PROBABILITY
            kill_point = (
                (0, rng.uniform(0, startup_seconds))
                if during_startup
                else (max(step, read_saved_step(resumed_directory) + 1), rng.random() / 5)
            )
            outcome = kill_after_step(*kill_point, arguments, resumed_directory)
            print(f"{number}: {outcome}{', during start-up' * during_startup}", flush=True)
        wait_for_success(start_training(arguments, resumed_directory))
        if read_model_arrays(resumed_directory) != read_model_arrays(reference_directory) or any(
            resumed_directory.rglob(".????????.*")
        ):
            sys.exit("The two runs differ.")
        array_count = len(read_model_arrays(resumed_directory))
        print(f"All {array_count} arrays of the state, the weights and the checkpoints are bit for bit the same.")


if __name__ == "__main__":
    main()
