"""Running a command in a new process under fixed conditions, and measuring its time and peak memory."""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
ROOT = BENCHMARK_DIRECTORY.parent
DEFAULT_WORK_DIRECTORY = BENCHMARK_DIRECTORY / "work"

# By default glibc returns large blocks to the kernel after every step, and the page faults can outweigh the model.
MALLOC_ENVIRONMENT = {
    "MALLOC_TRIM_THRESHOLD_": str(4 << 30),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TOP_PAD_": str(256 << 20),
}


@dataclass(frozen=True)
class ProcessResult:
    seconds: float
    peak_gb: float
    stdout: str

    def parse_result(self) -> dict[str, Any]:
        """Return the JSON object on the last line of stdout."""
        return json.loads(self.stdout.splitlines()[-1])


def run_process(*arguments: object, cache: Path | None = None) -> ProcessResult:
    """Run a command to completion, with `cache` as KERAS_NMT_CACHE. Its stderr is inherited."""
    command = [str(argument) for argument in arguments]
    environment = {
        **os.environ,
        **MALLOC_ENVIRONMENT,
        "PYTHONPATH": os.pathsep.join([str(BENCHMARK_DIRECTORY), str(ROOT)]),
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "CUDA_VISIBLE_DEVICES": "-1",  # a GPU that only one side can use would invalidate the ratios
    }
    if cache:
        environment["KERAS_NMT_CACHE"] = str(cache)
    start_time = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8") as process:
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)  # unlike getrusage, for this child alone
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start_time
    if process.returncode:
        sys.exit(f"{stdout}Failed with status {process.returncode}: {shlex.join(command)}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return ProcessResult(seconds, peak_bytes / 1e9, stdout)


def measure_min_seconds(*arguments: object, repeats: int = 3, cache: Path | None = None) -> float:
    return min(run_process(*arguments, cache=cache).seconds for _ in range(repeats))


def measure_tensorflow_import(repeats: int = 3) -> float:
    return measure_min_seconds(sys.executable, "-c", "import tensorflow", repeats=repeats)


def log_progress(message: str) -> None:
    print(f"== {message}", file=sys.stderr, flush=True)
