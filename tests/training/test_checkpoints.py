"""Checkpointing, resuming and recovery from failures."""

import errno
import json
import shutil
import signal
from dataclasses import replace

import filelock
import keras
import numpy as np
import pytest
import tensorflow as tf

from benchmarks import kills
from keras_nmt import Translator
from keras_nmt.cli.main import main
from keras_nmt.errors import UserError
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.training.checkpointing import CheckpointDirectory, CheckpointManager
from keras_nmt.training.tensorflow_step import TensorFlowStep
from keras_nmt.training.training_state import TrainingState, TrainingStateStore, TrainingVariables
from keras_nmt.training.validation import ValidationResult, Validator
from tests.file_size_limit import limit_file_size

DEV_BLEU_BY_STEP = {2: 5.0, 4: 9.0, 6: 8.0, 8: 8.5, 10: 6.0, 12: 7.0}
EARLY_STOPPING_CONFIG = """
model: {width: 16, encoder_layers: 1, decoder_layers: 1}
training: {steps: 20, validations: 10, patience: 4, schedule: plateau, warmup_steps: 1, keep_checkpoints: 2}
"""


@pytest.fixture
def run_directory(unidirectional_model_directory, tmp_path):
    """A finished run of 60 steps, whose previous state is that of step 1."""
    return shutil.copytree(unidirectional_model_directory, tmp_path / "run")


@pytest.fixture(scope="module")
def early_stopped_run(tmp_path_factory, fast_train_arguments):
    """The directory, weights and learning rates of a run that is interrupted in step 7 and resumed."""
    directory = tmp_path_factory.mktemp("early_stopping") / "run"
    weights, learning_rates, original_call = {}, [], TensorFlowStep.__call__

    def fake_validation(validator, timeout):
        weights[len(learning_rates)] = validator.train_step.network.get_weights()
        bleu = DEV_BLEU_BY_STEP[len(learning_rates)]
        return ValidationResult(10 - bleu, 0.0, {"zh-en": bleu}, [])

    def record_step(self, batches, rate, *arguments):
        learning_rates.append(rate)
        if len(learning_rates) == 7:
            signal.raise_signal(signal.SIGINT)
        return original_call(self, batches, rate, *arguments)

    directory.with_name("config.yaml").write_text(EARLY_STOPPING_CONFIG)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Validator, "__call__", fake_validation)
        patch.setattr(TensorFlowStep, "__call__", record_step)
        with pytest.raises(SystemExit, match="130"):
            main([*fast_train_arguments, "--config", str(directory.with_name("config.yaml")), "--out", str(directory)])
        assert kills.read_saved_step(directory) == 7
        main(["train", "--resume", "--out", str(directory)])
    return directory, weights, learning_rates


def load_flat_weights(path):
    return np.concatenate([weight.ravel() for weight in ModelDirectory.open(path).load_network().get_weights()])


def flatten_weights(weights):
    return np.concatenate([weight.ravel() for weight in weights])


def test_early_stopping_keeps_the_best_weights(early_stopped_run):
    directory, weights, _ = early_stopped_run
    assert json.loads((directory / "summary.json").read_bytes())["steps"] == 12
    np.testing.assert_array_equal(load_flat_weights(directory), flatten_weights(weights[4]))


def test_plateau_schedule_halves_the_learning_rate_across_a_resume(early_stopped_run):
    *_, learning_rates = early_stopped_run
    assert np.divide(learning_rates, learning_rates[0]).tolist() == [1] * 6 + [1 / 2] * 2 + [1 / 4] * 2 + [1 / 8] * 2


def test_pruning_keeps_the_latest_and_best_checkpoints(early_stopped_run):
    directory, weights, _ = early_stopped_run
    checkpoints = CheckpointDirectory(directory, "bleu").list_by_step()
    assert [checkpoint.step for checkpoint in checkpoints] == [12, 10, 8, 4]
    assert checkpoints[0].path.name == "step12-bleu7.00-loss3.0000.weights.h5"
    np.testing.assert_array_equal(load_flat_weights(checkpoints[1].path), flatten_weights(weights[10]))


@pytest.mark.parametrize(("flag", "steps"), [("--last", (10, 12)), ("--best", (4, 8))])
def test_average_writes_the_mean_of_the_checkpoints(run_cli, early_stopped_run, tmp_path, flag, steps):
    directory, weights, _ = early_stopped_run
    run_cli("average", "--model", directory, flag, 2, "--out", tmp_path / "mean")
    expected = np.mean([flatten_weights(weights[step]) for step in steps], axis=0)
    np.testing.assert_allclose(load_flat_weights(tmp_path / "mean"), expected, atol=1e-7)
    assert Translator.load(tmp_path / "mean").translate(["你好。"])[0]


def test_average_rejects_invalid_counts_outputs_and_checkpoints(run_cli_expecting_error, early_stopped_run, tmp_path):
    directory = shutil.copytree(early_stopped_run[0], tmp_path / "run")
    command = "average", "--model", directory, "--out", tmp_path / "mean"
    assert "has 2 checkpoints" in run_cli_expecting_error(*command, "--last", 3)
    assert "at least 1" in run_cli_expecting_error(*command, "--best", 0)
    assert "already exists" in run_cli_expecting_error("average", "--model", directory, "--out", directory)
    CheckpointDirectory(directory, "bleu").list_by_step()[0].path.write_bytes(b"")
    assert "step12-" in run_cli_expecting_error(*command)
    assert not (tmp_path / "mean").exists()


def test_resume_after_sigkill_matches_an_uninterrupted_run(
    run_cli, fast_train_arguments, unidirectional_model_directory, tmp_path
):
    command, directory = [*fast_train_arguments, "--steps", "60", "--save-seconds", "0"], tmp_path / "run"
    assert "killed" in kills.kill_after_step(20, 0.03, command, directory)
    (directory / ".0123abcd.state.npz").write_bytes(b"half")
    run_cli("train", "--resume", "--save-seconds", 50, "--out", directory)
    assert kills.read_model_arrays(directory) == kills.read_model_arrays(unidirectional_model_directory)
    assert not list(directory.rglob(".????????.*"))


def test_resume_falls_back_from_a_truncated_state_and_keeps_the_best_weights(run_cli, run_directory):
    best_weights = (run_directory / "best.weights.h5").read_bytes()
    (run_directory / "state.npz").write_bytes((run_directory / "state.npz").read_bytes()[:100_000])
    stderr = run_cli("train", "--resume", "--out", run_directory, "--steps", 2).err
    assert "state.npz is damaged. Falling back" in stderr
    assert "Resuming from step 1." in stderr
    assert (run_directory / "best.weights.h5").read_bytes() == best_weights


def create_state_store(directory, value=0.0, has_loss_scale=False):
    def create_variables(count):
        return [keras.Variable(np.full(50, value, "float32")) for _ in range(count)]

    return TrainingStateStore(
        directory, TrainingVariables(create_variables(2), create_variables(4 * has_loss_scale), create_variables(3))
    )


def test_state_store_never_loads_corrupt_values(tmp_path):
    for step in (1, 2):
        store = create_state_store(tmp_path)
        store.load()
        for variable in store.variables.flatten():
            variable.assign(np.full(50, step))
        store.save(TrainingState(step))
    content, generator = (tmp_path / "state.npz").read_bytes(), np.random.default_rng(0)
    for offset in [0, *generator.integers(len(content), size=150)]:
        for corrupt_content in (
            content[:offset],
            content[:offset] + bytes([content[offset] ^ 0xFF]) + content[offset + 1 :],
        ):
            (tmp_path / "state.npz").write_bytes(corrupt_content)
            step = store.load().step
            assert all((variable.numpy() == step).all() for variable in store.variables.flatten())


def test_state_store_never_rotates_a_corrupt_file_into_the_backup(tmp_path):
    store = create_state_store(tmp_path)
    for step in (1, 2):
        store.save(TrainingState(step))
    (tmp_path / "state.npz").write_bytes(b"")
    store.save(replace(store.load(), step=3))
    (tmp_path / "state.npz").unlink()
    assert store.load().step == 1
    (tmp_path / "state.previous.npz").write_bytes(b"PK")
    with pytest.raises(UserError, match="use `init="):
        store.load()


@pytest.mark.parametrize(("before", "after"), [(True, True), (True, False), (False, True)])
def test_state_store_restores_the_loss_scale_across_precisions(tmp_path, before, after):
    create_state_store(tmp_path, 7.0, before).save(TrainingState(1))
    store = create_state_store(tmp_path, 0.0, after)
    store.load()
    expected = [7] * 2 + [7 * before] * 4 * after + [7] * 3
    assert [variable.numpy()[0] for variable in store.variables.flatten()] == expected


def test_state_store_maps_the_field_names_of_version_0_2(tmp_path):
    store = create_state_store(tmp_path)
    stored_fields = {"step": 1, "seconds": 2, "best_bleu": 3, "best_bleu_loss": 4, "best_loss": 5}
    stored_fields |= {"stale_validations": 6, "plateaus": 7, "stopped_early": True, "spent_minutes": 8}
    stored_fields |= {"validated_step": 9, "dev_sha256": "ab", "dev_pairs": 10, "timed_tokens": 11, "timed_seconds": 12}
    np.savez(tmp_path / "state.npz", *store.variables.flatten(), progress=json.dumps(stored_fields))
    assert store.load() == TrainingState(*stored_fields.values())


def test_full_disk_stops_training_and_leaves_files_intact(run_cli_expecting_error, run_directory, monkeypatch):
    def raise_disk_full(path, *args, **kwargs):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    def raise_log_error(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    before = kills.read_model_arrays(run_directory)
    monkeypatch.setattr(np, "savez", raise_disk_full)
    monkeypatch.setattr(tf.summary, "create_file_writer", raise_log_error)
    message = run_cli_expecting_error("train", "--resume", "--out", run_directory, "--steps", 62)
    assert "No space left on device. The checkpoint of step 60 is kept" in message
    assert kills.read_model_arrays(run_directory) == before
    assert not list(run_directory.glob(".????????.*"))


def test_checkpoint_manager_keeps_old_weights_after_a_failed_hdf5_write(run_directory):
    model, weights = ModelDirectory.open(run_directory), (run_directory / "last.weights.h5").read_bytes()
    manager = CheckpointManager(model, model.load_network(), variables=None)
    with limit_file_size(len(weights) // 2), pytest.raises(UserError, match="File too large"):
        manager.save(TrainingState(61), is_best=True)
    assert (run_directory / "last.weights.h5").read_bytes() == weights
    assert not list(run_directory.glob(".????????.*"))


def test_divergence_stops_training_and_keeps_finite_weights(run_cli_expecting_error, fast_train_arguments, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(EARLY_STOPPING_CONFIG.replace("warmup_steps: 1", "learning_rate: 1.0e+30, save_seconds: 0"))
    assert "not finite" in run_cli_expecting_error(*fast_train_arguments, "--config", config, "--out", tmp_path / "run")
    assert all(np.isfinite(array).all() for array in kills.read_arrays(tmp_path / "run/state.npz").values())


def test_out_of_memory_error_suggests_valid_resume_flags(run_cli, run_cli_expecting_error, run_directory, monkeypatch):
    def raise_out_of_memory(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    with monkeypatch.context() as patch:
        patch.setattr(
            "keras_nmt.training.distribution.DeviceGroup.compile_function", lambda *_, xla: raise_out_of_memory
        )
        suggested_flags = (
            run_cli_expecting_error("train", "--resume", "--out", run_directory, "--steps", 61)
            .partition("add: ")[2]
            .split()
        )
    assert suggested_flags == ["--resume", "--batch-tokens", "100", "--accumulate", "4"]
    assert "rebatched" in run_cli("train", "--out", run_directory, *suggested_flags).err
    assert kills.read_saved_step(run_directory) == 61


def test_resume_rejects_changed_settings_changed_data_and_a_locked_directory(
    run_cli_expecting_error, run_directory, small_corpus, tmp_path
):
    command, config = ("train", "--resume", "--out", run_directory), (run_directory / "config.yaml").read_bytes()
    assert "seed (from 1 to 2)" in run_cli_expecting_error(*command, "--seed", 2)
    assert "batch_tokens (from 200 to 100)" in run_cli_expecting_error(*command, "--batch-tokens", 100)
    other_corpus = tmp_path / "other.tsv"
    other_corpus.write_text(small_corpus.read_text("utf-8") + "新的一行。\tA new line.\n", "utf-8")
    assert "data differs" in run_cli_expecting_error(*command, "--data", other_corpus)
    with filelock.FileLock(run_directory / ".lock"):
        assert "Another run" in run_cli_expecting_error(*command)
    assert (run_directory / "config.yaml").read_bytes() == config
    for state in run_directory.glob("state*.npz"):
        state.unlink()
    assert "--init" in run_cli_expecting_error(*command)


def test_resume_rejects_changed_dev_pairs(run_cli_expecting_error, run_directory):
    with np.load(run_directory / "state.npz") as state:
        arrays, progress = dict(state), json.loads(str(state["progress"]))
    np.savez(
        run_directory / "state.npz", **arrays | {"progress": json.dumps(progress | {"dev_sha256": "of other pairs"})}
    )
    assert "dev pairs differ" in run_cli_expecting_error("train", "--resume", "--out", run_directory, "--steps", 70)
    assert ModelDirectory.open(run_directory).config.training.steps == 60


def test_resume_rejects_weights_without_a_state(run_directory, run_cli_expecting_error):
    for path in [*run_directory.glob("state*.npz"), run_directory / "best.weights.h5"]:
        path.unlink()
    assert "has weights but no state" in run_cli_expecting_error("train", "--resume", "--out", run_directory)


def test_resume_selects_the_latest_unsaved_run_and_keeps_an_exhausted_time_limit(
    run_directory, run_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(run_directory, "checkpoints/older")
    unsaved_directory = shutil.copytree(
        run_directory, tmp_path / "checkpoints/newer", ignore=shutil.ignore_patterns("*.npz", "*.h5", "summary.*")
    )
    (unsaved_directory / "model.json").touch()
    (tmp_path / "old.yaml").write_text("format_version: 1")
    run_cli("train", "--resume", "--minutes", "0.15", "--config", "old.yaml")
    step = kills.read_saved_step(unsaved_directory)
    assert step > 0
    assert "reached its limit" in run_cli("train", "--resume").err
    assert kills.read_saved_step(unsaved_directory) == step


def test_fine_tuning_rejects_changed_text_settings(unidirectional_model_directory, run_cli_expecting_error, tmp_path):
    (tmp_path / "lower.yaml").write_text("text: {lowercase: true}")
    options = ["--init", unidirectional_model_directory, "--config", tmp_path / "lower.yaml", "--out", tmp_path / "new"]
    assert "text.lowercase (from False to True)" in run_cli_expecting_error("train", *options)
