import json
import re

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from keras_nmt import Translator
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.reporting import attention_plot
from keras_nmt.training import device_check, time_budget
from keras_nmt.training.config_resolution import round_up_accumulation
from keras_nmt.training.training_setup import prepare_new_run


def read_summary(directory):
    return json.loads((directory / "summary.json").read_text("utf-8"))


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_train_without_arguments_learns_the_starter_corpus(run_cli, tmp_path, monkeypatch, starter_pairs):
    monkeypatch.chdir(tmp_path)
    captured = run_cli("train")
    assert "starter corpus" in captured.err
    assert "--data" in captured.err
    assert all(part in captured.out for part in ("BLEU", "chrF", "Next: keras-nmt translate --model checkpoints"))

    [directory] = (tmp_path / "checkpoints").iterdir()
    assert (tmp_path / "dicts" / directory.name / "en.pkl").exists()
    assert min(scores["bleu"] for scores in read_summary(directory)["test"].values()) > 55
    sentences = ["她在学校。", "Where is my book?"]
    assert not set(sentences) & {sentence for pair in starter_pairs for sentence in pair}
    english, chinese = Translator.load(directory).translate(sentences)
    assert english.startswith("She")
    assert "school" in english
    assert chinese.startswith("我的书在哪")


def test_tensorboard_logs_hold_all_scalars_and_samples(unidirectional_model_directory):
    def read_tags(name):
        return set(EventAccumulator(str(unidirectional_model_directory / "logs" / name)).Reload().Tags()["tensors"])

    assert read_tags("train") == {"loss", "accuracy", "learning_rate", "gradient_norm", "tokens_per_second"}
    assert read_tags("dev") == {"loss", "accuracy", "bleu/zh-en", "translations", "attention/zh-en"}


def test_time_limit_truncates_evaluation_and_plot_errors_are_ignored(
    run_cli, fast_train_arguments, tmp_path, monkeypatch
):
    monkeypatch.setattr(time_budget, "_MIN_TIMEOUT_SECONDS", 0.0)
    monkeypatch.setattr(attention_plot, "render_attention_image", lambda attention: 1 / 0)
    config, pairs = tmp_path / "config.yaml", tmp_path / "pairs.tsv"
    config.write_text("model: {width: 16, encoder_layers: 1, decoder_layers: 1}")
    pairs.write_text("".join(f"我要{number}个。\tI want {number}.\n" for number in range(40)), "utf-8")
    held_out = "--dev", pairs, "--test", pairs
    captured = run_cli(
        *fast_train_arguments, *held_out, "--config", config, "--minutes", 0.0001, "--out", tmp_path / "run"
    )
    assert "validates on 16 of the 40" in captured.err
    assert "ZeroDivisionError" in captured.err
    assert "16 of the 40 test pairs" in captured.out
    assert (read_summary(tmp_path / "run")["steps"], read_summary(tmp_path / "run")["test"]["zh-en"]["pairs"]) == (
        1,
        16,
    )


def test_summary_has_the_parameter_count(unidirectional_model_directory):
    assert (
        read_summary(unidirectional_model_directory)["parameters"]
        == ModelDirectory.open(unidirectional_model_directory).build_network().count_params()
    )


@pytest.mark.parametrize(("name", "xla"), [("small", True), ("gru", False)])
def test_gpu_defaults_use_larger_batches_and_xla(small_corpus, tmp_path, name, xla):
    setup = prepare_new_run({"preset": name, "data": {"train": [str(small_corpus)]}}, tmp_path, has_gpu=lambda: True)
    assert (setup.model_directory.config.training.batch_tokens, setup.model_directory.config.training.xla) == (
        3000,
        xla,
    )
    assert round_up_accumulation(setup.model_directory.config, 3).training.accumulate == 3


def test_recurrent_settings_need_only_the_gru_preset(small_corpus, tmp_path):
    settings = {"preset": "gru", "model": {"attention": "none"}, "data": {"train": [str(small_corpus)]}}
    assert not prepare_new_run(settings, tmp_path, has_gpu=lambda: False).model_directory.config.model.has_attention


def test_check_compares_each_precision_with_float32(
    run_cli, run_cli_expecting_error, unidirectional_model_directory, monkeypatch
):
    command = "check", "--model", unidirectional_model_directory, "--batch-tokens", 64, "--seconds", 0, "--precision"
    stdout = run_cli(*command, "mixed_float16").out
    assert re.search(r"mixed_float16 +no +0\.\d+% +0\.\d+% +yes +[\d,]+ +ok", stdout)
    assert "sentences/s" in stdout
    monkeypatch.setattr(
        device_check.DeviceBenchmark,
        "run_trial",
        lambda *_: device_check.TrialResult("float32", False, 0.0, 0.5, True, 1.0),
    )
    assert "A check failed" in run_cli_expecting_error(*command, "float32")


def test_train_rejects_an_existing_output_directory(
    run_cli_expecting_error, fast_train_arguments, unidirectional_model_directory
):
    original_files = read_all_files(unidirectional_model_directory)
    assert "--resume" in run_cli_expecting_error(*fast_train_arguments, "--out", unidirectional_model_directory)
    assert read_all_files(unidirectional_model_directory) == original_files


def test_fine_tuning_extends_the_vocabulary_and_leaves_the_parent_unchanged(
    run_cli, run_cli_expecting_error, unidirectional_model_directory, tmp_path
):
    corpus = tmp_path / "medical.tsv"
    corpus.write_text("".join(f"疫苗{number}号。\tThe vaccine is number {number}.\n" for number in range(60)), "utf-8")
    original_files = read_all_files(unidirectional_model_directory)
    command = (
        "train",
        "--init",
        unidirectional_model_directory,
        "--data",
        corpus,
        "--steps",
        1,
        "--out",
        tmp_path / "tuned",
    )
    assert "--preset" in run_cli_expecting_error(*command, "--preset", "base")
    run_cli(*command)
    assert read_all_files(unidirectional_model_directory) == original_files

    parent, fine_tuned = ModelDirectory.open(unidirectional_model_directory), ModelDirectory.open(tmp_path / "tuned")
    for language, token in (("zh", "疫"), ("en", "▁vaccine")):
        assert parent.dictionaries[language].vocabulary.items() < fine_tuned.dictionaries[language].vocabulary.items()
        assert (
            token
            in fine_tuned.dictionaries[language].vocabulary.keys() - parent.dictionaries[language].vocabulary.keys()
        )
    assert fine_tuned.config.training.learning_rate < parent.config.training.learning_rate
    for first, second in zip(parent.load_network().get_weights(), fine_tuned.load_network().get_weights(), strict=True):
        np.testing.assert_allclose(first, second[: len(first)], atol=0.01)


def test_train_reuses_prepared_dictionaries(run_cli, fast_train_arguments, tmp_path):
    run_cli("prepare", "--out", tmp_path / "dicts")
    run_cli(*fast_train_arguments, "--dicts", tmp_path / "dicts", "--steps", 1, "--out", tmp_path / "run")
    assert (tmp_path / "run/dicts/en.pkl").read_bytes() == (tmp_path / "dicts/en.pkl").read_bytes()


def test_train_rejects_a_corpus_of_two_pairs(run_cli_expecting_error, tmp_path):
    (tmp_path / "two.tsv").write_text("你好。\tHello.\n再见。\tGoodbye.\n", "utf-8")
    assert "too small" in run_cli_expecting_error("train", "--data", tmp_path / "two.tsv", "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
