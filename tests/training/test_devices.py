import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.training.cluster import read_tf_config
from keras_nmt.training.ring import SECRET_VARIABLE
from tests.leaks import find_leaks

# With --all-reduce tensorflow, its server listens on every interface. In here there is only loopback.
NETWORK_NAMESPACE_COMMAND = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
SECRET = "canary-secret-0123456789"
RUN_ARGUMENTS = ["--steps", "30", "--precision", "float32"]  # bfloat16 would magnify every difference in rounding


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory, repository_root, fast_train_arguments):
    try:
        subprocess.run([*NETWORK_NAMESPACE_COMMAND, "true"], check=True, capture_output=True)
    except FileNotFoundError, subprocess.CalledProcessError:
        pytest.skip("cannot create a network namespace: needs Linux, unshare, ip and unprivileged user namespaces")
    output_directory = tmp_path_factory.mktemp("devices")
    script = Path(__file__).with_name("fresh_processes.py")
    command = [
        *NETWORK_NAMESPACE_COMMAND,
        sys.executable,
        script,
        output_directory,
        *fast_train_arguments,
        *RUN_ARGUMENTS,
    ]
    environment = {
        **os.environ,
        "PYTHONPATH": str(repository_root),
        "CUDA_VISIBLE_DEVICES": "-1",
        SECRET_VARIABLE: SECRET,
    }
    subprocess.run(command, env=environment, check=True, timeout=500)
    return output_directory


def read_status_and_log(results_directory, name):
    return int((results_directory / f"{name}.status").read_text()), (results_directory / f"{name}.log").read_text(
        "utf-8"
    )


def assert_same_weights(first, second):
    for pair in zip(*(ModelDirectory.open(path).load_network().get_weights() for path in (first, second)), strict=True):
        np.testing.assert_allclose(*pair, rtol=0, atol=1e-4)  # each strategy rounds a little differently


def test_chief_exits_with_a_message_when_a_worker_is_killed(results_directory):
    status, output = read_status_and_log(results_directory, "chief")
    assert status == 1, output
    assert "Another worker has stopped" in output
    assert "Traceback" not in output
    assert 1 <= int((results_directory / "killed_at").read_text()) < 30


def test_worker_needs_no_corpus_and_writes_nothing(results_directory):
    assert "Training on 2 devices" in read_status_and_log(results_directory, "other")[1]
    assert not (results_directory / "absent").exists()


def test_resumed_cluster_matches_the_weights_of_one_device(results_directory, run_cli, fast_train_arguments, tmp_path):
    for name in ("resumed_chief", "resumed_other"):
        status, output = read_status_and_log(results_directory, name)
        assert status == 0, output
    assert (
        f"Resuming from step {(results_directory / 'killed_at').read_text()}."
        in read_status_and_log(results_directory, "resumed_chief")[1]
    )
    run_cli(*fast_train_arguments, *RUN_ARGUMENTS, "--out", tmp_path)
    assert_same_weights(results_directory / "cluster", tmp_path)


def test_workers_may_have_different_device_counts(results_directory):
    assert json.loads((results_directory / "cluster/summary.json").read_bytes())["devices"] == 3


def test_no_port_is_open_during_training(results_directory):
    assert (results_directory / "listening").read_text() == ""


def test_secret_is_in_no_file_or_log(results_directory):
    assert find_leaks(results_directory, [SECRET]) == []


def test_tensorflow_all_reduce_warns_and_gives_the_same_weights(results_directory):
    for name in ("tensorflow_chief", "tensorflow_other"):
        status, output = read_status_and_log(results_directory, name)
        assert status == 0, output
        assert "without authentication" in output
    assert_same_weights(results_directory / "tensorflow", results_directory / "cluster")


def test_cluster_run_resumes_on_two_local_devices(results_directory):
    status, output = read_status_and_log(results_directory, "mirrored")
    assert status == 0, output
    assert json.loads((results_directory / "mirrored/summary.json").read_bytes())["devices"] == 2
    assert_same_weights(results_directory / "mirrored", results_directory / "cluster")


def test_two_device_update_equals_one_device_on_the_joined_batch(results_directory):
    steps = json.loads((results_directory / "steps.json").read_bytes())
    (statistics, norm), (expected_statistics, expected_norm) = steps["distributed"], steps["single_device"]
    assert [*statistics, norm] == pytest.approx([*expected_statistics, expected_norm], rel=1e-4)
    assert norm > 0.1  # so it was clipped
    first, second = steps["distributed_state"]
    assert first == second
    np.testing.assert_allclose(first, steps["single_device_state"][0], rtol=1e-3, atol=1e-6)


def test_overflow_on_one_device_is_skipped_on_both(results_directory):
    overflow = json.loads((results_directory / "steps.json").read_bytes())["overflow"]
    assert overflow["skipped"]
    assert overflow["scale"] == 2.0**29
    assert overflow["state"][0] == overflow["state"][1]


def build_tf_config(task="worker", index=0, **cluster):
    return json.dumps({"cluster": cluster, "task": {"type": task, "index": index}})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{}", (0, [])),
        (build_tf_config(worker=["[::1]:1"]), (0, [("::1", 1)])),
        (build_tf_config(index=1, worker=["localhost:1", "localhost:2"]), (1, [("localhost", 1), ("localhost", 2)])),
        (build_tf_config(worker=["localhost:1"], chief=["localhost:2"]), (1, [("localhost", 2), ("localhost", 1)])),
    ],
)
def test_read_tf_config_returns_rank_and_addresses(monkeypatch, text, expected):
    monkeypatch.setenv("TF_CONFIG", text)
    assert read_tf_config() == expected


@pytest.mark.parametrize(
    "text",
    [
        "{'cluster': 1}",
        "[]",
        build_tf_config(index=1, worker=["localhost:1"]),
        build_tf_config(worker=["localhost"]),
        build_tf_config(worker=[":1"]),
        build_tf_config(worker=["localhost:1"], ps=["localhost:2"]),
    ],
)
def test_train_rejects_an_invalid_tf_config(run_cli_expecting_error, monkeypatch, tmp_path, text):
    monkeypatch.setenv("TF_CONFIG", text)
    assert "TF_CONFIG must" in run_cli_expecting_error("train", "--out", tmp_path)
