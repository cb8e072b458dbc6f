"""Runs that need an uninitialized TensorFlow: clusters, and two logical CPUs. test_devices.py checks the output.

Each is forked from this process, which has imported TensorFlow but not used it.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.kills import read_saved_step
from keras_nmt import runtime

runtime.tune_process()
tf = runtime.import_tensorflow()

from keras_nmt.cli.main import main  # noqa: E402
from keras_nmt.config import ModelConfig, TrainingConfig  # noqa: E402
from keras_nmt.data.batching import Batch  # noqa: E402
from keras_nmt.models.transformer import Transformer  # noqa: E402
from keras_nmt.training.distribution import DeviceGroup, get_local_devices  # noqa: E402
from keras_nmt.training.tensorflow_step import TensorFlowStep  # noqa: E402

OUTPUT_DIRECTORY, TRAIN_ARGUMENTS = Path(sys.argv[1]), sys.argv[2:]
ADDRESSES = ["127.0.0.1:2222", "127.0.0.1:2223"]  # in a network namespace of their own
TIMEOUT_SECONDS = 200


def fork_child(name, function, *arguments):
    if pid := os.fork():
        return name, pid
    signal.alarm(TIMEOUT_SECONDS)
    log_descriptor = os.open(OUTPUT_DIRECTORY / f"{name}.log", os.O_WRONLY | os.O_CREAT)
    os.dup2(log_descriptor, 1)
    os.dup2(log_descriptor, 2)
    function(*arguments)
    sys.exit()


def wait_for_children(*children):
    for name, pid in children:
        (OUTPUT_DIRECTORY / f"{name}.status").write_text(str(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


def run_worker(index, arguments):
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": ADDRESSES}, "task": {"type": "worker", "index": index}})
    main(list(map(str, arguments)))


def split_cpu():
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )


def run_worker_on_two_devices(index, arguments):
    split_cpu()
    run_worker(index, arguments)


def run_on_two_devices():
    split_cpu()
    main(["train", "--resume", "--out", str(OUTPUT_DIRECTORY / "mirrored")])

    def build_step(devices, dtype="float32", xla=False):
        tf.keras.utils.set_random_seed(0)
        config = ModelConfig(width=8, heads=1, feed_forward=8, encoder_layers=1, decoder_layers=1, dropout=0)
        with devices.strategy.scope():
            network = Transformer(config, None, 16, dtype)
        return TensorFlowStep(network, TrainingConfig(optimiser="adam", clip_norm=0.1, xla=xla), devices=devices)

    def get_replica_values(step):
        """The flattened variables of each replica."""
        replicas = (
            step.devices.strategy.experimental_local_results(variable.value) for variable in step.variables.flatten()
        )
        return [
            np.concatenate([np.ravel(part.numpy()) for part in parts]).tolist() for parts in zip(*replicas, strict=True)
        ]

    ids = np.random.default_rng(0).integers(5, 16, (3, 12, 6), np.int32)
    ids[:, :4, 2:] = 0  # so the batches differ in tokens, and a mean of means would be wrong
    batches = [Batch(*part) for part in np.split(ids, 3, axis=1)]  # the second round leaves a device idle
    devices = get_local_devices()
    distributed, single_device = build_step(devices, xla=True), build_step(DeviceGroup())
    float16_step = build_step(devices, "mixed_float16")
    results = {
        "distributed": distributed(batches, 1e-3, (0,)),
        "single_device": single_device([Batch(*ids)], 1e-3, (0,)),
        "distributed_state": get_replica_values(distributed),
        "single_device_state": get_replica_values(single_device),
    }

    scale = float16_step.optimizer.dynamic_scale
    scale.assign(2.0**30)
    initial_weights = float16_step.network.get_weights()
    float16_step(batches[:1], 1e-3, (0,))  # the idle device's own gradient is zero, and finite
    results["overflow"] = {"scale": float(scale.numpy()), "state": get_replica_values(float16_step)}
    results["overflow"]["skipped"] = all(
        map(np.array_equal, initial_weights, float16_step.network.get_weights(), strict=False)
    )
    (OUTPUT_DIRECTORY / "steps.json").write_text(json.dumps(results))


model_directory = OUTPUT_DIRECTORY / "cluster"
missing_path_arguments = ["train", "--data", OUTPUT_DIRECTORY / "absent.tsv", "--out", OUTPUT_DIRECTORY / "absent"]
chief = fork_child("chief", run_worker, 0, [*TRAIN_ARGUMENTS, "--out", model_directory])
worker = fork_child("other", run_worker, 1, missing_path_arguments)
while read_saved_step(model_directory) < 1 and not os.waitid(os.P_PID, chief[1], os.WEXITED | os.WNOHANG | os.WNOWAIT):
    time.sleep(0.01)
(OUTPUT_DIRECTORY / "listening").write_bytes(subprocess.check_output(["ss", "--listening", "--tcp", "--no-header"]))
os.kill(worker[1], signal.SIGKILL)
wait_for_children(chief, worker)
(OUTPUT_DIRECTORY / "killed_at").write_text(str(read_saved_step(model_directory)))
shutil.copytree(model_directory, OUTPUT_DIRECTORY / "mirrored")
shutil.copytree(model_directory, OUTPUT_DIRECTORY / "tensorflow")

mirrored = fork_child("mirrored", run_on_two_devices)
resume_arguments = ["train", "--resume", "--out", model_directory]
resumed_chief = fork_child("resumed_chief", run_worker_on_two_devices, 0, resume_arguments)
wait_for_children(resumed_chief, fork_child("resumed_other", run_worker, 1, resume_arguments), mirrored)

resume_arguments = ["train", "--resume", "--out", OUTPUT_DIRECTORY / "tensorflow", "--all-reduce", "tensorflow"]
wait_for_children(
    fork_child("tensorflow_chief", run_worker, 0, resume_arguments),
    fork_child("tensorflow_other", run_worker, 1, resume_arguments),
)
