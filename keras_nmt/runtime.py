"""Importing TensorFlow without log output, tuning the process for it, and querying the hardware."""

import ctypes
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # the `mallopt` parameters of glibc's <malloc.h>


def get_cpu_count() -> int:
    """Return the number of logical CPUs that this process may use."""
    return os.process_cpu_count() or 1


def import_tensorflow() -> Any:
    """Import and return TensorFlow, suppressing its startup logs unless `TF_CPP_MIN_LOG_LEVEL` is 0."""
    if "tensorflow" not in sys.modules and os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0":
        with _suppress_stderr():  # it logs its first messages before it reads the log level
            import tensorflow

            tensorflow.config.list_physical_devices()
        tensorflow.get_logger().setLevel("ERROR")
    import tensorflow

    return tensorflow


@contextmanager
def _suppress_stderr() -> Iterator[None]:
    original_stderr_fd = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), 2)
        yield
    finally:
        os.dup2(original_stderr_fd, 2)
        os.close(original_stderr_fd)


def tune_process() -> None:
    """Set process-wide thread and allocator options that speed up TensorFlow. Call it before the first op runs."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if get_cpu_count() <= 2:  # one batch per core is faster than splitting every small op between the cores
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    if platform.libc_ver()[0] == "glibc":
        # By default glibc returns each large tensor's memory to the kernel, which causes page faults in the next step.
        for parameter, value in ((_M_TRIM_THRESHOLD, 2**31 - 1), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(parameter, value)


def get_gpu_details() -> dict[str, Any] | None:
    """Return TensorFlow's device details for the first GPU, or `None` if there is no GPU."""
    tf = import_tensorflow()
    gpus = tf.config.list_physical_devices("GPU")
    return tf.config.experimental.get_device_details(gpus[0]) if gpus else None


def has_gpu() -> bool:
    return get_gpu_details() is not None


def cpu_has_bfloat16() -> bool:
    """Whether the CPU has bfloat16 instructions and oneDNN, which is the default only on Linux, is enabled."""
    cpuinfo_path = Path("/proc/cpuinfo")
    cpu_flags = set(cpuinfo_path.read_text(encoding="utf-8").split()) if cpuinfo_path.exists() else set()
    return bool(cpu_flags & {"avx512_bf16", "amx_bf16"}) and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"


def select_precision(gpu: dict[str, Any] | None, cpu_bfloat16: bool) -> str:
    """Return the name of the fastest Keras dtype policy for training.

    Args:
        gpu: The device details of the GPU, or `None` to train on the CPU.
        cpu_bfloat16: The result of `cpu_has_bfloat16`.
    """
    if gpu is None:
        return "mixed_bfloat16" if cpu_bfloat16 else "float32"
    major_version = gpu.get("compute_capability", (0, 0))[0]
    return "mixed_bfloat16" if major_version >= 8 else "mixed_float16" if major_version == 7 else "float32"
